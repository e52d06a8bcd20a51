/* SPDX-License-Identifier: MIT */
/* Who is at the other end of a connection, and what they could open themselves. */
#ifndef VN_RTD_PEER_H
#define VN_RTD_PEER_H

#include <sys/types.h>

#include "common/util.h"

/* All who come over TCP are this one user. */
#define ANONYMOUS ((uid_t)-1)

struct peer {
	uid_t uid;
	gid_t gid;
	pid_t pid; /* 0 if unknown */
	size_t group_count;
	gid_t *groups;
	unsigned int cookie_count; /* of results that this connection has yet to collect */
};

int peer_identify(struct peer *peer, int socket);
void peer_forget(struct peer *peer);

enum peer_access {
	PEER_READ = 0, /* always implied */
	PEER_WRITE = 1 << 1,
	/* Of a client whose view of the file system is unknown, what any user could open will do. */
	PEER_OR_ANYONE = 1 << 2,
	PEER_NO_LINKS = 1 << 3, /* as the last part of the path */
};

/*
 * Opens a regular file, if both the daemon and the client may. The message never says why not.
 * It can hang with the file system, so it is for an opener to call.
 */
int peer_open(const struct peer *peer, const char *path, unsigned int access);

#endif
