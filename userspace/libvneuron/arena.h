/* SPDX-License-Identifier: MIT */
/* A core's host memory. Tensors are carved from chunks, since most are far below a hugepage. */
#ifndef VN_ARENA_H
#define VN_ARENA_H

#include "common/extents.h"
#include "libvneuron/buffer.h"

struct vn_chunk {
	struct vn_chunk *next;
	struct vn_buffer buffer;
	struct vn_extents extents;
	bool reserved; /* it stays while idle */
};

struct vn_piece {
	struct vn_chunk *chunk;
	u64 offset;
	u64 size;
};

/* The piece may hold what an earlier one left there. These five take the core's lock. */
int vn_arena_take(struct vn_core *core, u64 size, struct vn_piece *piece);
void vn_arena_give(struct vn_core *core, const struct vn_piece *piece);
/* Models with so many bytes of inputs and outputs have come, or gone. */
void vn_arena_expect(struct vn_core *core, s64 port_bytes);
/* Adds a reserved chunk of hugepages, and leaves no message. The second lets go of all such. */
int vn_arena_reserve(struct vn_core *core, u64 size);
void vn_arena_unreserve(struct vn_core *core);
/* As vn_buffer_alloc(), but if the host is short, every core's idle chunks make way. */
int vn_arena_yield_to(struct vn_buffer *buffer, struct vn_core *core, enum vneuron_use use,
		      u64 size, bool mapped, const char *purpose);
/* Frees the chunks, once every piece is back. */
void vn_arena_drain(struct vn_core *core);

#endif
