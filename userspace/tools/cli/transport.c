// SPDX-License-Identifier: MIT
#include "tools/cli/transport.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/error.h"
#include "program/address.h"

#define NO_CODE (-1)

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

static int on_stream_closed(nghttp2_session *session, s32 stream, u32 cause, void *context)
{
	((struct transport *)context)->closed = true;
	return 0;
}

static ssize_t send_bytes(nghttp2_session *session, const u8 *data, size_t size, int flags,
			  void *context)
{
	ssize_t sent = send(((struct transport *)context)->fd, data, size, MSG_NOSIGNAL);

	return sent < 0 ? NGHTTP2_ERR_CALLBACK_FAILURE : sent;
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
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
	nghttp2_session_callbacks_set_send_callback(callbacks, send_bytes);
	err = nghttp2_session_client_new(&transport->session, callbacks, transport);
	nghttp2_session_callbacks_del(callbacks);
	if (err || nghttp2_submit_settings(transport->session, NGHTTP2_FLAG_NONE, NULL, 0))
		return vn_out_of_memory();
	return 0;
}

static int cannot_connect(const char *address, int err)
{
	return vn_fail(err, "cannot reach neuron-rtd at %s: %s; %s", address, strerror(-err),
		       err == -EACCES ?
			       "join the socket's group, as by 'sudo usermod -aG vneuron $USER'" :
			       "start it, or name another with -a or NEURON_RTD_ADDRESS");
}

int transport_open(struct transport *transport, const char *text)
{
	struct address address;
	int err = address_parse(&address, text);

	*transport = (struct transport){ text, -1, NULL, evbuffer_new(), evbuffer_new() };
	if (err)
		return err;
	if (!transport->requests || !transport->responses)
		return vn_out_of_memory();
	transport->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (transport->fd < 0 || connect(transport->fd, &address.any, address.size))
		return cannot_connect(text, vn_errno());
	return start_session(transport);
}

int transport_add(struct transport *transport, const void *request)
{
	return wire_put(transport->requests, request) ? -EMSGSIZE : 0;
}

static int await_response(struct transport *transport)
{
	static u8 data[1 << 16];

	while (!transport->closed && nghttp2_session_want_read(transport->session) &&
	       !nghttp2_session_send(transport->session) && !transport->closed) {
		ssize_t size = read(transport->fd, data, sizeof(data));

		if (size <= 0 || nghttp2_session_mem_recv(transport->session, data, size) < 0)
			break;
	}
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
	err = submit(transport, path) ?: await_response(transport);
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
