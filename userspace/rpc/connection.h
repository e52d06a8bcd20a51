/* SPDX-License-Identifier: MIT */
/* One client's socket, and the HTTP/2 session on it. */
#ifndef VN_RPC_CONNECTION_H
#define VN_RPC_CONNECTION_H

#include <event2/event.h>

#include "rpc/call.h"

#define MAX_STREAMS 256

struct server;

struct connection {
	TAILQ_ENTRY(connection) link;
	struct server *server;
	int fd;
	struct peer peer;
	nghttp2_session *session;
	struct event *readable;
	struct event *writable;
	struct evbuffer *out;
	bool seated;  /* it has one of the server's seats, and so may call */
	bool blocked; /* on a full socket, and so not reading either */
	bool broken;
	TAILQ_HEAD(, call) calls;
};

/* It takes over @fd, even if it fails. */
void connection_open(struct server *server, int fd);
void connection_flush_soon(struct connection *connection);
/* Ends its calls. It closes once the client has been told. */
void connection_dismiss(struct connection *connection);
/* Closes one that is not seated, and tells its client @reason. */
void connection_turn_away(struct connection *connection, const char *reason);
void connection_close(struct connection *connection);

#endif
