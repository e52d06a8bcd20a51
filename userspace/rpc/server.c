// SPDX-License-Identifier: MIT
#include "rpc/server.h"

#include <event2/listener.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <syslog.h>
#include <unistd.h>

#include "common/error.h"

#define MAX_SEATS 1024
/*
 * For connections to be told that there is no seat. gRPC's libraries would answer a GOAWAY
 * by connecting again, without pause and without a word to their caller.
 */
#define STANDING_ROOM 32
#define WARNING_PERIOD_NS (60 * NSEC_PER_SEC)

/* So that the sessions of a host that has vanished end too, within about two minutes. */
static void tune_tcp(int fd)
{
	const int on = 1, idle_seconds = 60, probe_seconds = 7;

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof(idle_seconds));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &probe_seconds, sizeof(probe_seconds));
}

enum grpc_code server_refuse(struct server *server)
{
	u64 now_ns = vn_clock_ns(CLOCK_MONOTONIC);

	if (now_ns >= server->next_warning_ns) {
		server->next_warning_ns = now_ns + WARNING_PERIOD_NS;
		server->log(LOG_WARNING,
			    "there are %u connections; silent and new ones are turned away",
			    server->seats);
	}
	return vn_fail(
		GRPC_UNAVAILABLE,
		"the daemon is full, with %u connections; end some of its clients, or try again later",
		server->seats);
}

static void shed_oldest_unseated(struct server *server)
{
	struct connection *connection = TAILQ_FIRST(&server->connections);

	while (connection->seated)
		connection = TAILQ_NEXT(connection, link);
	server_refuse(server);
	connection_turn_away(connection, vn_error());
}

static void accepted(struct evconnlistener *listener, int fd, struct sockaddr *from, int size,
		     void *context)
{
	struct server *server = context;

	if (from->sa_family != AF_UNIX)
		tune_tcp(fd);
	connection_open(server, fd);
	if (server->connection_count > server->seats + STANDING_ROOM)
		shed_oldest_unseated(server);
}

/* Such as for want of descriptors. The client stays in the backlog, so to go on would spin. */
static void cannot_accept(struct evconnlistener *listener, void *context)
{
	struct server *server = context;

	server->log(LOG_ERR, "cannot accept a connection: %s", strerror(errno));
	evconnlistener_disable(listener);
	evtimer_add(server->pause, &(struct timeval){ .tv_sec = 1 });
}

static void resume(int fd, short what, void *context)
{
	struct server *server = context;

	if (server->listener)
		evconnlistener_enable(server->listener);
}

/* Connections must leave descriptors for the work that they bring. */
static unsigned int affordable_seats(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		return MAX_SEATS;
	return min_t(u64, MAX_SEATS, files.rlim_cur / 4 * 3);
}

int server_start(struct server *server, int fd)
{
	server->seats = affordable_seats();
	server->draining = false;
	TAILQ_INIT(&server->connections);
	server->pause = evtimer_new(server->events, resume, server);
	server->listener = evconnlistener_new(server->events, accepted, server,
					      LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
	if (!server->listener)
		close(fd);
	if (!server->pause || !server->listener)
		return vn_out_of_memory();
	evconnlistener_set_error_cb(server->listener, cannot_accept);
	return 0;
}

void server_drain(struct server *server)
{
	if (server->listener)
		evconnlistener_free(server->listener);
	server->listener = NULL;
	server->draining = true;
}

void server_dismiss(struct server *server)
{
	struct connection *connection;

	TAILQ_FOREACH(connection, &server->connections, link)
		connection_dismiss(connection);
}

void server_stop(struct server *server)
{
	server_drain(server);
	for_each_safely(connection, &server->connections)
		connection_close(connection);
	if (server->pause)
		event_free(server->pause);
	server->pause = NULL;
}

/* "/SERVICE/METHOD" */
static bool is_path_of(const struct method *method, const char *path)
{
	size_t length = strlen(method->service->name);

	return *path == '/' && !strncmp(path + 1, method->service->name, length) &&
	       path[1 + length] == '/' && !strcmp(path + 2 + length, method->name);
}

const struct method *server_find_method(const struct server *server, const char *path)
{
	for (const struct method *const *table = server->methods; *table; table++)
		for (const struct method *method = *table; method->name; method++)
			if (is_path_of(method, path))
				return method;
	return NULL;
}

bool server_has_service(const struct server *server, const char *name)
{
	for (const struct method *const *table = server->methods; *table; table++)
		for (const struct method *method = *table; method->name; method++)
			if (!strcmp(method->service->name, name))
				return true;
	return false;
}
