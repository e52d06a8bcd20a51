// SPDX-License-Identifier: MIT
#include "compiler/graph/shape.h"

#include <string.h>

void shape_append(struct shape *shape, s64 dim)
{
	if (shape->rank < MAX_RANK)
		shape->dim[shape->rank] = dim;
	shape->rank++;
}

void shape_append_axes(struct shape *shape, const struct shape *from, int first, int end)
{
	for (int axis = first; axis < end; axis++)
		shape_append(shape, from->dim[axis]);
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
	return a->rank == b->rank && !memcmp(a->dim, b->dim, a->rank * sizeof(*a->dim));
}

bool shape_broadcast(struct shape *result, const struct shape *a, const struct shape *b)
{
	struct shape wide = a->rank >= b->rank ? *a : *b;
	const struct shape *narrow = a->rank >= b->rank ? b : a;
	s64 *dim = wide.dim + wide.rank - narrow->rank;

	for (int axis = 0; axis < narrow->rank; axis++) {
		if (dim[axis] == 1)
			dim[axis] = narrow->dim[axis];
		else if (narrow->dim[axis] != 1 && narrow->dim[axis] != dim[axis])
			return false;
	}
	*result = wide;
	return true;
}

struct vn_text shape_text(const struct shape *shape)
{
	struct vn_text text = { "scalar" };
	size_t used = 0;

	for (int axis = 0; axis < min(shape->rank, MAX_RANK) && used < sizeof(text.s); axis++)
		used += snprintf(text.s + used, sizeof(text.s) - used, "%s%lld", axis ? "x" : "",
				 shape->dim[axis]);
	return text;
}
