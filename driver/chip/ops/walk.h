/* SPDX-License-Identifier: MIT */
/*
 * Walking the points of an instruction's leading dimensions in row-major order.
 * A tile is a stretch of points, visited in runs along the last walked axis.
 */
#ifndef VN_WALK_H
#define VN_WALK_H

#include "chip/ops/op.h"

/* The most elements that one call of a kernel takes. */
#define VN_CHUNK 1024U
/* Some microseconds of work: enough to outweigh handing the tile to a thread. */
#define VN_TILE_ELEMENTS 8192U

struct vn_walk {
	const u32 *dim;
	u32 axes;		     /* may be 0: then there is one point */
	u32 index[VNEURON_MAX_RANK]; /* of the run's first point */
	u32 run;		     /* points in the run */
	u32 left;		     /* points of the tile after the run */
};

/* Plans tiles over the first @axes dimensions, where a point stands for @weight elements. */
void vn_walk_plan(struct vn_step *step, u32 axes, u64 weight);
/* Likewise, for results that each fold the last axis. A tile should take @abreast at once. */
void vn_walk_plan_folds(struct vn_step *step, u32 abreast);
void vn_walk_start(struct vn_walk *walk, const struct vn_step *step, u32 axes, u64 tile);
/* Moves to the next run, of at most @longest points. Returns false at the tile's end. */
bool vn_walk_next(struct vn_walk *walk, u32 longest);

/* The element of @operand at the start of the run. */
static inline void *vn_walk_element(const struct vn_walk *walk, const struct vn_worker *worker,
				    const struct vneuron_operand *operand)
{
	long elements = 0;

	for (u32 axis = 0; axis < walk->axes; axis++)
		elements += (long)walk->index[axis] * operand->stride[axis];
	return vn_element(worker, operand, elements);
}

/* The stride of @operand along a run. */
static inline long vn_walk_stride(const struct vn_walk *walk, const struct vneuron_operand *operand)
{
	return walk->axes ? operand->stride[walk->axes - 1] : 0;
}

#endif
