/* SPDX-License-Identifier: MIT */
/*
 * A sequence is a value whose inputs are its items, and whose extent is their number. It is gone
 * when the model has been imported. An optional is what it holds, or else an absent sequence.
 */
#ifndef VN_ONNX_SEQUENCE_H
#define VN_ONNX_SEQUENCE_H

#include "compiler/graph/graph.h"

#define MAX_ITEMS 4096

static inline bool is_sequence(const struct value *value)
{
	return value && value->kind == VALUE_SEQUENCE;
}

static inline s64 length_of(const struct value *sequence)
{
	return sequence ? sequence->extent : 0;
}

/* With its other forms, or they would be computed at their first use, which may be in a branch. */
static inline void place_tensor(struct region *region, struct value *value)
{
	region_append(region, value);
	region_append(region, value ? value->as_real : NULL);
	region_append(region, value ? value->as_unsigned : NULL);
}

/* As region_append(), for a tensor or a sequence. */
static inline void place_items(struct region *region, struct value *value)
{
	place_tensor(region, value);
	for (s64 i = 0; is_sequence(value) && i < length_of(value); i++)
		place_tensor(region, value->in[i]);
}

/* Without @items, the caller fills in its inputs. */
struct value *new_sequence(struct graph *graph, struct value *const *items, s64 count);
struct value *with_item(struct graph *graph, const struct value *sequence, s64 position,
			struct value *item);
/* Joins the items, of which there is at least one, along a new @axis. */
struct value *stacked_items(struct graph *graph, const struct value *sequence, int axis);

#endif
