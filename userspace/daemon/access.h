/* SPDX-License-Identifier: MIT */
/* What a client could open itself. */
#ifndef VN_RTD_ACCESS_H
#define VN_RTD_ACCESS_H

#include "rpc/peer.h"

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
