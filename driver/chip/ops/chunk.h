/* SPDX-License-Identifier: MIT */
/*
 * Arithmetic on up to VN_CHUNK elements of any type and stride. Kernels take
 * packed float32 or int64, so anything else is staged in the worker's scratch.
 */
#ifndef VN_CHUNK_H
#define VN_CHUNK_H

#include "chip/ops/walk.h"

/* A stretch of an operand. */
struct vn_span {
	void *start;
	long stride;
	u32 count;
	u32 dtype;
	u32 last_row;
	long pitch;
};

static inline void *vn_staging(const struct vn_worker *worker, u32 index)
{
	return (s64 *)worker->scratch + (size_t)index * VN_CHUNK;
}

/* Whether a kernel can work on the span where it lies. */
static inline bool vn_span_is_native(const struct vn_span *span, bool floats)
{
	return (span->stride == 1 || span->count == 1) &&
	       span->dtype == (floats ? VNEURON_DTYPE_FLOAT32 : VNEURON_DTYPE_INT64);
}

/* The current runs of @operand. */
static inline struct vn_span vn_span_of_run(const struct vn_walk *walk,
					    const struct vn_worker *worker,
					    const struct vneuron_operand *operand)
{
	return (struct vn_span){ vn_walk_element(walk, worker, operand),
				 vn_walk_stride(walk, operand),
				 walk->run,
				 operand->dtype,
				 walk->last_row,
				 vn_walk_pitch(walk, operand) };
}

static inline void *vn_span_row(const struct vn_span *span, long row)
{
	return (u8 *)span->start + row * span->pitch * (long)vneuron_dtype_size(span->dtype);
}

static inline long vn_span_ns(const struct vn_span *span)
{
	return (span->last_row + 1) * vn_access_ns(span->stride, span->count);
}

/* Between the rows that vn_chunk_read() gives. */
static inline long vn_chunk_pitch(const struct vn_span *span, bool floats)
{
	return vn_span_is_native(span, floats) || !span->pitch ? span->pitch : span->count;
}

/* These pay for their work, and only floats may have several rows. NULL or false says that the worker was told to stop. */
const void *vn_chunk_read(struct vn_worker *worker, bool floats, const struct vn_span *span,
			  void *staging);
bool vn_chunk_write(struct vn_worker *worker, bool floats, const struct vn_span *span,
		    const void *values);
bool vn_chunk_map(struct vn_worker *worker, bool floats, const struct vn_map *map);

static inline bool vn_function_folds(u32 function)
{
	return function == VNEURON_FN_ADD || function == VNEURON_FN_MUL ||
	       function == VNEURON_FN_MIN || function == VNEURON_FN_MAX;
}

#endif
