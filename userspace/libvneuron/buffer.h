/* SPDX-License-Identifier: MIT */
/* A buffer of the device, and our mapping of it. */
#ifndef VN_LIB_BUFFER_H
#define VN_LIB_BUFFER_H

#include "libvneuron/machine.h"

struct vn_buffer {
	struct vn_node *node;
	u32 handle; /* 0 if there is no buffer */
	struct vn_mapping mapping;
	bool pinned; /* the mapping is our own hugepages */
};

/* @purpose completes "cannot allocate 1 MiB for". A size of 0 gives no buffer. */
int vn_buffer_alloc(struct vn_buffer *buffer, const struct vn_core *core, enum vneuron_use use,
		    u64 size, bool mapped, const char *purpose);
/* @size is a multiple of VNEURON_HUGEPAGE_SIZE. Leaves no message. */
int vn_buffer_alloc_huge(struct vn_buffer *buffer, const struct vn_core *core, size_t size);
void vn_buffer_unmap(struct vn_buffer *buffer);
void vn_buffer_free(struct vn_buffer *buffer);

#endif
