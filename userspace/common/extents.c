// SPDX-License-Identifier: MIT
#include "common/extents.h"

#include <stdlib.h>
#include <string.h>

static int reserve(struct vn_extents *extents, size_t count)
{
	struct vn_extent *grown;

	if (count <= extents->capacity)
		return 0;
	grown = reallocarray(extents->free, 2 * count, sizeof(*grown));
	if (!grown)
		return -ENOMEM;
	extents->free = grown;
	extents->capacity = 2 * count;
	return 0;
}

static void remove_extent(struct vn_extents *extents, size_t index)
{
	struct vn_extent *extent = &extents->free[index];

	memmove(extent, extent + 1, (--extents->count - index) * sizeof(*extent));
}

int vn_extents_init(struct vn_extents *extents, u64 size)
{
	*extents = (struct vn_extents){ .count = 1 };
	if (reserve(extents, 1))
		return -ENOMEM;
	extents->free[0] = (struct vn_extent){ 0, size };
	return 0;
}

void vn_extents_fini(struct vn_extents *extents)
{
	free(extents->free);
}

int vn_extents_take(struct vn_extents *extents, u64 size, u64 *start)
{
	struct vn_extent *best = NULL;

	/* N pieces in use leave at most N + 1 gaps, and giving one back briefly adds another. */
	if (reserve(extents, extents->taken + 3))
		return -ENOMEM;
	for (struct vn_extent *gap = extents->free; gap < extents->free + extents->count; gap++)
		if (gap->size >= size && (!best || gap->size < best->size))
			best = gap;
	if (!best)
		return -ENOSPC;

	*start = best->start;
	best->start += size;
	best->size -= size;
	if (!best->size)
		remove_extent(extents, best - extents->free);
	extents->taken++;
	return 0;
}

static void merge_with_next(struct vn_extents *extents, size_t index)
{
	struct vn_extent *gap = &extents->free[index];

	if (index + 1 == extents->count || gap->start + gap->size != gap[1].start)
		return;
	gap->size += gap[1].size;
	remove_extent(extents, index + 1);
}

void vn_extents_give(struct vn_extents *extents, u64 start, u64 size)
{
	struct vn_extent *gaps = extents->free;
	size_t index = 0;

	while (index < extents->count && gaps[index].start < start)
		index++;
	memmove(&gaps[index + 1], &gaps[index], (extents->count++ - index) * sizeof(*gaps));
	gaps[index] = (struct vn_extent){ start, size };
	merge_with_next(extents, index);
	if (index)
		merge_with_next(extents, index - 1);
	extents->taken--;
}
