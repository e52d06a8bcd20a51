// SPDX-License-Identifier: MIT
#include "compiler/decoder/band.h"

#include <string.h>

#include "compiler/graph/attention.h"
#include "compiler/lowering/tensor.h"

struct known_mask {
	const struct value *mask;
	s64 first;
	struct known_mask *next;
};

/* @row is [keys], and the query's own key is @own. Later keys may be left open. */
static bool sees_band(const char *row, s64 stride, s64 first, s64 own)
{
	for (s64 key = 0; key <= own; key++) {
		float bias;

		memcpy(&bias, row + key * stride * sizeof(bias), sizeof(bias));
		if (key < first ? !(bias <= MASKING_BIAS) : bias != 0)
			return false;
	}
	return true;
}

static const char *row_of(const struct tensor *mask, const char *bytes, s64 number)
{
	s64 at = mask->offset;

	for (int axis = mask->shape.rank - 1; axis--; number /= mask->shape.dim[axis])
		at += number % mask->shape.dim[axis] * mask->stride[axis];
	return bytes + at * sizeof(float);
}

/* Returns the first key that a query sees, counted from its own, or 1 if the mask is no band. */
static s64 read_mask(struct tensor mask)
{
	const char *bytes = contents_bytes(mask.storage->contents);
	int last = mask.shape.rank - 1;
	s64 keys = mask.shape.dim[last], queries = mask.shape.dim[last - 1], hidden = 0, rows,
	    first;

	for (int axis = 0; axis < last - 1; axis++)
		if (!mask.stride[axis])
			mask.shape.dim[axis] = 1;
	rows = shape_span(&mask.shape, 0, last);
	if (!bytes)
		return 1;
	while (hidden < keys && sees_band(row_of(&mask, bytes, rows - 1) +
						  hidden * mask.stride[last] * sizeof(float),
					  0, 1, 0))
		hidden++;
	first = hidden ? hidden - (keys - 1) : INT32_MIN;
	for (s64 row = 0; row < rows; row++) {
		s64 own = keys - queries + row % queries;

		if (!sees_band(row_of(&mask, bytes, row), mask.stride[last], own + first, own))
			return 1;
	}
	contents_forget(mask.storage->contents);
	return first;
}

static s64 first_by_mask(struct graph *graph, const struct value *attention,
			 struct known_mask **list)
{
	const struct value *mask = attention->in[IN_LIMIT];
	struct shape scores = *shape_of(attention);
	struct known_mask *known = *list;

	if (!is_constant(mask) || !is_real(mask))
		return 1;
	while (known && !is_same_constant(known->mask, mask))
		known = known->next;
	if (known)
		return known->first;
	known = graph_alloc(graph, 1, sizeof(*known));
	if (!known)
		return 1;
	scores.dim[scores.rank - 1] = dim_of(attention->in[IN_KEYS], -1);
	*known = (struct known_mask){ mask, read_mask(tensor_broadcast(&mask->tensor, &scores)),
				      *list };
	*list = known;
	return known->first;
}

/*
 * A chunk gives what its tokens would one by one, and so no query sees a later key. That holds
 * even if the export, having been traced with a single token, does not mask those.
 */
struct band find_band(struct graph *graph, const struct value *attention, struct known_mask **known)
{
	s64 first = attention->in[IN_LIMIT] ? first_by_mask(graph, attention, known) : INT32_MIN;

	if (first > 0 || attention->band.first > 0 || attention->band.last < 0)
		graph_unsupported(
			graph,
			"its mask is not that of all earlier tokens, nor of a sliding window, or it adds a bias such as ALiBi; pass the cache in and out, without --max-tokens");
	return (struct band){ (s32)max_t(s64, first, attention->band.first), 0 };
}
