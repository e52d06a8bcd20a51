// SPDX-License-Identifier: MIT
#include "rpc/socket.h"

#include <string.h>
#include <unistd.h>

#include "common/error.h"

/* A crash leaves the file behind. Only a refused connection proves that nobody serves it. */
static int remove_stale(const struct address *address)
{
	const char *path = address->local.sun_path;
	struct stat status;
	int probe, err;

	if (lstat(path, &status))
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return vn_fail(-EEXIST, "%s exists and is no socket; choose another address", path);
	probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	err = connect(probe, &address->any, address->size) ? vn_errno() : 0;
	close(probe);
	if (!err || err == -EAGAIN)
		return vn_fail(-EADDRINUSE,
			       "another daemon serves %s; stop it, or choose another address",
			       path);
	if (err == -ECONNREFUSED)
		err = unlink(path) ? vn_errno() : 0;
	return err ? vn_fail(err, "cannot replace %s: %s; remove it, or choose another address",
			     path, strerror(-err)) :
		     0;
}

int socket_open(struct address *address, struct stat *made)
{
	mode_t old_mask;
	int fd, err;

	if (address->any.sa_family != AF_UNIX)
		return address_listen(address);
	old_mask = umask(S_IXUSR | S_IXGRP | S_IRWXO);
	err = remove_stale(address);
	fd = err ? err : address_listen(address);
	umask(old_mask);
	if (fd >= 0)
		lstat(address->local.sun_path, made);
	return fd;
}

bool socket_is_in_place(const struct address *address, const struct stat *made)
{
	struct stat status;

	return made->st_ino && !lstat(address->local.sun_path, &status) &&
	       status.st_ino == made->st_ino && status.st_dev == made->st_dev;
}

void socket_remove(const struct address *address, struct stat *made)
{
	if (socket_is_in_place(address, made))
		unlink(address->local.sun_path);
	made->st_ino = 0;
}
