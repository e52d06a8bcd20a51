// SPDX-License-Identifier: MIT
/* Of another user's process, mountinfo is the only account of its view that may be read. */
#include "daemon/mounts.h"

#include <libmount/libmount.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

struct place {
	dev_t device;
	char path[2 * PATH_MAX]; /* within its file system */
};

/* "/" counts as empty, so that a path can follow it. */
static size_t length_of(const char *folder)
{
	return folder[1] ? strlen(folder) : 0;
}

static bool is_under(const char *path, const char *folder)
{
	size_t length = length_of(folder);

	return !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

/* The first mount on @parent that @path comes to. It hides any that lie deeper. */
static struct libmnt_fs *next_mount(struct libmnt_table *table, struct libmnt_iter *cursor,
				    struct libmnt_fs *parent, const char *path)
{
	struct libmnt_fs *mount, *first = NULL;

	mnt_reset_iter(cursor, MNT_ITER_FORWARD);
	while (!mnt_table_next_fs(table, cursor, &mount)) {
		const char *target = mnt_fs_get_target(mount);

		if (mount != parent && mnt_fs_get_parent_id(mount) == mnt_fs_get_id(parent) &&
		    is_under(path, target) &&
		    (!first || strlen(target) < strlen(mnt_fs_get_target(first))))
			first = mount;
	}
	return first;
}

static bool locate(const char *mountinfo, const char *path, struct place *place)
{
	struct libmnt_table *table = mnt_new_table_from_file(mountinfo);
	struct libmnt_iter *cursor = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_fs *mount = NULL, *next;
	bool found = table && cursor && !mnt_table_get_root_fs(table, &mount) && mount &&
		     !strcmp(mnt_fs_get_target(mount), "/");

	while (found && (next = next_mount(table, cursor, mount, path)))
		mount = next;
	if (found) {
		const char *root = mnt_fs_get_root(mount);

		place->device = mnt_fs_get_devno(mount);
		snprintf(place->path, sizeof(place->path), "%.*s%s", (int)length_of(root), root,
			 path + length_of(mnt_fs_get_target(mount)));
	}
	mnt_free_iter(cursor);
	mnt_unref_table(table);
	return found;
}

bool mounts_agree(pid_t pid, const char *path)
{
	struct place ours, theirs;
	char mountinfo[64];

	snprintf(mountinfo, sizeof(mountinfo), "/proc/%d/mountinfo", pid);
	return locate("/proc/self/mountinfo", path, &ours) && locate(mountinfo, path, &theirs) &&
	       ours.device == theirs.device && !strcmp(ours.path, theirs.path);
}
