// SPDX-License-Identifier: MIT
#include "rpc/scratch.h"

#include <stdlib.h>

struct scratch_block {
	struct scratch_block *next;
	max_align_t data[];
};

void *scratch_alloc(struct scratch *scratch, size_t size)
{
	struct scratch_block *block = calloc(1, sizeof(*block) + size);

	scratch->failed |= !block;
	if (!block)
		return NULL;
	block->next = scratch->blocks;
	scratch->blocks = block;
	return block->data;
}

void *scratch_messages(struct scratch *scratch, const ProtobufCMessageDescriptor *type,
		       size_t count)
{
	void **pointers = scratch_alloc(scratch, count * (sizeof(void *) + type->sizeof_message));

	for (size_t i = 0; pointers && i < count; i++) {
		pointers[i] = (char *)(pointers + count) + i * type->sizeof_message;
		protobuf_c_message_init(type, pointers[i]);
	}
	return pointers;
}

void scratch_check(const struct scratch *scratch, struct call *call)
{
	if (scratch->failed)
		call_end(call, wire_out_of_memory());
}

void scratch_free(struct scratch *scratch)
{
	while (scratch->blocks) {
		struct scratch_block *next = scratch->blocks->next;

		free(scratch->blocks);
		scratch->blocks = next;
	}
}
