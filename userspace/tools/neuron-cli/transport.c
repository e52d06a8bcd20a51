// SPDX-License-Identifier: MIT
#include "tools/neuron-cli/transport.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/error.h"
#include "tools/shared/address.h"

#define NO_CODE (-1)
/* A call may take any time, but a daemon that runs answers a ping meanwhile. */
#define PING_SECONDS 3
#define PATIENCE_SECONDS 12

static void percent_decode(char *text, size_t size, const char *encoded)
{
	for (; *encoded && size > 1; size--) {
		char digits[3] = {};

		if (*encoded == '%' && encoded[1] && encoded[2]) {
			*text++ = (char)strtoul(memcpy(digits, encoded + 1, 2), NULL, 16);
			encoded += 3;
		} else {
			*text++ = *encoded++;
		}
	}
	*text = '\0';
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const u8 *name,
		     size_t name_size, const u8 *value, size_t value_size, u8 flags, void *context)
{
	struct transport *transport = context;

	if (!strcmp((const char *)name, "grpc-status"))
		transport->code = (int)strtol((const char *)value, NULL, 10);
	if (!strcmp((const char *)name, "grpc-message"))
		percent_decode(transport->complaint, sizeof(transport->complaint),
			       (const char *)value);
	return 0;
}

static int on_data(nghttp2_session *session, u8 flags, s32 stream, const u8 *data, size_t size,
		   void *context)
{
	struct transport *transport = context;

	return evbuffer_add(transport->responses, data, size) ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	struct transport *transport = context;

	if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.opaque_data_len)
		snprintf(transport->farewell, sizeof(transport->farewell), "%.*s",
			 (int)frame->goaway.opaque_data_len, frame->goaway.opaque_data);
	return 0;
}

static int on_stream_closed(nghttp2_session *session, s32 stream, u32 cause, void *context)
{
	((struct transport *)context)->closed = true;
	return 0;
}

static ssize_t send_bytes(nghttp2_session *session, const u8 *data, size_t size, int flags,
			  void *context)
{
	struct transport *transport = context;
	ssize_t sent = send(transport->fd, data, size, MSG_NOSIGNAL | MSG_DONTWAIT);

	if (sent >= 0)
		return sent;
	/* Even if the daemon has gone: what it said before is still to be read. */
	transport->blocked = true;
	return NGHTTP2_ERR_WOULDBLOCK;
}

static ssize_t provide(nghttp2_session *session, s32 stream, u8 *data, size_t room, u32 *flags,
		       nghttp2_data_source *source, void *context)
{
	struct transport *transport = context;
	int size = evbuffer_remove(transport->requests, data, room);

	if (!evbuffer_get_length(transport->requests))
		*flags |= NGHTTP2_DATA_FLAG_EOF;
	return size;
}

static int start_session(struct transport *transport)
{
	nghttp2_session_callbacks *callbacks;
	int err;

	if (nghttp2_session_callbacks_new(&callbacks))
		return vn_out_of_memory();
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
	nghttp2_session_callbacks_set_send_callback(callbacks, send_bytes);
	err = nghttp2_session_client_new(&transport->session, callbacks, transport);
	nghttp2_session_callbacks_del(callbacks);
	if (err || nghttp2_submit_settings(transport->session, NGHTTP2_FLAG_NONE, NULL, 0))
		return vn_out_of_memory();
	return 0;
}

static int unresponsive(const char *address)
{
	return vn_fail(
		-ETIMEDOUT,
		"the daemon at %s has not answered for %d s; if it is stopped, continue or restart it",
		address, PATIENCE_SECONDS);
}

static int cannot_connect(const char *address, int err)
{
	if (err == -EAGAIN || err == -EINPROGRESS)
		return unresponsive(address);
	return vn_fail(err, "cannot reach neuron-rtd at %s: %s; %s", address, strerror(-err),
		       err == -EACCES ?
			       "join the socket's group, as by 'sudo usermod -aG vneuron $USER'" :
			       "start it, or name another with -a or NEURON_RTD_ADDRESS");
}

