/* SPDX-License-Identifier: MIT */
/* Hands out pieces of a range of offsets, best fit first. It never touches what they stand for. */
#ifndef VN_EXTENTS_H
#define VN_EXTENTS_H

#include "common/util.h"

struct vn_extent {
	u64 start;
	u64 size;
};

struct vn_extents {
	struct vn_extent *free; /* in order, and never adjoining */
	size_t count;
	size_t capacity;
	size_t taken;
};

int vn_extents_init(struct vn_extents *extents, u64 size);
void vn_extents_fini(struct vn_extents *extents);
/* Returns -ENOSPC if nothing fits. @size is not 0. */
int vn_extents_take(struct vn_extents *extents, u64 size, u64 *start);
/* Cannot fail: taking made room for this. */
void vn_extents_give(struct vn_extents *extents, u64 start, u64 size);

#endif
