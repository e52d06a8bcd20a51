// SPDX-License-Identifier: MIT
/*
 * The parts of a concatenation are computed where it wants them, so that it copies nothing. A
 * value has one such home: the last that it goes into. An earlier concatenation of the same
 * neighbours, as a densely connected network has at every layer, is then a view of that.
 */
#include <string.h>

#include "compiler/lowering/lower.h"

#define for_each_part(i, concat) for (int i = 0; (i) < (concat)->in_count && (concat)->in[i]; (i)++)

void find_homes(struct graph *graph)
{
	for (struct value *concat = graph->last; concat; concat = concat->previous) {
		s64 start;

		if (concat->kind != VALUE_CONCAT || !concat->uses)
			continue;
		if (concat->home && concat->home->axis != concat->axis)
			concat->home = NULL;
		start = concat->home ? concat->home_start : 0;
		for_each_part(i, concat) {
			struct value *part = concat->in[i];

			if (!part->home && part->region == concat->region) {
				part->home = concat->home ?: concat;
				part->home_start = start;
			}
			start += dim_of(part, concat->axis);
		}
	}
}

/* Whether an instruction that asked for @wanted can write @given. */
static bool lies_alike(const struct tensor *wanted, const struct tensor *given)
{
	const s64 *dim = wanted->shape.dim;

	for (int a = 0; a < wanted->shape.rank; a++)
		for (int b = 0; dim[a] > 1 && b < wanted->shape.rank; b++)
			if ((wanted->stride[a] == 1) != (given->stride[a] == 1) ||
			    (dim[b] > 1 && (wanted->stride[a] < wanted->stride[b]) !=
						   (given->stride[a] < given->stride[b])))
				return false;
	return true;
}

void move_home(struct graph *graph, struct value *value, const struct tensor *like)
{
	struct value *home = value->home;
	struct tensor whole = home->tensor, part;
	s64 stride;

	if (!whole.storage)
		whole = tensor_new(graph, dtype_of(home), shape_of(home), like, STORAGE_SCRATCH);
	part = tensor_slice(&whole, home->axis, value->home_start, dim_of(value, home->axis));
	stride = whole.stride[home->axis];
	/* An axis in the middle would keep those on either side of it from merging into rows. */
	if (!lies_alike(&value->tensor, &part) ||
	    (stride != 1 && stride * dim_of(home, home->axis) != shape_volume(shape_of(home))))
		return;
	home->tensor = whole;
	value->tensor = part;
}

static bool lies_at(const struct tensor *tensor, const struct tensor *place)
{
	return tensor->storage == place->storage && tensor->offset == place->offset &&
	       !memcmp(tensor->stride, place->stride, tensor->shape.rank * sizeof(s64));
}

/* Copies the parts that are not in their places in @whole, or without @copies says if there are none. */
static bool fill(struct graph *graph, const struct value *concat, const struct tensor *whole,
		 bool copies)
{
	s64 start = 0;

	for_each_part(i, concat) {
		const struct tensor *part = &concat->in[i]->tensor;
		struct tensor place = tensor_slice(whole, concat->axis, start,
						   part->shape.dim[concat->axis]);

		start += part->shape.dim[concat->axis];
		if (lies_at(part, &place))
			continue;
		if (!copies)
			return false;
		tensor_copy(graph, &place, part);
	}
	return true;
}

void lower_concat(struct graph *graph, struct value *value)
{
	/* Padding should not decide the layout. */
	int leader = is_constant(value->in[0]) && value->in[1];
	struct tensor view = value->in[0]->tensor;

	view.shape = *shape_of(value);
	if (!value->tensor.storage && !is_constant(value->in[0]) &&
	    fill(graph, value, &view, false)) {
		value->tensor = view;
		return;
	}
	if (!value->tensor.storage)
		place_value(graph, value, &value->in[leader]->tensor);
	fill(graph, value, &value->tensor, true);
}
