/* SPDX-License-Identifier: MIT */
/* The daemon's listening socket. */
#ifndef VN_RTD_SOCKET_H
#define VN_RTD_SOCKET_H

#include "common/address.h"

/* Returns its descriptor. One in the file system is for the daemon's user and group alone. */
int socket_open(struct address *address);
/* A daemon that can no longer remove its socket leaves that to the next one. */
void socket_remove(const struct address *address);

#endif
