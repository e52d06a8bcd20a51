// SPDX-License-Identifier: MIT
#include "tools/neuron-monitor/server.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "common/address.h"
#include "tools/shared/command.h"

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

int server_start(struct MHD_Daemon **server, const char *address, struct metrics *metrics)
{
	struct address place;
	int fd, err = address_parse_tcp(&place, address);

	if (err)
		return err;
	fd = address_listen(&place);
	if (fd < 0)
		return fd;
	*server = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, metrics,
				   MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_TIMEOUT,
				   IDLE_SECONDS, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
				   MHD_OPTION_END);
	if (!*server)
		return vn_fail(-EIO, "cannot start the HTTP server on %s", address);
	fprintf(stderr, "neuron-monitor: serving http://%s/metrics\n", address_text(&place).s);
	return 0;
}

/* MHD_run_wait() does this, but came with libmicrohttpd 0.9.73, and EL 9 has 0.9.72. */
void server_serve(struct MHD_Daemon *server, int milliseconds)
{
	struct pollfd sockets = {
		.fd = MHD_get_daemon_info(server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
		.events = POLLIN,
	};
	MHD_UNSIGNED_LONG_LONG patience;

	if (MHD_get_timeout(server, &patience) == MHD_YES)
		milliseconds = (int)min_t(u64, milliseconds, patience);
	poll(&sockets, 1, milliseconds);
	MHD_run(server);
}

void server_stop(struct MHD_Daemon *server)
{
	if (server)
		MHD_stop_daemon(server);
}
