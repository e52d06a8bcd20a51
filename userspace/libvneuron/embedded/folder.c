// SPDX-License-Identifier: MIT
#include "libvneuron/embedded/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/error.h"

/* Guarded by the lock on the embedded machine, as all opening is. */
static struct {
	pid_t owner; /* a forked child must not share our open file, and so our locks */
	int fd;
} set_aside;

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_open_on(int fd, const struct stat *file)
{
	struct stat status;

	return !fstat(fd, &status) && is_same_file(&status, file);
}

void vn_folder_set_aside(struct vn_folder *folder)
{
	set_aside.owner = getpid();
	set_aside.fd = folder->fd;
	folder->fd = -1;
}

static int open_or_take_back(int dir)
{
	struct stat status;

	if (set_aside.owner == getpid() &&
	    !fstatat(dir, VN_LEDGER_NAME, &status, AT_SYMLINK_NOFOLLOW) &&
	    is_open_on(set_aside.fd, &status)) {
		set_aside.owner = 0;
		return set_aside.fd;
	}
	return openat(dir, VN_LEDGER_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

int vn_folder_refuse(const struct vn_folder *folder, int err)
{
	return vn_fail(err, "cannot use the state folder %s: %s; mend that" VN_OR_ANOTHER_FOLDER,
		       folder->name, strerror(-err));
}

void vn_folder_share_file(const struct vn_folder *folder)
{
	mode_t writers = folder->status.st_mode & (S_IWGRP | S_IWOTH);

	/* Only the file's owner may do either, and so it has been done already if these fail. */
	if ((writers & S_IWGRP) && fchown(folder->fd, -1, folder->status.st_gid) &&
	    !(writers & S_IWOTH))
		writers = 0;
	fchmod(folder->fd, S_IRUSR | S_IWUSR | writers | writers << 1);
}

bool vn_folder_is_our_file(const struct vn_folder *folder, const struct stat *status)
{
	return is_same_file(status, &folder->file_status);
}

static int open_file(struct vn_folder *folder, int dir)
{
	char resolved[PATH_MAX];

	if (fstat(dir, &folder->status) || !realpath(folder->name, resolved))
		return vn_folder_refuse(folder, vn_errno());
	snprintf(folder->file_path, sizeof(folder->file_path), "%s/" VN_LEDGER_NAME, resolved);

	/* A courtesy to ask for. Without it the file is just as safe to use. */
	folder->guard = openat(dir, ".", O_RDONLY | O_CLOEXEC);
	if (folder->guard >= 0)
		flock(folder->guard, LOCK_SH | LOCK_NB);

	folder->fd = open_or_take_back(dir);
	if (folder->fd < 0 || fstat(folder->fd, &folder->file_status))
		return vn_folder_refuse(folder, vn_errno());
	return 0;
}

int vn_folder_open(struct vn_folder *folder, const char *chosen)
{
	int dir, err;

	folder->guard = -1;
	folder->fd = -1;
	snprintf(folder->name, sizeof(folder->name), "%s", chosen);
	err = *chosen ? 0 : vn_make_own_folder(folder->name);
	if (err)
		return err;
	if (mkdir(folder->name, 0700) && errno != EEXIST)
		return vn_folder_refuse(folder, vn_errno());
	dir = open(folder->name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir < 0)
		return vn_folder_refuse(folder, vn_errno());

	err = open_file(folder, dir);
	close(dir);
	if (err)
		vn_folder_close(folder);
	return err;
}

/* A program that closes every descriptor, as daemons do, has since given the numbers to others. */
void vn_folder_close(struct vn_folder *folder)
{
	if (is_open_on(folder->fd, &folder->file_status))
		close(folder->fd);
	if (is_open_on(folder->guard, &folder->status))
		close(folder->guard);
}
