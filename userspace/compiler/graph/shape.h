/* SPDX-License-Identifier: MIT */
#ifndef VN_SHAPE_H
#define VN_SHAPE_H

#include "common/text.h"
#include "model/vneff.h"

#define MAX_RANK VNEFF_MAX_RANK

struct shape {
	int rank;
	s64 dim[MAX_RANK];
};

#define SHAPE(...) ((struct shape){ ARRAY_SIZE(((s64[]){ __VA_ARGS__ })), { __VA_ARGS__ } })

/* The product of the axes from @first up to @end. A value's shape never overflows this. */
static inline s64 shape_span(const struct shape *shape, int first, int end)
{
	s64 product = 1;

	for (int axis = first; axis < end; axis++)
		product *= shape->dim[axis];
	return product;
}

static inline s64 shape_volume(const struct shape *shape)
{
	return shape_span(shape, 0, shape->rank);
}

/* The product of the axes that have a bit in @axes. */
static inline s64 shape_count(const struct shape *shape, u32 axes)
{
	s64 product = 1;

	for (int axis = 0; axis < shape->rank; axis++)
		if (axes & 1U << axis)
			product *= shape->dim[axis];
	return product;
}

static inline s64 shape_last(const struct shape *shape)
{
	return shape->dim[shape->rank - 1];
}

/* The first @rank axes. */
static inline struct shape shape_prefix(struct shape shape, int rank)
{
	shape.rank = rank;
	return shape;
}

/* A shape that grows past MAX_RANK only counts its axes, and no value can be made of it. */
void shape_append(struct shape *shape, s64 dim);
void shape_append_axes(struct shape *shape, const struct shape *from, int first, int end);
bool shape_equal(const struct shape *a, const struct shape *b);
/* By NumPy's rules. Returns false if the two do not fit. */
bool shape_broadcast(struct shape *result, const struct shape *a, const struct shape *b);
struct vn_text shape_text(const struct shape *shape);

#endif
