/* SPDX-License-Identifier: MIT */
/* gRPC's framing of messages within an HTTP/2 stream, for both ends. */
#ifndef VN_RPC_WIRE_H
#define VN_RPC_WIRE_H

#include <event2/buffer.h>
#include <nghttp2/nghttp2.h>
#include <protobuf-c/protobuf-c.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

#define GRPC_CONTENT_TYPE "application/grpc"
#define GRPC_NO_COMPRESSION "identity"
#define WIRE_MAX_MESSAGE (256U << 20)

enum grpc_code {
	GRPC_OK = 0,
	GRPC_INVALID_ARGUMENT = 3,
	GRPC_NOT_FOUND = 5,
	GRPC_RESOURCE_EXHAUSTED = 8,
	GRPC_FAILED_PRECONDITION = 9,
	GRPC_UNIMPLEMENTED = 12,
	GRPC_INTERNAL = 13,
	GRPC_UNAVAILABLE = 14,
};

#define wire_out_of_memory() vn_fail(GRPC_RESOURCE_EXHAUSTED, "out of host memory")

/* These two give GRPC_OK, or another code and a message, which may end in @if_too_large. */
enum grpc_code wire_put(struct evbuffer *stream, const ProtobufCMessage *message,
			const char *if_too_large);
/* *message is NULL while the next is incomplete, and else goes to wire_free(). */
enum grpc_code wire_take(struct evbuffer *stream, const ProtobufCMessageDescriptor *type,
			 ProtobufCMessage **message, size_t limit, const char *if_too_large);
void wire_free(void *message);

/* NULL for a type that has no such field. A response's status is not always at the same number. */
void *wire_field(ProtobufCMessage *message, const char *name);

static inline nghttp2_nv wire_header(const char *name, const char *value)
{
	return (nghttp2_nv){ (u8 *)name, (u8 *)value, strlen(name), strlen(value) };
}

#endif
