// SPDX-License-Identifier: MIT
#include "rpc/wire.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/text.h"

/* Beyond its bytes, a message may take this much once it is unpacked. */
#define UNPACKING_SLACK (4U << 20)

struct __attribute__((packed)) prefix {
	u8 compressed;
	__be32 size;
};

static enum grpc_code too_large(size_t size, size_t limit, const char *advice)
{
	return vn_fail(GRPC_RESOURCE_EXHAUSTED, "a message of %s is past the limit of %s; %s",
		       vn_size_text(size).s, vn_size_text(limit).s, advice);
}

enum grpc_code wire_put(struct evbuffer *stream, const ProtobufCMessage *message,
			const char *if_too_large)
{
	size_t size = protobuf_c_message_get_packed_size(message);
	struct prefix prefix = { .size = htonl(size) };
	struct evbuffer_iovec space;

	if (size > WIRE_MAX_MESSAGE)
		return too_large(size, WIRE_MAX_MESSAGE, if_too_large);
	if (evbuffer_reserve_space(stream, (ssize_t)(sizeof(prefix) + size), &space, 1) != 1)
		return wire_out_of_memory();
	memcpy(space.iov_base, &prefix, sizeof(prefix));
	space.iov_len = sizeof(prefix) +
			protobuf_c_message_pack(message, (u8 *)space.iov_base + sizeof(prefix));
	evbuffer_commit_space(stream, &space, 1);
	return GRPC_OK;
}

/* Two bytes on the wire can stand for a whole structure, and so could fill the host's memory. */
static void *allocate_within(void *context, size_t size)
{
	size_t *allowance = context;

	if (size > *allowance)
		return NULL;
	*allowance -= size;
	return malloc(size);
}

static void release(void *context, void *pointer)
{
	free(pointer);
}

enum grpc_code wire_take(struct evbuffer *stream, const ProtobufCMessageDescriptor *type,
			 ProtobufCMessage **message, size_t limit, const char *if_too_large)
{
	size_t size, allowance;
	ProtobufCAllocator allocator = { allocate_within, release, &allowance };
	struct prefix prefix;
	const u8 *bytes;

	*message = NULL;
	if (evbuffer_copyout(stream, &prefix, sizeof(prefix)) != sizeof(prefix))
		return GRPC_OK;
	size = ntohl(prefix.size);
	if (prefix.compressed)
		return vn_fail(GRPC_UNIMPLEMENTED,
			       "the message is compressed, and the only encoding here is "
			       "'" GRPC_NO_COMPRESSION "'; turn compression off");
	if (size > limit)
		return too_large(size, limit, if_too_large);
	if (evbuffer_get_length(stream) < sizeof(prefix) + size)
		return GRPC_OK;

	allowance = size + UNPACKING_SLACK;
	bytes = evbuffer_pullup(stream, (ssize_t)(sizeof(prefix) + size));
	if (bytes)
		*message = protobuf_c_message_unpack(type, &allocator, size,
						     bytes + sizeof(prefix));
	evbuffer_drain(stream, sizeof(prefix) + size);
	if (!*message)
		return vn_fail(GRPC_INTERNAL, "the message is no %s, or has too many fields",
			       type->name);
	return GRPC_OK;
}

void wire_free(void *message)
{
	if (message)
		protobuf_c_message_free_unpacked(message, NULL);
}

void *wire_field(ProtobufCMessage *message, const char *name)
{
	const ProtobufCFieldDescriptor *field =
		protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);

	return field ? (char *)message + field->offset : NULL;
}
