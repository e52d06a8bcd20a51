// SPDX-License-Identifier: MIT
#include "rpc/connection.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.h"
#include "rpc/server.h"

#define IO_SIZE (256 << 10)
/* What arrives is taken at once and counted against the budget, so a small window would only slow it. */
#define WINDOW_SIZE (16 << 20)
#define SHUTTING_DOWN "the daemon is shutting down"

static struct call *call_of(nghttp2_session *session, s32 stream)
{
	return nghttp2_session_get_stream_user_data(session, stream);
}

static bool opens_call(const nghttp2_frame *frame)
{
	return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
	struct call *call;

	if (!opens_call(frame))
		return 0;
	call = call_new(connection, frame->hd.stream_id);
	if (!call)
		return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
	return nghttp2_session_set_stream_user_data(session, call->stream, call);
}

static void find_method(struct call *call, const char *path)
{
	call->method = server_find_method(call->connection->server, path);
	if (call->method)
		call->types = protobuf_c_service_descriptor_get_method_by_name(
			call->method->service, call->method->name);
}

static void note_header(struct call *call, const char *name, const char *value)
{
	if (!strcmp(name, ":path"))
		find_method(call, value);
	else if (!strcmp(name, "content-type"))
		call->is_grpc = !strncasecmp(value, GRPC_CONTENT_TYPE, strlen(GRPC_CONTENT_TYPE));
	else if (!strcmp(name, "grpc-encoding"))
		call->compresses = strcasecmp(value, GRPC_NO_COMPRESSION) != 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const u8 *name,
		     size_t name_size, const u8 *value, size_t value_size, u8 flags, void *unused)
{
	struct call *call = call_of(session, frame->hd.stream_id);

	if (call && opens_call(frame))
		note_header(call, (const char *)name, (const char *)value);
	return 0;
}

static void open_call(struct call *call)
{
	struct server *server = call->connection->server;

	call->open = true;
	if (!call->is_grpc)
		call_end(call,
			 vn_fail(GRPC_INTERNAL, "%s speaks only gRPC; send the content type %s",
				 server->name, GRPC_CONTENT_TYPE));
	else if (!call->connection->seated)
		call_end(call, server_refuse(server));
	else if (!call->method)
		call_end(call, vn_fail(GRPC_UNIMPLEMENTED, "%s has no such method", server->name));
	else if (server->draining && !call->method->while_draining)
		call_end(call, vn_fail(GRPC_UNAVAILABLE, SHUTTING_DOWN));
	else if (call->method->opened)
		call->method->opened(call);
}

