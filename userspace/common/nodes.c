// SPDX-License-Identifier: MIT
#include "common/nodes.h"

#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/error.h"
#include "vneuron_accel.h"

#define OR_EMBEDDED ", or set VNEURON_BACKEND=embedded to run without the module"

bool vn_module_is_loaded(void)
{
	return !access("/sys/module/" VNEURON_DRIVER_NAME, F_OK);
}

/* By device number, since a container may give a node any name. Others' nodes are never opened. */
static bool is_ours(dev_t number)
{
	char path[PATH_MAX], driver[PATH_MAX];
	ssize_t length;

	snprintf(path, sizeof(path), "/sys/dev/char/%u:%u/device/driver", major(number),
		 minor(number));
	length = readlink(path, driver, sizeof(driver) - 1);
	if (length < 0)
		return false;
	driver[length] = '\0';
	return !strcmp(basename(driver), VNEURON_DRIVER_NAME);
}

/* 0 for what is no character device. */
static dev_t device_number(const char *path)
{
	struct stat node;

	return !stat(path, &node) && S_ISCHR(node.st_mode) ? node.st_rdev : 0;
}

int vn_for_each_node(int (*visit)(const char *path, void *context), void *context)
{
	glob_t paths = {};
	int err = 0;

	glob("/dev/{neuron*,accel/*,dri/renderD*}", GLOB_BRACE, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc && !err; i++) {
		dev_t number = device_number(paths.gl_pathv[i]);
		bool wanted = number && is_ours(number);

		for (size_t earlier = 0; wanted && earlier < i; earlier++)
			wanted = device_number(paths.gl_pathv[earlier]) != number;
		if (wanted)
			err = visit(paths.gl_pathv[i], context);
	}
	globfree(&paths);
	return err;
}

static void explain_mode(const char *path)
{
	struct group storage, *group = NULL;
	struct stat node;
	char names[4096];

	if (!stat(path, &node) && (node.st_mode & S_IWGRP))
		getgrgid_r(node.st_gid, &storage, names, sizeof(names), &group);
	if (group)
		vn_error_append(
			"it is for the group '%s'; join it with 'sudo usermod -aG %s $USER' "
			"and log in again" OR_EMBEDDED,
			group->gr_name, group->gr_name);
	else
		vn_error_append("only its owner may; ask for access to it, as by "
				"'sudo setfacl -m u:$USER:rw %s'" OR_EMBEDDED,
				path);
}

int vn_open_node(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC), err;

	/* A lost device keeps its place in the numbering, and this is how to reach it. */
	if (fd < 0 && errno == ENODEV)
		fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	if (fd >= 0)
		return fd;

	err = vn_errno();
	vn_error_set("cannot open %s: ", path);
	if (err == -EACCES)
		explain_mode(path);
	else if (err == -EPERM)
		vn_error_append("this container or job was not given the device; pass it in with "
				"'--device %s'" OR_EMBEDDED,
				path);
	else if (err == -EUSERS)
		vn_error_append("it is open %d times already; end some of those processes",
				VNEURON_MAX_CLIENTS);
	else
		vn_error_append("%s", strerror(-err));
	return err;
}

int vn_explain_no_nodes(void)
{
	if (!vn_module_is_loaded())
		return vn_fail(
			-ENODEV,
			"the vneuron module is not loaded; run 'sudo vneuron load'" OR_EMBEDDED);
	return vn_fail(-ENODEV, "the vneuron module is loaded, but /dev holds none of its nodes; "
				"give this container a device with --device" OR_EMBEDDED);
}
