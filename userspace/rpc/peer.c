// SPDX-License-Identifier: MIT
#include "rpc/peer.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "common/error.h"

int peer_identify(struct peer *peer, int socket)
{
	struct ucred credentials;
	socklen_t size = sizeof(int);
	int family;

	*peer = (struct peer){ .uid = ANONYMOUS };
	if (getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &size))
		return vn_errno();
	if (family != AF_UNIX)
		return 0;
	size = sizeof(credentials);
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size))
		return vn_errno();
	*peer = (struct peer){ credentials.uid, credentials.gid, credentials.pid };

	size = 0;
	if (!getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size))
		return 0;
	peer->groups = errno == ERANGE ? malloc(size) : NULL;
	if (!peer->groups || getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer->groups, &size))
		return vn_errno();
	peer->group_count = size / sizeof(*peer->groups);
	return 0;
}

void peer_forget(struct peer *peer)
{
	free(peer->groups);
}