int transport_open(struct transport *transport, const char *text)
{
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	struct address address;
	int err = address_parse(&address, text);

	*transport = (struct transport){
		.address = text, .fd = -1, .requests = evbuffer_new(), .responses = evbuffer_new()
	};
	if (err)
		return err;
	if (!transport->requests || !transport->responses)
		return vn_out_of_memory();
	transport->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (transport->fd < 0 ||
	    setsockopt(transport->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    TEMP_FAILURE_RETRY(connect(transport->fd, &address.any, address.size)))
		return cannot_connect(text, vn_errno());
	return start_session(transport);
}

int transport_add(struct transport *transport, const void *request)
{
	return wire_put(transport->requests, request) ? -EMSGSIZE : 0;
}

static bool receive(struct transport *transport)
{
	static u8 data[1 << 16];
	ssize_t size = recv(transport->fd, data, sizeof(data), MSG_DONTWAIT);

	if (size < 0)
		return errno == EAGAIN;
	return size && nghttp2_session_mem_recv(transport->session, data, size) >= 0;
}

/* Until the call or the connection ends. False if the daemon falls silent before. */
static bool converse(struct transport *transport)
{
	struct pollfd socket = { .fd = transport->fd };
	int silent_seconds = 0;

	while (silent_seconds < PATIENCE_SECONDS) {
		transport->blocked = false;
		if (transport->closed || !nghttp2_session_want_read(transport->session) ||
		    nghttp2_session_send(transport->session) || transport->closed)
			return true;
		socket.events = POLLIN | (transport->blocked ? POLLOUT : 0);
		if (poll(&socket, 1, PING_SECONDS * 1000)) {
			silent_seconds = 0;
			if (!receive(transport))
				return true;
		} else {
			silent_seconds += PING_SECONDS;
			nghttp2_submit_ping(transport->session, NGHTTP2_FLAG_NONE, NULL);
		}
	}
	return false;
}

static int await_response(struct transport *transport)
{
	if (!converse(transport))
		return unresponsive(transport->address);
	if (transport->code == NO_CODE && *transport->farewell)
		return vn_fail(-ECONNREFUSED, "the connection to %s was closed: %s",
			       transport->address, transport->farewell);
	if (transport->code == NO_CODE)
		return vn_fail(
			-ECONNRESET,
			"the daemon at %s gave no answer; see its log, and that it is a neuron-rtd",
			transport->address);
	if (transport->code)
		return vn_fail(-EIO, "the call failed with gRPC status %d: %s", transport->code,
			       transport->complaint);
	return 0;
}

static int submit(struct transport *transport, const char *path)
{
	const nghttp2_data_provider body = { .read_callback = provide };
	const nghttp2_nv headers[] = {
		wire_header(":method", "POST"),
		wire_header(":scheme", "http"),
		wire_header(":path", path),
		wire_header(":authority", "localhost"),
		wire_header("content-type", GRPC_CONTENT_TYPE),
		wire_header("te", "trailers"),
	};

	transport->closed = false;
	transport->code = NO_CODE;
	if (nghttp2_submit_request(transport->session, NULL, headers, ARRAY_SIZE(headers), &body,
				   NULL) < 0)
		return vn_out_of_memory();
	return 0;
}

int transport_call(struct transport *transport, const ProtobufCServiceDescriptor *service,
		   const char *method, ProtobufCMessage **response)
{
	const ProtobufCMethodDescriptor *types =
		protobuf_c_service_descriptor_get_method_by_name(service, method);
	char path[128];
	int err;

	*response = NULL;
	snprintf(path, sizeof(path), "/%s/%s", service->name, method);
	err = submit(transport, path);
	if (!err)
		err = await_response(transport);
	if (!err && wire_take(transport->responses, types->output, response))
		err = -EBADMSG;
	if (!err && !*response)
		err = vn_fail(-EBADMSG, "the daemon ended %s without a response", method);
	evbuffer_drain(transport->requests, evbuffer_get_length(transport->requests));
	evbuffer_drain(transport->responses, evbuffer_get_length(transport->responses));
	return err;
}

void transport_close(struct transport *transport)
{
	if (!transport->address)
		return;
	nghttp2_session_del(transport->session);
	if (transport->requests)
		evbuffer_free(transport->requests);
	if (transport->responses)
		evbuffer_free(transport->responses);
	if (transport->fd >= 0)
		close(transport->fd);
}
