// SPDX-License-Identifier: MIT
/* /opt/aws/neuron, as links into the installation that this program is part of. */
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/aws.h"
#include "tools/vneuron/exec/exec.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A build or a set of packages may lack some. */
static int add_links(const char *folder, const char *origin, const char *const *names)
{
	char source[2 * PATH_MAX], target[PATH_MAX];
	int err = made(mkdir(folder, 0755), folder);

	for (; *names && !err; names++) {
		snprintf(source, sizeof(source), "%s/%s", origin, *names);
		snprintf(target, sizeof(target), "%s/%s", folder, *names);
		if (!access(source, F_OK))
			err = made(symlink(source, target), target);
	}
	return err;
}

static int find_libraries(char *folder)
{
	Dl_info library;

	if (!dladdr(vneuron_version(), &library) || !realpath(library.dli_fname, folder))
		return vn_fail(-ENOENT, "cannot tell where libvneuron is; install vneuron again");
	dirname(folder);
	return 0;
}

/* Last, so that it changes the meaning of no name that had one. */
static int add_to_path(const char *variable, const char *folder, const char *if_unset)
{
	const char *old = getenv(variable) ?: if_unset;
	char *value;
	int failed;

	if (asprintf(&value, "%s%s%s", old, *old ? ":" : "", folder) < 0)
		return vn_out_of_memory();
	failed = setenv(variable, value, 1);
	free(value);
	return failed ? vn_out_of_memory() : 0;
}

static int add_folders(const char *tools, const char *libraries)
{
	char headers[PATH_MAX + 16];

	snprintf(headers, sizeof(headers), "%s/../include", tools);
	return add_links(VN_AWS_FOLDER "/bin", tools, NAMES("nccom-test", "neuron-cli", "neuron-ls", "neuron-monitor", "neuron-rtd", "neuron-top", "vneuron")) ?:
		       add_links(VN_AWS_FOLDER "/lib", libraries, NAMES("libnrt.so", "libnrt.so.1", "libvneuron.so.1")) ?:
		       add_links(VN_AWS_FOLDER "/include", headers, NAMES("nrt"));
}

/* What else a real installation has there stays. */
static int install(const char *tools, const char *libraries)
{
	const char *top = !access(VN_AWS_FOLDER, F_OK) ? VN_AWS_FOLDER :
			  !access("/opt/aws", F_OK)    ? "/opt/aws" :
							 "/opt";
	int old = open_up(top, strcmp(top, VN_AWS_FOLDER) ? "" : "@(bin|lib|include)");

	if (old < 0)
		return old;
	close(old);
	mkdir("/opt/aws", 0755);
	mkdir(VN_AWS_FOLDER, 0755);
	return add_folders(tools, libraries) ?: seal(top);
}

int show_installation(void)
{
	char tools[PATH_MAX], libraries[PATH_MAX];
	int err = own_folder(tools) ?: find_libraries(libraries);

	if (!err && strcmp(tools, VN_AWS_FOLDER "/bin") != 0)
		err = install(tools, libraries);
	return err								  ?:
		       add_to_path("PATH", VN_AWS_FOLDER "/bin", "/usr/bin:/bin") ?:
		       add_to_path("LD_LIBRARY_PATH", VN_AWS_FOLDER "/lib", "");
}
