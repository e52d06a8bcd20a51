// SPDX-License-Identifier: MIT
#include "rpc/channel.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/address.h"
#include "common/error.h"

#define NO_CODE (-1)
/* A call may take any time, but a server that runs answers a ping meanwhile. */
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
	struct channel *channel = context;

	if (!strcmp((const char *)name, "grpc-status"))
		channel->code = (int)strtol((const char *)value, NULL, 10);
	if (!strcmp((const char *)name, "grpc-message"))
		percent_decode(channel->complaint, sizeof(channel->complaint), (const char *)value);
	return 0;
}

static int on_data(nghttp2_session *session, u8 flags, s32 stream, const u8 *data, size_t size,
		   void *context)
{
	struct channel *channel = context;

	return evbuffer_add(channel->responses, data, size) ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	struct channel *channel = context;

	if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.opaque_data_len)
		snprintf(channel->farewell, sizeof(channel->farewell), "%.*s",
			 (int)frame->goaway.opaque_data_len, frame->goaway.opaque_data);
	return 0;
}

static int on_stream_closed(nghttp2_session *session, s32 stream, u32 cause, void *context)
{
	((struct channel *)context)->closed = true;
	return 0;
}

static ssize_t send_bytes(nghttp2_session *session, const u8 *data, size_t size, int flags,
			  void *context)
{
	struct channel *channel = context;
	ssize_t sent = send(channel->fd, data, size, MSG_NOSIGNAL | MSG_DONTWAIT);

	if (sent >= 0)
		return sent;
	/* Even if the server has gone: what it said before is still to be read. */
	channel->blocked = true;
	return NGHTTP2_ERR_WOULDBLOCK;
}

static ssize_t provide(nghttp2_session *session, s32 stream, u8 *data, size_t room, u32 *flags,
		       nghttp2_data_source *source, void *context)
{
	struct channel *channel = context;
	int size = evbuffer_remove(channel->requests, data, room);

	if (!evbuffer_get_length(channel->requests))
		*flags |= NGHTTP2_DATA_FLAG_EOF;
	return size;
}

static int start_session(struct channel *channel)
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
	err = nghttp2_session_client_new(&channel->session, callbacks, channel);
	nghttp2_session_callbacks_del(callbacks);
	if (err || nghttp2_submit_settings(channel->session, NGHTTP2_FLAG_NONE, NULL, 0))
		return vn_out_of_memory();
	return 0;
}

static int unresponsive(const struct channel *channel)
{
	return vn_fail(
		-ETIMEDOUT,
		"the %s at %s has not answered for %d s; if it is stopped, continue or restart it",
		channel->wording->noun, channel->address, PATIENCE_SECONDS);
}

static int cannot_connect(const struct channel *channel, int err)
{
	const struct channel_wording *wording = channel->wording;

	if (err == -EAGAIN || err == -EINPROGRESS)
		return unresponsive(channel);
	return vn_fail(err, "cannot reach %s at %s: %s; %s", wording->server, channel->address,
		       strerror(-err), err == -EACCES ? wording->if_denied : wording->if_absent);
}

