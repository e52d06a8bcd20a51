/* SPDX-License-Identifier: MIT */
/* Messages on a Unix socket that carry a descriptor, or -1 for none. */
#ifndef VN_PARCEL_H
#define VN_PARCEL_H

#include <sys/socket.h>

/* Never waits. Returns 0 or a negative errno. */
int vn_parcel_send(int socket, const struct iovec *parts, size_t part_count, int fd);
/* Returns what recv() would. */
ssize_t vn_parcel_receive(int socket, void *data, size_t size, int *fd);

#endif
