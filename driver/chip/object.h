/* SPDX-License-Identifier: MIT */
/* What a handle names: memory that is counted against a core. */
#ifndef VN_OBJECT_H
#define VN_OBJECT_H

#include "chip/client.h"

enum vn_kind {
	VN_BUFFER = 1 << 0,
	VN_PINNED_BUFFER = 1 << 1,
	VN_PROGRAM = 1 << 2,
	VN_QUEUE = 1 << 3,
};
#define VN_ANY_BUFFER (VN_BUFFER | VN_PINNED_BUFFER)
#define VN_ANY_OBJECT (VN_ANY_BUFFER | VN_PROGRAM | VN_QUEUE)

/* A buffer is just this. Programs and queues start with it. */
struct vn_object {
	refcount_t refs; /* the handle, mappings, executions and commands under way */
	enum vn_kind kind;
	struct vn_client *client;
	u32 core;
	enum vneuron_use use;
	u64 size;
	u64 backing; /* of the machine's limit */
	struct vn_memory memory;
};

struct vn_object_request {
	enum vn_kind kind;
	size_t struct_size;
	u32 core;
	enum vneuron_use use;
	u64 size;
	u64 pin_address;
};

/* Counts and allocates, or pins, the memory. The result has one reference. */
int vn_object_create(struct vn_client *client, const struct vn_object_request *request,
		     struct vn_object **result);
void vn_object_put(struct vn_object *object);

static inline void vn_object_get(struct vn_object *object)
{
	refcount_inc(&object->refs);
}

#endif
