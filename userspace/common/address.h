/* SPDX-License-Identifier: MIT */
/* Where a server listens. */
#ifndef VN_ADDRESS_H
#define VN_ADDRESS_H

#include <sys/socket.h>
#include <sys/un.h>

#include "common/text.h"

struct address {
	socklen_t size;
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		struct sockaddr_storage room;
	};
};

struct address_text {
	char s[128];
};

/* Reads [HOST:]PORT, where no host means loopback. -EUSAGE if that is not its form. */
int address_parse_tcp(struct address *address, const char *text);
/* The same, or unix:PATH. */
int address_parse(struct address *address, const char *text);
struct address_text address_text(const struct address *address);

/* Returns a socket that does not block. A port of 0 in @address becomes the one that it got. */
int address_listen(struct address *address);

#endif
