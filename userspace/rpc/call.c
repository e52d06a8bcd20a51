// SPDX-License-Identifier: MIT
#include "rpc/call.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/error.h"
#include "rpc/server.h"

struct call *call_new(struct connection *connection, s32 stream)
{
	struct call *call = calloc(1, sizeof(*call));

	if (!call)
		return NULL;
	*call = (struct call){
		.connection = connection,
		.peer = &connection->peer,
		.stream = stream,
	};
	TAILQ_INSERT_TAIL(&connection->calls, call, link);
	if (budget_buffer_init(&call->in) && budget_buffer_init(&call->out))
		return call;
	call_free(call);
	return NULL;
}

void call_free(struct call *call)
{
	call->ended = true;
	if (call->method && call->method->closed)
		call->method->closed(call);
	TAILQ_REMOVE(&call->connection->calls, call, link);
	budget_buffer_release(&call->in);
	budget_buffer_release(&call->out);
	free(call->complaint);
	free(call);
}

static char *percent_encoded(const char *text)
{
	char *encoded = malloc(3 * strlen(text) + 1), *at = encoded;

	if (!encoded)
		return NULL;
	*at = '\0';
	for (const u8 *byte = (const u8 *)text; *byte; byte++)
		at += sprintf(at, *byte < ' ' || *byte > '~' || *byte == '%' ? "%%%02X" : "%c",
			      *byte);
	return encoded;
}

static int submit_status(struct call *call)
{
	nghttp2_nv trailers[2];
	char code[16];

	snprintf(code, sizeof(code), "%d", call->code);
	trailers[0] = wire_header("grpc-status", code);
	trailers[1] = wire_header("grpc-message", call->complaint ?: "");
	return nghttp2_submit_trailer(call->connection->session, call->stream, trailers,
				      call->complaint ? 2 : 1);
}

static ssize_t provide(nghttp2_session *session, s32 stream, u8 *data, size_t room, u32 *flags,
		       nghttp2_data_source *source, void *connection)
{
	struct call *call = source->ptr;
	int size = evbuffer_remove(call->out.bytes, data, room);

	if (call->ended && !evbuffer_get_length(call->out.bytes)) {
		*flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
		return submit_status(call) ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : size;
	}
	return size ?: NGHTTP2_ERR_DEFERRED;
}

static void respond(struct call *call)
{
	/* The encodings go out in any case: a stream's first compressed message may come later. */
	const nghttp2_nv headers[] = {
		/* Other clients would take gRPC's 200 for a success. */
		wire_header(":status", call->is_grpc ? "200" : "415"),
		wire_header("content-type", GRPC_CONTENT_TYPE),
		wire_header("grpc-accept-encoding", GRPC_NO_COMPRESSION),
	};
	const nghttp2_data_provider body = { .source.ptr = call, .read_callback = provide };
	nghttp2_session *session = call->connection->session;

	if (call->responding)
		nghttp2_session_resume_data(session, call->stream);
	else if (nghttp2_submit_response(session, call->stream, headers, ARRAY_SIZE(headers),
					 &body))
		call->connection->broken = true;
	call->responding = true;
	connection_flush_soon(call->connection);
}

void call_end(struct call *call, enum grpc_code code)
{
	if (call->ended)
		return;
	call->ended = true;
	call->code = code;
	call->complaint = code ? percent_encoded(vn_error()) : NULL;
	evbuffer_drain(call->in.bytes, evbuffer_get_length(call->in.bytes));
	respond(call);
}

void call_send(struct call *call, const void *response)
{
	size_t size = protobuf_c_message_get_packed_size(response);
	enum grpc_code code = GRPC_RESOURCE_EXHAUSTED;

	if (call->ended)
		return;
	/* One that is too large at any time is for wire_put() to refuse. */
	if (size > WIRE_MAX_MESSAGE || budget_admits(&call->out, size))
		code = wire_put(call->out.bytes, response, call->connection->server->if_too_large);
	if (code)
		call_end(call, code);
	else
		respond(call);
}

static enum grpc_code dispatch(struct call *call, const ProtobufCMessage *request)
{
	if (call->requested && !call->method->finished)
		return vn_fail(GRPC_INTERNAL, "%s takes one request", call->method->name);
	call->requested = true;
	if (call->method->request)
		call->method->request(call, request);
	return GRPC_OK;
}

static enum grpc_code take_request(struct call *call, ProtobufCMessage **request)
{
	const struct server *server = call->connection->server;
	enum grpc_code code = wire_take(call->in.bytes, call->types->input, request,
					server->largest_request ?: WIRE_MAX_MESSAGE,
					server->if_too_large);

	if (code == GRPC_UNIMPLEMENTED && !call->compresses)
		return vn_fail(GRPC_INTERNAL, "the message has its Compressed-Flag set, and "
					      "grpc-encoding names no compression; clear the flag");
	return code;
}

void call_receive(struct call *call, const u8 *data, size_t size)
{
	enum grpc_code code = GRPC_OK;

	if (call->ended)
		return;
	if (evbuffer_add(call->in.bytes, data, size))
		code = wire_out_of_memory();
	while (!code && !call->ended) {
		ProtobufCMessage *request;

		code = take_request(call, &request);
		if (!request)
			break;
		code = dispatch(call, request);
		wire_free(request);
	}
	if (!code && !budget_admits(&call->in, 0))
		code = GRPC_RESOURCE_EXHAUSTED;
	if (code)
		call_end(call, code);
}

void call_receive_end(struct call *call)
{
	if (call->ended)
		return;
	if (evbuffer_get_length(call->in.bytes) || (!call->requested && !call->method->finished))
		call_end(call, vn_fail(GRPC_INTERNAL, "the request was cut short"));
	else if (call->method->finished)
		call->method->finished(call);
}
