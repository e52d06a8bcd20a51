// SPDX-License-Identifier: MIT
#include "common/nodes.h"

#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/error.h"
#include "common/settings.h"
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

struct node_name {
	dev_t number; /* 0 for what is not ours */
	bool permitted;
};

static struct node_name examine(const char *path)
{
	struct stat node;

	if (stat(path, &node) || !S_ISCHR(node.st_mode) || !is_ours(node.st_rdev))
		return (struct node_name){};
	return (struct node_name){ node.st_rdev,
				   !faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) };
}

/* The first of a device's names that the caller may open, or else just the first. */
static const struct node_name *best_name(const struct node_name *names, size_t count, dev_t number)
{
	const struct node_name *best = NULL;

	for (const struct node_name *name = names; name < names + count; name++)
		if (name->number == number && (!best || name->permitted > best->permitted))
			best = name;
	return best;
}

int vn_for_each_node(int (*visit)(const char *path, void *context), void *context)
{
	struct node_name *names;
	glob_t paths = {};
	size_t count;
	int err = 0;

	if (glob("/dev/{neuron*,accel/*,dri/renderD*}", GLOB_BRACE, NULL, &paths))
		goto free_paths;
	count = paths.gl_pathc;
	names = calloc(count, sizeof(*names));
	if (!names) {
		err = vn_out_of_memory();
		goto free_paths;
	}
	for (size_t i = 0; i < count; i++)
		names[i] = examine(paths.gl_pathv[i]);
	for (size_t i = 0; i < count && !err; i++)
		if (names[i].number && best_name(names, count, names[i].number) == &names[i])
			err = visit(paths.gl_pathv[i], context);
	free(names);
free_paths:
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
	return vn_fail(-ENODEV,
		       "this container was given no Neuron device: the module is loaded, but "
		       "/dev holds none of its nodes; start it with '--device /dev/neuron0' or "
		       "AWS_NEURON_VISIBLE_DEVICES" OR_EMBEDDED);
}

int vn_module_is_wanted(bool *wanted)
{
	static const struct vn_choice choices[] = {
		{ "auto", -1 }, { "kernel", true }, { "embedded", false }, {}
	};
	int chosen = -1;
	int err = vn_read_choice("VNEURON_BACKEND", choices, &chosen);

	*wanted = chosen < 0 ? vn_module_is_loaded() : chosen;
	return err;
}
