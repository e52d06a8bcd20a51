// SPDX-License-Identifier: MIT
/* Runs a command on a machine that looks like the instance. */
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "chip/profile.h"
#include "common/own_folder.h"
#include "tools/vneuron/exec/exec.h"
#include "tools/vneuron/subcommands.h"

/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static int handle(void *context, int letter, char *argument)
{
	char known[VN_PROFILE_LIST_SIZE];

	if (!vn_profile_find(argument))
		return usage_error("'%s' is no profile; choose from %s", argument,
				   vn_profile_list(known));
	*(const char **)context = argument;
	return 0;
}

static int set(const char *variable, const char *value)
{
	return setenv(variable, value, 1) ? vn_out_of_memory() : 0;
}

/* In a folder for that profile, since the user's usual machine would keep it afterwards. */
static int choose_profile(const char *profile)
{
	const char *chosen = getenv("VNEURON_STATE_DIR");
	char own[VN_OWN_FOLDER_SIZE], folder[PATH_MAX];
	int err = set("VNEURON_PROFILE", profile);

	if (err || (chosen && *chosen))
		return err;
	err = vn_make_own_folder(own);
	if (err)
		return err;
	snprintf(folder, sizeof(folder), "%s/%s", own, profile);
	return set("VNEURON_STATE_DIR", folder);
}

/* By its whole path, as the command may change its folder. */
static int name_machine(struct vneuron *machine)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s", vneuron_ledger_path(machine));
	return set("VNEURON_STATE_DIR", dirname(path));
}

static int build_instance(struct forest *forest)
{
	struct vneuron *machine = forest_machine(forest);
	int major = name_machine(machine) ?: enter_private_mounts() ?: show_nodes(machine);

	return major < 0 ? major : forest_plant(forest, major) ?: show_installation();
}

static _Noreturn void become(char **command)
{
	int err;

	signal(SIGXFSZ, SIG_DFL);
	execvp(command[0], command);
	err = vn_fail(errno, "cannot run %s: %m", command[0]);
	fprintf(stderr, "vneuron: %s\n", vn_error());
	exit(err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static int exec(int argc, char **argv)
{
	static const struct option options[] = { { "profile", required_argument, NULL, 'p' }, {} };
	struct forest *forest = NULL;
	const char *profile = NULL;
	int result = parse_options(argc, argv, "+", options, handle, &profile);

	if (!result && optind == argc)
		result = usage_error("no command is given");
	if (!result && profile)
		result = choose_profile(profile);
	if (!result)
		result = set("VNEURON_BACKEND", "embedded") ?: forest_open(&forest);
	if (!result) {
		mode_t mask = umask(022);

		result = build_instance(forest);
		umask(mask);
	}
	if (!result)
		result = start_keeper(forest);
	forest_close(forest);
	if (result)
		return result;
	become(argv + optind);
}

const struct command exec_command = {
	.name = "exec",
	.summary = "run a command on a machine that looks like the instance",
	.help = "Usage: vneuron exec [--profile NAME] -- COMMAND [ARGUMENT]...\n\n"
		"Runs COMMAND where it finds /dev/neuronN, their major in /proc/devices, the sysfs tree\n"
		"and /opt/aws/neuron, all of an embedded machine. Nothing changes outside, and it needs\n"
		"neither the module nor root. COMMAND takes over this process, its signals and its status.\n\n"
		"  --profile NAME  the instance type. Your commands with the same one share a machine\n\n"
		"Example: vneuron exec --profile inf2.24xlarge -- neuron-ls\n",
	.run = exec,
};
