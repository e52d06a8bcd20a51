// SPDX-License-Identifier: MIT
#include "daemon/rpc/server.h"

#include <event2/listener.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "common/error.h"
#include "daemon/log.h"

/* So that the sessions of a host that has vanished end too, within about two minutes. */
static void tune_tcp(int fd)
{
	const int on = 1, idle_seconds = 60, probe_seconds = 7;

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof(idle_seconds));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &probe_seconds, sizeof(probe_seconds));
}

static void accepted(struct evconnlistener *listener, int fd, struct sockaddr *from, int size,
		     void *context)
{
	struct server *server = context;

	if (server->connection_count == MAX_CONNECTIONS) {
		close(fd);
		return;
	}
	if (from->sa_family != AF_UNIX)
		tune_tcp(fd);
	connection_open(server, fd);
	if (server->connection_count == MAX_CONNECTIONS)
		log_line(LOG_WARNING, "there are %d connections; more will be refused",
			 MAX_CONNECTIONS);
}

/* Such as for want of descriptors. The client stays in the backlog, so to go on would spin. */
static void cannot_accept(struct evconnlistener *listener, void *context)
{
	struct server *server = context;

	log_line(LOG_ERR, "cannot accept a connection: %s", strerror(errno));
	evconnlistener_disable(listener);
	evtimer_add(server->pause, &(struct timeval){ .tv_sec = 1 });
}

static void resume(int fd, short what, void *context)
{
	struct server *server = context;

	if (server->listener)
		evconnlistener_enable(server->listener);
}

int server_start(struct server *server, int fd)
{
	TAILQ_INIT(&server->connections);
	server->pause = evtimer_new(server->events, resume, server);
	server->listener = evconnlistener_new(server->events, accepted, server,
					      LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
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
