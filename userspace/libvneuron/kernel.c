// SPDX-License-Identifier: MIT
/* The backend for vneuron.ko: finds its nodes, and passes everything on to them. */
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <xf86drm.h>

#include "common/error.h"
#include "libvneuron/backend.h"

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

static int explain_open_failure(const char *path, const struct stat *node, int err)
{
	struct group storage, *group = NULL;
	char names[4096];

	vn_error_set("cannot open %s: ", path);
	getgrgid_r(node->st_gid, &storage, names, sizeof(names), &group);
	if (err == -EACCES && group && (node->st_mode & S_IWGRP))
		vn_error_append(
			"it is for the group '%s'; join it with 'sudo usermod -aG %s $USER' "
			"and log in again" OR_EMBEDDED,
			group->gr_name, group->gr_name);
	else if (err == -EACCES)
		vn_error_append("only its owner may; ask for access to it" OR_EMBEDDED);
	else if (err == -EPERM)
		vn_error_append(
			"this container or job was not given the device; pass it in" OR_EMBEDDED);
	else if (err == -EUSERS)
		vn_error_append("it is open %d times already; end some of those processes",
				VNEURON_MAX_CLIENTS);
	else
		vn_error_append("%s", strerror(-err));
	return err;
}

/* Closing any descriptor revokes. The first stays open, so that no thread finds its number reused. */
static void kernel_revoke(struct vn_node *node)
{
	if (node->spare_fd >= 0)
		close(node->spare_fd);
	node->spare_fd = -1;
}

static void kernel_close(struct vn_node *node)
{
	kernel_revoke(node);
	close(node->fd);
}

static int open_node(struct vn_node *node, const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC), err;

	/* A lost device keeps its place in the numbering, and this is how to reach it. */
	if (fd < 0 && errno == ENODEV)
		fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return vn_errno();

	/* Made now, since there may be no descriptor left to make it from at closing. */
	*node = (struct vn_node){ .backend = &vn_kernel_backend, .fd = fd };
	node->spare_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (node->spare_fd >= 0)
		return 0;
	err = vn_errno();
	close(fd);
	return err;
}

struct discovery {
	struct vn_node *nodes;
	dev_t numbers[VN_MAX_NODES];
	int count;
	int refusal; /* why the last node that is not ours to use could not be opened */
};

static int try_node(struct discovery *found, const char *path)
{
	struct stat node;
	int err;

	if (found->count == VN_MAX_NODES || stat(path, &node) || !S_ISCHR(node.st_mode) ||
	    !is_ours(node.st_rdev))
		return 0;
	for (int i = 0; i < found->count; i++)
		if (found->numbers[i] == node.st_rdev)
			return 0;

	err = open_node(&found->nodes[found->count], path);
	if (!err) {
		found->numbers[found->count++] = node.st_rdev;
		return 0;
	}
	/* A device that is barred is left out. Skipping it for any other cause would shift core ids. */
	err = explain_open_failure(path, &node, err);
	if (err != -EACCES && err != -EPERM)
		return err;
	found->refusal = err;
	return 0;
}

static int kernel_open(struct vn_node *nodes)
{
	struct discovery found = { .nodes = nodes };
	glob_t paths = {};
	int err = 0;

	glob("/dev/{neuron*,accel/*,dri/renderD*}", GLOB_BRACE, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc && !err; i++)
		err = try_node(&found, paths.gl_pathv[i]);
	globfree(&paths);

	if (err) {
		while (found.count)
			kernel_close(&nodes[--found.count]);
		return err;
	}
	if (found.count || found.refusal)
		return found.count ?: found.refusal;
	if (!vn_module_is_loaded())
		return vn_fail(
			-ENODEV,
			"the vneuron module is not loaded; run 'sudo vneuron load'" OR_EMBEDDED);
	return vn_fail(-ENODEV, "the vneuron module is loaded, but /dev holds none of its nodes; "
				"give this container a device with --device" OR_EMBEDDED);
}

static int kernel_command(struct vn_node *node, u32 command, void *argument, size_t size)
{
	return drmCommandWriteRead(node->fd, command, argument, size);
}

static int kernel_map(struct vn_node *node, u64 offset, size_t size, struct vn_mapping *mapping)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, node->fd,
			  (off_t)offset);

	if (data == MAP_FAILED)
		return vn_errno();
	*mapping = (struct vn_mapping){ .data = data, .size = size };
	return 0;
}

static void kernel_unmap(struct vn_mapping *mapping)
{
	munmap(mapping->data, mapping->size);
}

const struct vn_backend vn_kernel_backend = {
	.name = "kernel",
	.open = kernel_open,
	.revoke = kernel_revoke,
	.close = kernel_close,
	.command = kernel_command,
	.map = kernel_map,
	.unmap = kernel_unmap,
};
