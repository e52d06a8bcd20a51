/* SPDX-License-Identifier: MIT */
/*
 * A gRPC server on one listening socket. It runs wholly on the thread of its event loop.
 *
 * A connection gets a seat once it has answered the server's settings or made a call, and
 * keeps it however long it idles. Until then it gives way to newer ones. So silence keeps
 * nobody out, and a slow client has no deadline to meet.
 */
#ifndef VN_RPC_SERVER_H
#define VN_RPC_SERVER_H

#include "rpc/connection.h"

/* The caller sets the first group. */
struct server {
	const char *name;	  /* of the program, for its clients to read */
	const char *if_too_large; /* what they should do about a message past the limit */
	size_t largest_request;	  /* that limit, if it is below WIRE_MAX_MESSAGE */
	struct event_base *events;
	const struct method *const *methods; /* up to a NULL; each table up to an empty entry */
	void (*departed)(
		struct peer *peer); /* optional: once a connection's last call has closed */
	/* @priority is one of syslog's. */
	void (*log)(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

	struct evconnlistener *listener;
	struct event *pause;
	bool draining;
	unsigned int connection_count;
	unsigned int seats;
	unsigned int seated_count;
	u64 next_warning_ns;
	TAILQ_HEAD(, connection) connections; /* the oldest first */
};

/* It takes over @fd. A server that has stopped can start again. */
int server_start(struct server *server, int fd);
/* The three steps of ending: no more connections or work; no more calls; and nothing more. */
void server_drain(struct server *server);
void server_dismiss(struct server *server);
void server_stop(struct server *server);

/* For a connection that has no seat: gives a code, and a message that says so. */
enum grpc_code server_refuse(struct server *server);

const struct method *server_find_method(const struct server *server, const char *path);
bool server_has_service(const struct server *server, const char *name);

#endif
