/* SPDX-License-Identifier: MIT */
/* A gRPC server on one listening socket. It runs wholly on the thread of its event loop. */
#ifndef VN_RTD_RPC_SERVER_H
#define VN_RTD_RPC_SERVER_H

#include "daemon/rpc/connection.h"

#define MAX_CONNECTIONS 1024

/* The caller sets the first three. */
struct server {
	struct event_base *events;
	const struct method *const *methods; /* up to a NULL; each table up to an empty entry */
	void (*departed)(struct peer *peer); /* after the last call of a connection has closed */

	struct evconnlistener *listener;
	struct event *pause;
	bool draining;
	unsigned int connection_count;
	TAILQ_HEAD(, connection) connections;
};

/* It takes over @fd. */
int server_start(struct server *server, int fd);
/* The three steps of ending: no more connections or work; no more calls; and nothing more. */
void server_drain(struct server *server);
void server_dismiss(struct server *server);
void server_stop(struct server *server);

const struct method *server_find_method(const struct server *server, const char *path);
bool server_has_service(const struct server *server, const char *name);

#endif
