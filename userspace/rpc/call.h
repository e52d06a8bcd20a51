/* SPDX-License-Identifier: MIT */
/*
 * One gRPC call, as a method sees it. Nothing here writes to the socket or frees a
 * call, so these may be used from within any handler, on any call.
 */
#ifndef VN_RPC_CALL_H
#define VN_RPC_CALL_H

#include "common/list.h"
#include "rpc/budget.h"
#include "rpc/peer.h"

struct call;

/**
 * struct method - how to serve one. All but @service and @name are optional.
 * @service: that it is part of
 * @name: within that
 * @opened: before the first request
 * @request: for each, which lasts only until this returns
 * @finished: the client has sent its last. Without this, the method takes exactly one.
 * @closed: the call is over, for whatever cause, and is about to be freed
 * @while_draining: it is still served once the server takes no more work
 */
struct method {
	const ProtobufCServiceDescriptor *service;
	const char *name;
	void (*opened)(struct call *call);
	void (*request)(struct call *call, const void *request);
	void (*finished)(struct call *call);
	void (*closed)(struct call *call);
	bool while_draining;
};

struct call {
	TAILQ_ENTRY(call) link;
	struct connection *connection;
	struct peer *peer;
	s32 stream;
	const struct method *method;
	const ProtobufCMethodDescriptor *types;
	void *state; /* the method's */

	struct budget_buffer in;
	struct budget_buffer out;
	bool is_grpc;	 /* by its content type */
	bool compresses; /* it has named an encoding, which each message may use or not */
	bool open;	 /* its headers have come, and were valid */
	bool requested;	 /* at least once */
	bool responding; /* the headers are queued */
	bool ended;	 /* by us: what the client sends from now on is dropped */
	enum grpc_code code;
	char *complaint;
};

/* These do nothing to a call that has ended. */
void call_send(struct call *call, const void *response);
/* Any code but GRPC_OK takes vn_error() along. */
void call_end(struct call *call, enum grpc_code code);

/* The rest is for the connection. */
struct call *call_new(struct connection *connection, s32 stream);
void call_receive(struct call *call, const u8 *data, size_t size);
void call_receive_end(struct call *call);
void call_free(struct call *call);

#endif
