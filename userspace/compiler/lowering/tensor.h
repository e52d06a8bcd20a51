/* SPDX-License-Identifier: MIT */
/*
 * Layouts. A tensor is a strided view, so transposing, slicing and broadcasting
 * cost nothing, and data is copied only where an instruction cannot read it as it lies.
 */
#ifndef VN_TENSOR_H
#define VN_TENSOR_H

#include "compiler/graph/graph.h"

/* Dense, in a storage of its own. Its axes lie in the order of @like's, or else row-major. */
struct tensor tensor_new(struct graph *graph, u32 dtype, const struct shape *shape,
			 const struct tensor *like, enum storage_kind kind);

struct tensor tensor_view(const struct tensor *source, const struct shape *shape,
			  const struct axis_map *map);
/* Axis i of the result is axis order[i] of @source. */
struct tensor tensor_permute(const struct tensor *source, const int *order);
struct tensor tensor_broadcast(const struct tensor *source, const struct shape *shape);
struct tensor tensor_slice(const struct tensor *source, int axis, s64 start, s64 count);

struct axis_map map_permutation(const int *order, int rank);
struct axis_map map_broadcast(const struct shape *from, const struct shape *to);

/* Whether no axis repeats its elements. */
bool tensor_is_unbroadcast(const struct tensor *tensor);
/* The axis that has a stride of 1 and several elements, or -1. */
int innermost_axis(const struct tensor *tensor);
/* Whether it is large and lies along another axis, so that going along @axis repays a transposing copy. */
bool tensor_crosses(const struct tensor *tensor, int axis);
/* Whether it fills its storage, in row-major order. */
bool tensor_is_whole_storage(const struct tensor *tensor);

/* These copy where no view will do. A constant's copy is a constant. */
struct tensor tensor_reshape(struct graph *graph, const struct tensor *source,
			     const struct shape *shape);
/* Likewise, but what was innermost stays so, as shuffled channels should. */
struct tensor tensor_regroup(struct graph *graph, const struct tensor *source,
			     const struct shape *shape);
/* With a stride of 1 along the last axis. */
struct tensor tensor_packed(struct graph *graph, const struct tensor *source);
/* Likewise, and with zeroes after it until that axis has @length. */
struct tensor tensor_padded(struct graph *graph, const struct tensor *source, s64 length);
/* Such that tensor_is_whole_storage(). */
struct tensor tensor_whole(struct graph *graph, const struct tensor *source);
void tensor_copy(struct graph *graph, const struct tensor *dst, const struct tensor *src);
/* A copy, laid out as tensor_new() does. */
struct tensor tensor_copied(struct graph *graph, const struct tensor *source,
			    const struct tensor *like, enum storage_kind kind);
/* A row-major copy in the scratch, even of a constant. */
struct tensor tensor_snapshot(struct graph *graph, const struct tensor *source);

/* Where something that is computed from @source alone belongs. */
static inline enum storage_kind storage_kind_after(const struct tensor *source)
{
	return source->storage && source->storage->kind == STORAGE_CONSTANT ? STORAGE_CONSTANT :
									      STORAGE_SCRATCH;
}

#endif
