/* SPDX-License-Identifier: MIT */
/* A server's listening socket and, for a Unix one, its file. */
#ifndef VN_RPC_SOCKET_H
#define VN_RPC_SOCKET_H

#include <stdbool.h>
#include <sys/stat.h>

#include "common/address.h"

/* Returns the socket. Its file is for the owner and the group, and *made remembers which it is. */
int socket_open(struct address *address, struct stat *made);
/* Whether that file is still there. */
bool socket_is_in_place(const struct address *address, const struct stat *made);
/* Unless another has taken its place. May be repeated. */
void socket_remove(const struct address *address, struct stat *made);

#endif
