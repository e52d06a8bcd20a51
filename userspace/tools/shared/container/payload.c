// SPDX-License-Identifier: MIT
#include "tools/shared/container/payload.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/aws.h"
#include "common/util.h"
#include "tools/shared/command.h"

/* The last place that the loader tries, so an image's own libraries come first. */
#define LIBRARIES "/usr/lib"
#define TOOLS "/usr/local/bin"

/* These must be of one build with the image's loader. */
static bool is_glibc(const char *name)
{
	static const char *const names[] = { "ld-",	    "libc.",	  "libdl.", "libm.",
					     "libpthread.", "libresolv.", "librt." };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strncmp(name, names[i], strlen(names[i])))
			return true;
	return false;
}

/* Only the folder is resolved: what a library's name links to changes with each upgrade. */
static int add_file(json_t *payload, const char *inside, const char *folder, const char *name)
{
	char resolved[PATH_MAX], target[PATH_MAX];
	json_t *source;

	if (!realpath(folder, resolved))
		return vn_fail(vn_errno(), "cannot examine %s: %m", folder);
	snprintf(target, sizeof(target), "%s/%s", inside, name);
	source = json_sprintf("%s/%s", resolved, name);
	if (json_object_set_new(payload, target, source))
		return vn_fail(-EINVAL, "%s is not valid UTF-8, so JSON cannot hold it; rename it",
			       resolved);
	if (access(json_string_value(source), R_OK))
		return vn_fail(vn_errno(), "cannot read %s/%s: %m; install vneuron again", resolved,
			       name);
	return 0;
}

/* @line is as ldd prints it: "NAME => FOLDER/NAME (ADDRESS)" */
static int add_library(json_t *payload, char *line)
{
	char *folder = strstr(line, " => /"), *name = strrchr(line, '/');
	int err;

	if (!folder || is_glibc(name + 1))
		return 0;
	folder += strlen(" => ");
	*name++ = '\0';
	name[strcspn(name, " ")] = '\0';
	err = add_file(payload, LIBRARIES, folder, name);
	if (err || strcmp(name, "libvneuron.so.1") != 0)
		return err;
	/* No tool links to this one, and it needs nothing more. */
	err = add_file(payload, LIBRARIES, folder, "libnrt.so.1");
	if (err)
		return err;
	return add_file(payload, VN_AWS_FOLDER "/lib", folder, "libnrt.so.1");
}

/* Has the loader write what @tool needs to @fd, in place of running it. */
static int trace_loader(char *tool, int fd, pid_t *child)
{
	char *arguments[] = { tool, "--version", NULL };
	char *settings[] = { "LD_TRACE_LOADED_OBJECTS=1", NULL };
	posix_spawn_file_actions_t actions;
	int err = posix_spawn_file_actions_init(&actions);

	if (err)
		return -err;
	err = posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
	if (!err)
		err = posix_spawn(child, tool, &actions, NULL, arguments, settings);
	posix_spawn_file_actions_destroy(&actions);
	return -err;
}

static int add_libraries(json_t *payload, char *tool)
{
	char line[2 * PATH_MAX];
	int ends[2], err;
	FILE *listing;
	pid_t child = 0;

	if (pipe2(ends, O_CLOEXEC))
		return vn_fail(vn_errno(), "cannot make a pipe: %m");
	err = trace_loader(tool, ends[1], &child);
	close(ends[1]);
	if (err) {
		close(ends[0]);
		return vn_fail(err, "cannot run %s: %s", tool, strerror(-err));
	}
	listing = fdopen(ends[0], "r");
	err = listing ? 0 : vn_out_of_memory();
	while (!err && fgets(line, sizeof(line), listing))
		err = add_library(payload, line);
	if (listing)
		fclose(listing);
	else
		close(ends[0]);
	waitpid(child, NULL, 0);
	return err;
}

static int add_tool(json_t *payload, const char *folder, const char *name)
{
	char path[2 * PATH_MAX];
	int err;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	/* A build may leave the monitors out. */
	if (access(path, F_OK))
		return 0;
	err = add_file(payload, TOOLS, folder, name);
	if (!err && strcmp(name, "vneuron") != 0)
		err = add_file(payload, VN_AWS_FOLDER "/bin", folder, name);
	if (err)
		return err;
	return add_libraries(payload, path);
}

int find_payload(json_t **payload)
{
	static const char *const tools[] = { "vneuron", "nccom-test", "neuron-ls", "neuron-monitor",
					     "neuron-top" };
	char folder[PATH_MAX];
	int err = own_folder(folder);

	if (err)
		return err;
	*payload = json_object();
	if (!*payload)
		return vn_out_of_memory();
	for (size_t i = 0; i < ARRAY_SIZE(tools) && !err; i++)
		err = add_tool(*payload, folder, tools[i]);
	if (err)
		json_decref(*payload);
	return err;
}
