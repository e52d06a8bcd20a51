// SPDX-License-Identifier: MIT
/*
 * Only root can make a device node. But anyone can have terminals: character devices that open,
 * whose minors count from 0, and whose major no other node directly in /dev has. So those stand in.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/file.h"
#include "tools/vneuron/exec/exec.h"

#define BACKSTAGE "/dev/.vneuron"
#define TERMINALS BACKSTAGE "/pts"
#define HOST_DEV BACKSTAGE "/host"
#define MAJORS BACKSTAGE "/devices"

/* /dev/ptmx finds the terminals beside it in its own mount, and so cannot be mounted alone. */
static int keep_terminals_working(int old_dev)
{
	char source[32];

	snprintf(source, sizeof(source), "/proc/self/fd/%d", old_dev);
	/* The old folder comes with a copy of the new one on top. */
	return graft(HOST_DEV, source, S_IFDIR)			     ?:
		       made(umount2(HOST_DEV, MNT_DETACH), HOST_DEV) ?:
		       made(symlink(".vneuron/host/ptmx", "/dev/ptmx"), "/dev/ptmx");
}

/* A terminal lasts while its master is open, and so these stay open, for the keeper. */
static int add_terminal(void)
{
	int master = open(TERMINALS "/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);

	return made(master, "a device node") ?: made(unlockpt(master), "a device node");
}

static int add_nodes(struct vneuron *machine)
{
	char source[64], target[32];
	int terminals = 0, err = 0;

	for (unsigned int device = 0; device < vneuron_device_count(machine) && !err; device++) {
		int number = vneuron_device_number(machine, device);

		for (; terminals <= number && !err; terminals++)
			err = add_terminal();
		snprintf(source, sizeof(source), TERMINALS "/%d", number);
		snprintf(target, sizeof(target), "/dev/neuron%d", number);
		err = err ?: graft(target, source, S_IFCHR);
	}
	return err;
}

/* The character devices come first, up to an empty line. */
static int list_major(unsigned int number)
{
	struct vn_blob old;
	bool listed = false;
	FILE *file;
	int err = vn_file_read("/proc/devices", &old);

	if (err)
		return err;
	file = fopen(MAJORS, "we");
	for (char *rest = old.data; file && rest && *rest;) {
		char *line = strsep(&rest, "\n");

		if (!*line && !listed)
			listed = fprintf(file, "%3u neuron\n", number);
		if (strcmp(strrchr(line, ' ') ?: "", " neuron") != 0)
			fprintf(file, "%s\n", line);
	}
	free(old.data);
	return made(file ? fclose(file) : -1, MAJORS) ?:
		       made(chmod(MAJORS, 0444), MAJORS)		      ?:
		       mount_at("/proc/devices", MAJORS, NULL, MS_BIND, NULL) ?:
										seal("/proc/devices");
}

int show_nodes(struct vneuron *machine)
{
	int old = open_up("/dev", "@(neuron*|ptmx|.vneuron)"), err;
	struct stat first;

	if (old < 0)
		return old;
	err = made(mkdir(BACKSTAGE, 0755), BACKSTAGE) ?: keep_terminals_working(old);
	close(old);
	if (err)
		return err;
	err = made(mkdir(TERMINALS, 0755), TERMINALS) ?:
							mount_at(TERMINALS, "vneuron", "devpts", 0,
								 "newinstance,mode=666,ptmxmode=600");
	if (err)
		return err;
	err = add_nodes(machine) ?: made(stat(TERMINALS "/0", &first), TERMINALS);
	if (err)
		return err;
	return list_major(major(first.st_rdev)) ?: seal("/dev") ?: (int)major(first.st_rdev);
}
