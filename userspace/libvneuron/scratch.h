/* SPDX-License-Identifier: MIT */
/*
 * Room for activations. A core's jobs never overlap, so those of its models that have the same
 * weights can have the same room. Fresh memory costs more than the inference that fills it.
 */
#ifndef VN_LIB_SCRATCH_H
#define VN_LIB_SCRATCH_H

#include "libvneuron/buffer.h"

/* The core's lock guards @users and @next. */
struct vn_scratch {
	struct vn_buffer buffer;
	u64 size;
	const void *family;
	u32 users;
	struct vn_scratch *next;
};

/* Only those of one @family share, and never a room of over twice the @size that they need. */
int vn_scratch_get(struct vn_core *core, const void *family, u64 size, bool mapped,
		   struct vn_scratch **scratch);
void vn_scratch_put(struct vn_core *core, struct vn_scratch *scratch);

#endif
