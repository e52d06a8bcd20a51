// SPDX-License-Identifier: MIT
/* An OCI runtime that stands in front of runc. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/shared/command.h"
#include "tools/shared/json.h"
#include "tools/vneuron-runc/bundle.h"

static bool is_one_of(const char *word, const char *const *words)
{
	while (*words && strcmp(word, *words) != 0)
		words++;
	return *words;
}

/* The value in "@name VALUE" or "@name=VALUE", or NULL. */
static const char *option_value(char **argv, const char *name)
{
	size_t length = strlen(name);

	for (; *argv; argv++) {
		if (!strcmp(*argv, name))
			return argv[1];
		if (!strncmp(*argv, name, length) && (*argv)[length] == '=')
			return *argv + length + 1;
	}
	return NULL;
}

/* NULL unless these arguments make a container. */
static const char *new_bundle(char **argv)
{
	static const char *const with_value[] = { "--cgroup-manager", "--criu",	     "--log",
						  "--log-format",     "--log-level", "--root",
						  "--rootless",	      NULL };
	static const char *const makers[] = { "create", "restore", "run", NULL };

	while (*argv && **argv == '-')
		argv += is_one_of(*argv, with_value) && argv[1] ? 2 : 1;
	if (!*argv || !is_one_of(*argv, makers))
		return NULL;
	return option_value(argv, "--bundle") ?: option_value(argv, "-b") ?: ".";
}

/* An engine may pass no PATH, so the usual folders are tried too. */
static int become_runtime(char **argv)
{
	static char *const runtimes[] = { "runc", "/usr/local/sbin/runc", "/usr/sbin/runc",
					  "/usr/bin/runc", "crun" };

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		argv[0] = runtimes[i];
		execvp(argv[0], argv);
	}
	return vn_fail(-ENOENT, "neither runc nor crun can be run; install runc");
}

/* Docker shows the last error in this log, and not what a runtime prints. */
static void log_error(const char *path)
{
	json_t *entry = json_pack("{ss so}", "level", "error", "msg", json_text(vn_error()));
	FILE *log = path ? fopen(path, "ae") : NULL;

	if (log) {
		json_dumpf(entry, log, 0);
		fputc('\n', log);
		fclose(log);
	}
	json_decref(entry);
}

static int run(int argc, char **argv)
{
	const char *bundle;
	int err;

	if (argc < 2)
		return usage_error("this is for a container engine to run");
	err = help_or_version(argv[1]);
	if (err)
		return err;

	bundle = new_bundle(argv + 1);
	err = bundle ? equip_bundle(bundle) : 0;
	/* A signal that is ignored would stay so in the container. */
	signal(SIGXFSZ, SIG_DFL);
	if (!err)
		err = become_runtime(argv);
	log_error(option_value(argv, "--log"));
	return err;
}

static const struct command vneuron_runc = {
	.name = "vneuron-runc",
	.help = "Usage: vneuron-runc [ARGUMENT OF RUNC]...\n\n"
		"An OCI runtime for Docker and Podman. It gives a container the devices in its\n"
		"AWS_NEURON_VISIBLE_DEVICES, with the tools and libraries, and leaves the rest to\n"
		"runc. That variable is 'all', or ids and ranges such as 1,4 or 0-3.\n\n"
		"Example: podman --runtime vneuron-runc run -e AWS_NEURON_VISIBLE_DEVICES=0 IMAGE neuron-ls\n",
	.run = run,
};

int main(int argc, char **argv)
{
	return command_main(vneuron_runc.name, &vneuron_runc, argc, argv);
}
