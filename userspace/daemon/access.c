// SPDX-License-Identifier: MIT
/*
 * The daemon has no privilege to act as its client, so it works out what the kernel
 * would say. Where it cannot be sure, it refuses.
 */
#include "daemon/access.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/error.h"
#include "daemon/mounts.h"

static const struct peer anyone = { .uid = ANONYMOUS };

static bool is_in_group(const struct peer *peer, gid_t gid)
{
	for (size_t i = 0; i < peer->group_count; i++)
		if (peer->groups[i] == gid)
			return true;
	return peer->uid != ANONYMOUS && peer->gid == gid;
}

struct fd_path {
	char s[32];
};

static struct fd_path path_of(int fd)
{
	struct fd_path path;

	snprintf(path.s, sizeof(path.s), "/proc/self/fd/%d", fd);
	return path;
}

/* @wanted is in the bits for others. Root gets no more than the mode gives, as it may be confined. */
static bool permits(const struct peer *peer, int fd, mode_t type, mode_t wanted)
{
	struct stat status;

	if (fstat(fd, &status) || (status.st_mode & S_IFMT) != type)
		return false;
	if (status.st_uid == peer->uid)
		return (status.st_mode >> 6 & wanted) == wanted;
	/* An ACL can take from a named user what the mode gives. */
	if (getxattr(path_of(fd).s, "system.posix_acl_access", NULL, 0) > 0)
		return false;
	return (status.st_mode >> (is_in_group(peer, status.st_gid) ? 3 : 0) & wanted) == wanted;
}

/* The modes of these say less than who may read them. */
static bool is_synthetic(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) || system.f_type == PROC_SUPER_MAGIC ||
	       system.f_type == SYSFS_MAGIC;
}

/* A step at a time and through no link, so that what was checked is what is opened. */
static int walk(const struct peer *peer, char *canonical)
{
	int fd = open("/", O_PATH | O_CLOEXEC);
	char *rest;

	for (const char *name = strtok_r(canonical, "/", &rest); name && fd >= 0;
	     name = strtok_r(NULL, "/", &rest)) {
		int folder = fd;

		fd = permits(peer, folder, S_IFDIR, S_IXOTH) ?
			     openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) :
			     -1;
		close(folder);
	}
	return fd;
}

/* With PEER_NO_LINKS the last part stays as it is, and is not even looked at. */
static bool resolve(const char *path, unsigned int access, char canonical[PATH_MAX])
{
	char folder[PATH_MAX], real_folder[PATH_MAX];
	const char *name = strrchr(path, '/');

	if (!(access & PEER_NO_LINKS))
		return realpath(path, canonical);
	snprintf(folder, sizeof(folder), "%.*s", (int)(name - path), path);
	return realpath(folder, real_folder) &&
	       snprintf(canonical, PATH_MAX, "%s%s", real_folder, name) < PATH_MAX;
}

static int open_for(const struct peer *peer, const char *path, unsigned int access)
{
	bool writes = access & PEER_WRITE;
	char canonical[PATH_MAX];
	int found, fd = -1;

	if (*path != '/' || !resolve(path, access, canonical))
		return -1;
	if (!peer->pid || !mounts_agree(peer->pid, canonical)) {
		if (!(access & PEER_OR_ANYONE))
			return -1;
		peer = &anyone;
	}
	found = walk(peer, canonical);
	if (found < 0)
		return -1;
	if (permits(peer, found, S_IFREG, S_IROTH | (writes ? S_IWOTH : 0)) && !is_synthetic(found))
		fd = open(path_of(found).s, (writes ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_CLOEXEC);
	close(found);
	return fd;
}

int peer_open(const struct peer *peer, const char *path, unsigned int access)
{
	int fd = open_for(peer, path, access);

	if (fd < 0)
		return vn_fail(-EACCES,
			       "'%.512s' is no file that both this client and the daemon may %s",
			       path, access & PEER_WRITE ? "write" : "read");
	return fd;
}
