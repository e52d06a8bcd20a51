/* SPDX-License-Identifier: MIT */
/* Who is at the other end of a connection. */
#ifndef VN_RPC_PEER_H
#define VN_RPC_PEER_H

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
	unsigned int held_count; /* for the service to count what it keeps for this connection */
};

int peer_identify(struct peer *peer, int socket);
void peer_forget(struct peer *peer);

#endif
