/* SPDX-License-Identifier: MIT */
/* Memory for the parts of one response, which all goes at once. */
#ifndef VN_RPC_SCRATCH_H
#define VN_RPC_SCRATCH_H

#include "rpc/call.h"

/* All zeroes is an empty one. */
struct scratch {
	struct scratch_block *blocks;
	bool failed;
};

/* Zeroed, or NULL. */
void *scratch_alloc(struct scratch *scratch, size_t size);
/* An array of pointers to @count empty messages, or NULL. */
void *scratch_messages(struct scratch *scratch, const ProtobufCMessageDescriptor *type,
		       size_t count);
/* Before the response is sent: fails the call if any allocation has. */
void scratch_check(const struct scratch *scratch, struct call *call);
void scratch_free(struct scratch *scratch);

/* Sets a repeated field to @count empty messages, or to none. */
#define scratch_repeat(scratch, message, field, type, count)                       \
	((message)->field = scratch_messages(scratch, &type##__descriptor, count), \
	 (message)->n_##field = (message)->field ? (count) : 0)

#endif
