// SPDX-License-Identifier: MIT
#include "tools/monitor/server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/command.h"

#define LOOPBACK "127.0.0.1"
#define IDLE_SECONDS 30U
#define MAX_CONNECTIONS 256U

static struct MHD_Response *exposition(const struct metrics *metrics)
{
	struct MHD_Response *response = NULL;
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return NULL;
	metrics_write(metrics, stream);
	if (!fclose(stream))
		response = MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY);
	free(text);
	return response;
}

/* On any path, as AWS's exporter does. */
static enum MHD_Result answer(void *metrics, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **state)
{
	bool allowed = !strcmp(method, MHD_HTTP_METHOD_GET) ||
		       !strcmp(method, MHD_HTTP_METHOD_HEAD);
	struct MHD_Response *response =
		allowed ? exposition(metrics) :
			  MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				"text/plain; version=0.0.4; charset=utf-8");
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, allowed ? MHD_HTTP_OK : MHD_HTTP_METHOD_NOT_ALLOWED,
				    response);
	MHD_destroy_response(response);
	return result;
}

static int resolve(const char *address, struct addrinfo **found)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	bool bracketed = colon && *address == '[' && colon[-1] == ']';
	char host[NI_MAXHOST] = LOOPBACK;
	u64 number;
	int code;

	/* ":8000" means every interface to some programs, and nobody should get that by accident. */
	if (colon == address || !vn_parse_number(port, UINT16_MAX, &number))
		return usage_error(
			"--prometheus takes [HOST:]PORT, as in 8000 or 0.0.0.0:8000, not '%s'",
			address);
	if (colon)
		snprintf(host, sizeof(host), "%.*s", (int)(colon - address) - 2 * bracketed,
			 address + bracketed);
	code = getaddrinfo(host, port, &hints, found);
	if (code)
		return vn_fail(
			-EINVAL,
			"cannot find the host '%s': %s; give one of this machine's addresses", host,
			gai_strerror(code));
	return 0;
}

/* Returns the socket. The library could make it, but would not say why it failed. */
static int listen_on(const struct addrinfo *place, const char *address)
{
	int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1,
	    err;

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, place->ai_addr, place->ai_addrlen) && !listen(fd, SOMAXCONN))
		return fd;
	err = vn_errno();
	if (fd >= 0)
		close(fd);
	return vn_fail(err, "cannot listen on %s: %s; choose another %s", address, strerror(-err),
		       err == -EADDRINUSE || err == -EACCES ? "port" : "address");
}

static void announce(int fd)
{
	struct sockaddr_storage place = {};
	socklen_t size = sizeof(place);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (!getsockname(fd, (struct sockaddr *)&place, &size) &&
	    !getnameinfo((struct sockaddr *)&place, size, host, sizeof(host), port, sizeof(port),
			 NI_NUMERICHOST | NI_NUMERICSERV))
		fprintf(stderr, "neuron-monitor: serving http://%s%s%s:%s/metrics\n",
			strchr(host, ':') ? "[" : "", host, strchr(host, ':') ? "]" : "", port);
}

int server_start(struct MHD_Daemon **server, const char *address, struct metrics *metrics)
{
	struct addrinfo *found;
	int fd, err = resolve(address, &found);

	if (err)
		return err;
	fd = listen_on(found, address);
	freeaddrinfo(found);
	if (fd < 0)
		return fd;
	*server = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, metrics,
				   MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_TIMEOUT,
				   IDLE_SECONDS, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
				   MHD_OPTION_END);
	if (!*server)
		return vn_fail(-EIO, "cannot start the HTTP server on %s", address);
	announce(fd);
	return 0;
}

void server_serve(struct MHD_Daemon *server, int milliseconds)
{
	MHD_run_wait(server, milliseconds);
}

void server_stop(struct MHD_Daemon *server)
{
	if (server)
		MHD_stop_daemon(server);
}
