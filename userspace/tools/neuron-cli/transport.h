/* SPDX-License-Identifier: MIT */
/* A gRPC client that makes one call at a time, and waits for it. */
#ifndef VN_TOOL_CLI_TRANSPORT_H
#define VN_TOOL_CLI_TRANSPORT_H

#include "protocol/wire.h"

struct transport {
	const char *address;
	int fd;
	nghttp2_session *session;
	bool blocked;	    /* on a full socket */
	char farewell[256]; /* why the daemon has ended the connection, if it said */

	/* Of the call under way. */
	struct evbuffer *requests;
	struct evbuffer *responses;
	bool closed;
	int code;
	char complaint[1024];
};

int transport_open(struct transport *transport, const char *address);
/* Queues one request of the next call. */
int transport_add(struct transport *transport, const void *request);
/* The response goes to wire_free(). */
int transport_call(struct transport *transport, const ProtobufCServiceDescriptor *service,
		   const char *method, ProtobufCMessage **response);
/* Also after a failure to open. */
void transport_close(struct transport *transport);

#endif
