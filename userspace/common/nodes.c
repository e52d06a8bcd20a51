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

#include "common/core_list.h"
#include "common/error.h"
#include "common/file.h"
#include "common/settings.h"
#include "common/text.h"
#include "vneuron_accel.h"

#define OR_EMBEDDED ", or set VNEURON_BACKEND=embedded to run without the module"

bool vn_module_is_loaded(void)
{
	return !access("/sys/module/" VNEURON_DRIVER_NAME, F_OK);
}

static bool leads_to(const char *folder, const char *link, const char *name)
{
	char path[PATH_MAX], target[PATH_MAX];
	ssize_t length;

	snprintf(path, sizeof(path), "%s/%s", folder, link);
	length = readlink(path, target, sizeof(target) - 1);
	if (length < 0)
		return false;
	target[length] = '\0';
	return !strcmp(basename(target), name);
}

/* By device number, since a container may give a node any name. Others' nodes are never opened. */
static bool identify(const char *path, struct vn_node_name *name)
{
	char folder[64], attribute[128], line[16];
	struct stat node;
	u64 index;

	if (stat(path, &node) || !S_ISCHR(node.st_mode))
		return false;
	*name = (struct vn_node_name){ path, node.st_rdev, minor(node.st_rdev) };
	snprintf(folder, sizeof(folder), "/sys/dev/char/%u:%u", major(node.st_rdev), name->device);
	/* AWS's driver has this class too, but never at the same time. */
	if (leads_to(folder, "subsystem", "neuron_device"))
		return vn_module_is_loaded() && name->device < VN_MAX_NODES;

	snprintf(attribute, sizeof(attribute), "%s/device/neuron_device", folder);
	if (!leads_to(folder, "device/driver", VNEURON_DRIVER_NAME) ||
	    !vn_file_read_line(attribute, line, sizeof(line)) ||
	    !vn_parse_number(line, VN_MAX_NODES - 1, &index))
		return false;
	name->device = index;
	name->is_drm = true;
	return true;
}

int vn_for_each_node_name(int (*visit)(const struct vn_node_name *name, void *context),
			  void *context)
{
	struct vn_node_name name;
	glob_t paths = {};
	int err = 0;

	glob("/dev/{neuron*,accel/*,dri/renderD*}", GLOB_BRACE, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc && !err; i++)
		if (identify(paths.gl_pathv[i], &name))
			err = visit(&name, context);
	globfree(&paths);
	return err;
}

/* Of a device's names, the first of the highest standing is the one to try. */
enum standing {
	ABSENT,
	BARRED,
	PERMITTED,
	/* Slurm bars the nodes that its gres.conf lists, and leaves a device's other one open. */
	WITHHELD_BY_SLURM
};

struct choice {
	enum standing standing;
	char path[NAME_MAX + sizeof("/dev/accel/")];
};

static int choose(const struct vn_node_name *name, void *choices)
{
	struct choice *choice = (struct choice *)choices + name->device;
	enum standing standing = PERMITTED;

	if (faccessat(AT_FDCWD, name->path, R_OK | W_OK, AT_EACCESS))
		standing = errno == EPERM && secure_getenv("SLURM_JOB_ID") ? WITHHELD_BY_SLURM :
									     BARRED;
	if (standing > choice->standing) {
		choice->standing = standing;
		snprintf(choice->path, sizeof(choice->path), "%s", name->path);
	}
	return 0;
}

int vn_for_each_node(int (*visit)(const char *path, void *context), void *context)
{
	struct choice choices[VN_MAX_NODES] = {};
	struct vn_core_list visible;
	int err = vn_read_visible_devices(VN_MAX_NODES, &visible) ?:
			  vn_for_each_node_name(choose, choices);

	for (unsigned int i = 0; !err && i < visible.count; i++)
		if (choices[visible.ids[i]].standing != ABSENT)
			err = visit(choices[visible.ids[i]].path, context);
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
	if (*(secure_getenv(VN_VISIBLE_DEVICES) ?: ""))
		return vn_fail(-ENODEV, "/dev holds none of the devices in " VN_VISIBLE_DEVICES
					"; name others, or unset it");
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