int channel_open(struct channel *channel, const char *text, const struct channel_wording *wording)
{
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	struct address address;
	int err = address_parse(&address, text);

	*channel = (struct channel){
		.wording = wording,
		.address = text,
		.fd = -1,
		.requests = evbuffer_new(),
		.responses = evbuffer_new(),
	};
	if (err)
		return err;
	if (!channel->requests || !channel->responses)
		return vn_out_of_memory();
	channel->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (channel->fd < 0 ||
	    setsockopt(channel->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    TEMP_FAILURE_RETRY(connect(channel->fd, &address.any, address.size)))
		return cannot_connect(channel, vn_errno());
	return start_session(channel);
}

int channel_add(struct channel *channel, const void *request)
{
	return wire_put(channel->requests, request, channel->wording->if_too_large) ? -EMSGSIZE : 0;
}

static bool receive(struct channel *channel)
{
	u8 data[1 << 16];
	ssize_t size = recv(channel->fd, data, sizeof(data), MSG_DONTWAIT);

	if (size < 0)
		return errno == EAGAIN;
	return size && nghttp2_session_mem_recv(channel->session, data, size) >= 0;
}

/* Until the call or the connection ends. False if the server falls silent before, or is too slow. */
static bool converse(struct channel *channel)
{
	struct pollfd socket = { .fd = channel->fd };
	u64 due_ns = vn_clock_ns(CLOCK_MONOTONIC) + PATIENCE_SECONDS * NSEC_PER_SEC;
	int silent_seconds = 0;

	while (silent_seconds < PATIENCE_SECONDS &&
	       !(channel->calls_are_brief && vn_clock_ns(CLOCK_MONOTONIC) > due_ns)) {
		channel->blocked = false;
		if (channel->closed || !nghttp2_session_want_read(channel->session) ||
		    nghttp2_session_send(channel->session) || channel->closed)
			return true;
		socket.events = POLLIN | (channel->blocked ? POLLOUT : 0);
		if (poll(&socket, 1, PING_SECONDS * 1000)) {
			silent_seconds = 0;
			if (!receive(channel))
				return true;
		} else {
			silent_seconds += PING_SECONDS;
			nghttp2_submit_ping(channel->session, NGHTTP2_FLAG_NONE, NULL);
		}
	}
	return false;
}

static int await_response(struct channel *channel)
{
	if (!converse(channel))
		return unresponsive(channel);
	if (channel->code == NO_CODE && *channel->farewell)
		return vn_fail(-ECONNREFUSED, "the connection to %s was closed: %s",
			       channel->address, channel->farewell);
	if (channel->code == NO_CODE)
		return vn_fail(-ECONNRESET,
			       "the %s at %s gave no answer; see its log, and that it is a %s",
			       channel->wording->noun, channel->address, channel->wording->server);
	if (channel->code == GRPC_NOT_FOUND && *channel->complaint)
		return vn_fail(-ENOENT, "%s", channel->complaint);
	if (channel->code)
		return vn_fail(-EIO, "the call failed with gRPC status %d: %s", channel->code,
			       channel->complaint);
	return 0;
}

static int submit(struct channel *channel, const char *path)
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

	channel->closed = false;
	channel->code = NO_CODE;
	*channel->complaint = '\0';
	if (nghttp2_submit_request(channel->session, NULL, headers, ARRAY_SIZE(headers), &body,
				   NULL) < 0)
		return vn_out_of_memory();
	return 0;
}

int channel_call(struct channel *channel, const ProtobufCServiceDescriptor *service,
		 const char *method, ProtobufCMessage **response)
{
	const ProtobufCMethodDescriptor *types =
		protobuf_c_service_descriptor_get_method_by_name(service, method);
	int length = (int)strlen(method) - (strchr(method, '\0')[-1] == '_');
	char path[128];
	int err;

	*response = NULL;
	snprintf(path, sizeof(path), "/%s/%.*s", service->name, length, method);
	err = submit(channel, path);
	if (!err)
		err = await_response(channel);
	if (!err && wire_take(channel->responses, types->output, response, WIRE_MAX_MESSAGE,
			      channel->wording->if_too_large))
		err = -EBADMSG;
	if (!err && !*response)
		err = vn_fail(-EBADMSG, "the %s ended %s without a response",
			      channel->wording->noun, method);
	evbuffer_drain(channel->requests, evbuffer_get_length(channel->requests));
	evbuffer_drain(channel->responses, evbuffer_get_length(channel->responses));
	return err;
}

void channel_close(struct channel *channel)
{
	if (!channel->address)
		return;
	nghttp2_session_del(channel->session);
	if (channel->requests)
		evbuffer_free(channel->requests);
	if (channel->responses)
		evbuffer_free(channel->responses);
	if (channel->fd >= 0)
		close(channel->fd);
}
