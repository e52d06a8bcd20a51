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
	u32 last_row;		     /* of such runs, one after the other */
	u32 left;		     /* points of the tile after those */
};

/* Plans tiles over the first @axes dimensions, where a point stands for @weight elements. */
void vn_walk_plan(struct vn_step *step, u32 axes, u64 weight);
/* Likewise, for results that each fold the last axis. A tile should take @abreast at once. */
void vn_walk_plan_folds(struct vn_step *step, u32 abreast);
void vn_walk_start(struct vn_walk *walk, const struct vn_step *step, u32 axes, u64 tile);
/* Moves to the next run, of at most @longest points. Returns false at the tile's end. */
bool vn_walk_next(struct vn_walk *walk, u32 longest);
/* Likewise, for a chunk. If that is a whole row, it takes further ones, up to @most points in all. */
bool vn_walk_next_rows(struct vn_walk *walk, u32 most);

/* The element of @operand at the start of the run. */
#define vn_walk_element(walk, worker, operand) \
	vn_element_at(worker, operand, (walk)->index, (walk)->axes)
/* The strides of @operand along a run, and from one row to the next. */
#define vn_walk_stride(walk, operand) ((walk)->axes ? (long)(operand)->stride[(walk)->axes - 1] : 0)
#define vn_walk_pitch(walk, operand) \
	((walk)->last_row ? (long)(operand)->stride[(walk)->axes - 2] : 0)

#endif