static bool ends_stream(const nghttp2_frame *frame)
{
	return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
	       (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
}

static bool answers_settings(const nghttp2_frame *frame)
{
	return frame->hd.type == NGHTTP2_SETTINGS && (frame->hd.flags & NGHTTP2_FLAG_ACK);
}

static void seek_seat(struct connection *connection)
{
	struct server *server = connection->server;

	if (connection->seated || server->seated_count == server->seats)
		return;
	connection->seated = true;
	server->seated_count++;
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	struct call *call = call_of(session, frame->hd.stream_id);
	struct connection *connection = context;

	if (answers_settings(frame) || opens_call(frame))
		seek_seat(connection);
	if (call && opens_call(frame))
		open_call(call);
	if (call && call->open && ends_stream(frame))
		call_receive_end(call);
	return 0;
}

static int on_data(nghttp2_session *session, u8 flags, s32 stream, const u8 *data, size_t size,
		   void *unused)
{
	struct call *call = call_of(session, stream);

	if (call && call->open)
		call_receive(call, data, size);
	return 0;
}

/* A client that is still sending when its call ends is told to stop. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *unused)
{
	s32 stream = frame->hd.stream_id;

	if (ends_stream(frame) && !nghttp2_session_get_stream_remote_close(session, stream))
		nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, stream, NGHTTP2_NO_ERROR);
	return 0;
}

static int on_stream_closed(nghttp2_session *session, s32 stream, u32 cause, void *unused)
{
	struct call *call = call_of(session, stream);

	if (!call)
		return 0;
	nghttp2_session_set_stream_user_data(session, stream, NULL);
	call_free(call);
	return 0;
}

static int start_session(struct connection *connection)
{
	static const nghttp2_settings_entry settings[] = {
		{ NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS },
		{ NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_SIZE },
		{ NGHTTP2_SETTINGS_MAX_FRAME_SIZE, IO_SIZE },
	};
	nghttp2_session_callbacks *callbacks = NULL;
	nghttp2_option *options = NULL;
	int err = nghttp2_session_callbacks_new(&callbacks);

	if (!err)
		err = nghttp2_option_new(&options);
	if (!err) {
		nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks,
									on_begin_headers);
		nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
		nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
		nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
		nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
		nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
		nghttp2_option_set_no_closed_streams(options, true);
		err = nghttp2_session_server_new2(&connection->session, callbacks, connection,
						  options);
	}
	nghttp2_session_callbacks_del(callbacks);
	nghttp2_option_del(options);
	if (!err)
		err = nghttp2_submit_settings(connection->session, NGHTTP2_FLAG_NONE, settings,
					      ARRAY_SIZE(settings));
	if (err)
		return err;
	return nghttp2_session_set_local_window_size(connection->session, NGHTTP2_FLAG_NONE, 0,
						     WINDOW_SIZE);
}

/* Gathers frames, so that a response is one write. */
static void gather(struct connection *connection)
{
	while (!connection->broken && evbuffer_get_length(connection->out) < IO_SIZE) {
		const u8 *frame;
		ssize_t size = nghttp2_session_mem_send(connection->session, &frame);

		if (!size)
			return;
		connection->broken = size < 0 || evbuffer_add(connection->out, frame, size);
	}
}

/* A client that does not read is not read from, so it cannot pile up answers. */
static void set_blocked(struct connection *connection, bool blocked)
{
	if (connection->blocked == blocked)
		return;
	connection->blocked = blocked;
	/* Both: libevent would not add one that connection_flush_soon() has left active. */
	event_del(connection->readable);
	event_del(connection->writable);
	if (event_add(blocked ? connection->writable : connection->readable, NULL))
		connection->broken = true;
}

static void flush(int fd, short what, void *context)
{
	struct connection *connection = context;
	struct evbuffer *out = connection->out;

	for (gather(connection); evbuffer_get_length(out) && !connection->broken;
	     gather(connection)) {
		if (evbuffer_write(out, connection->fd) < 0) {
			connection->broken = errno != EAGAIN;
			break;
		}
	}
	set_blocked(connection, evbuffer_get_length(out));
	if (connection->broken ||
	    (!connection->blocked && !nghttp2_session_want_read(connection->session)))
		connection_close(connection);
}

static void receive(int fd, short what, void *context)
{
	static u8 data[IO_SIZE];
	struct connection *connection = context;
	ssize_t size = read(fd, data, sizeof(data));

	if (size < 0 && errno == EAGAIN)
		return;
	if (size <= 0 || nghttp2_session_mem_recv(connection->session, data, size) < 0)
		connection->broken = true;
	flush(fd, 0, connection);
}

void connection_flush_soon(struct connection *connection)
{
	event_active(connection->writable, EV_WRITE, 0);
}

void connection_open(struct server *server, int fd)
{
	struct connection *connection = calloc(1, sizeof(*connection));

	if (!connection) {
		close(fd);
		return;
	}
	*connection = (struct connection){
		.server = server,
		.fd = fd,
		.readable = event_new(server->events, fd, EV_READ | EV_PERSIST, receive,
				      connection),
		.writable = event_new(server->events, fd, EV_WRITE | EV_PERSIST, flush, connection),
		.out = evbuffer_new(),
	};
	TAILQ_INIT(&connection->calls);
	TAILQ_INSERT_TAIL(&server->connections, connection, link);
	server->connection_count++;
	connection->broken = !connection->readable || !connection->writable || !connection->out ||
			     peer_identify(&connection->peer, fd) || start_session(connection) ||
			     event_add(connection->readable, NULL);
	if (connection->broken)
		connection_close(connection);
	else
		connection_flush_soon(connection);
}

void connection_dismiss(struct connection *connection)
{
	struct call *call;

	TAILQ_FOREACH(call, &connection->calls, link)
		call_end(call, vn_fail(GRPC_UNAVAILABLE, SHUTTING_DOWN));
	nghttp2_submit_goaway(connection->session, NGHTTP2_FLAG_NONE,
			      nghttp2_session_get_last_proc_stream_id(connection->session),
			      NGHTTP2_NO_ERROR, NULL, 0);
	connection_flush_soon(connection);
}

void connection_turn_away(struct connection *connection, const char *reason)
{
	nghttp2_submit_goaway(connection->session, NGHTTP2_FLAG_NONE, 0, NGHTTP2_ENHANCE_YOUR_CALM,
			      (const u8 *)reason, strlen(reason));
	gather(connection);
	evbuffer_write(connection->out, connection->fd);
	connection_close(connection);
}

void connection_close(struct connection *connection)
{
	struct server *server = connection->server;

	for_each_safely(call, &connection->calls)
		call_free(call);
	if (server->departed)
		server->departed(&connection->peer);
	nghttp2_session_del(connection->session);
	if (connection->readable)
		event_free(connection->readable);
	if (connection->writable)
		event_free(connection->writable);
	if (connection->out)
		evbuffer_free(connection->out);
	close(connection->fd);
	peer_forget(&connection->peer);
	TAILQ_REMOVE(&server->connections, connection, link);
	server->connection_count--;
	server->seated_count -= connection->seated;
	free(connection);
}
