/* SPDX-License-Identifier: MIT */
/* A gRPC client that makes one call at a time, and waits for it. */
#ifndef VN_RPC_CHANNEL_H
#define VN_RPC_CHANNEL_H

#include "rpc/wire.h"

/* What messages call the server, and what they advise the user to do. */
struct channel_wording {
	const char *server;
	const char *noun; /* for after "the" */
	const char *if_absent;
	const char *if_denied;
	const char *if_too_large;
};

struct channel {
	const struct channel_wording *wording;
	const char *address;
	int fd;
	nghttp2_session *session;
	bool calls_are_brief; /* the caller may set it: answering pings is then not enough */
	bool blocked;	      /* on a full socket */
	char farewell[256];   /* why the server has ended the connection, if it said */

	/* Of the call under way. */
	struct evbuffer *requests;
	struct evbuffer *responses;
	bool closed;
	int code;
	char complaint[1024];
};

int channel_open(struct channel *channel, const char *address,
		 const struct channel_wording *wording);
/* Queues one request of the next call. */
int channel_add(struct channel *channel, const void *request);
/* The response goes to wire_free(). An underscore at the end of @method is not sent. */
int channel_call(struct channel *channel, const ProtobufCServiceDescriptor *service,
		 const char *method, ProtobufCMessage **response);
/* Also after a failure to open. */
void channel_close(struct channel *channel);

#endif
