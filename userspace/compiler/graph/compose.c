// SPDX-License-Identifier: MIT
#include "compiler/graph/compose.h"

bool is_always(struct graph *g, struct value *condition)
{
	float all;

	return is_scalar_constant(build_reduce(g, VNEURON_FN_MIN, condition,
					       BIT(rank_of(condition)) - 1),
				  &all) &&
	       all != 0;
}

struct value *apply_onto(struct graph *g, u32 function, struct value *x, struct value *other)
{
	struct value *result = build_binary(g, function, x, other);

	if (result && !shape_equal(shape_of(result), shape_of(x)))
		return graph_invalid(g, "%s does not broadcast to %s",
				     shape_text(shape_of(other)).s, shape_text(shape_of(x)).s);
	return result;
}

struct value *magnitude_to(struct graph *g, struct value *x, s64 p)
{
	if (p == 2)
		return multiply(g, x, x);
	x = magnitude(g, x);
	return p == 1 ? x : build_with_scalar(g, VNEURON_FN_POW, x, (float)p);
}

struct value *root_of(struct graph *g, struct value *x, s64 p)
{
	if (p < 1)
		return graph_invalid(g, "its p is %lld, and must be at least 1", p);
	if (p == 2)
		return square_root(g, x);
	return p == 1 ? x : build_with_scalar(g, VNEURON_FN_POW, x, 1 / (float)p);
}

/* The chip's products are of float32 only, so this writes out every term. */
static struct value *integer_matmul(struct graph *g, struct value *a, struct value *b)
{
	struct value *terms;
	int depth_axis;

	if (dim_of(a, -1) != dim_of(b, -2))
		return refuse_product(g, a, b);
	terms = multiply(g, regroup(g, a, rank_of(a), rank_of(a), SHAPE(1)),
			 regroup(g, b, rank_of(b) - 2, rank_of(b) - 2, SHAPE(1)));
	depth_axis = rank_of(terms) - 2;
	return item_of(g, build_reduce(g, VNEURON_FN_ADD, terms, BIT(depth_axis)), depth_axis, 0);
}

struct value *product_of(struct graph *g, struct value *a, struct value *b)
{
	return product_in_bytes(g, a, b, 0);
}

struct value *product_in_bytes(struct graph *g, struct value *a, struct value *b, u32 flags)
{
	bool a_is_vector = rank_of(a) == 1, b_is_vector = rank_of(b) == 1;
	struct value *product;

	if (!rank_of(a) || !rank_of(b))
		return graph_invalid(g, "it cannot multiply a scalar");
	if (a_is_vector)
		a = build_reshape(g, a, SHAPE(1, dim_of(a, 0)));
	if (b_is_vector)
		b = build_reshape(g, b, SHAPE(dim_of(b, 0), 1));
	product = is_real(a) ? build_matmul(g, a, b) : integer_matmul(g, a, b);
	if (flags && product && product->kind == VALUE_MATMUL)
		product->flags = flags;
	if (a_is_vector)
		product = item_of(g, product, rank_of(product) - 2, 0);
	return b_is_vector ? item_of(g, product, rank_of(product) - 1, 0) : product;
}

struct value *counting(struct graph *g, s64 count, s64 start, s64 step)
{
	s64 *integers = graph_alloc_constant(g, count, sizeof(*integers));

	for (s64 i = 0; integers && i < count; i++)
		integers[i] = (s64)(start + (u64)i * step);
	return constant_over(g, VNEURON_DTYPE_INT64, &SHAPE(count), integers);
}

struct value *along_axis(struct graph *g, struct value *vector, int axis, int rank)
{
	struct shape shape = SHAPE(shape_volume(shape_of(vector)));

	while (shape.rank < rank - axis)
		shape_append(&shape, 1);
	return build_reshape(g, vector, shape);
}

struct value *positions(struct graph *g, const struct value *x, int axis)
{
	return along_axis(g, counting(g, dim_of(x, axis), 0, 1), axis, rank_of(x));
}

struct value *regroup(struct graph *g, struct value *x, int first, int end, struct shape sizes)
{
	struct shape shape = shape_prefix(*shape_of(x), first);

	if (!graph_check_shape(g, &sizes))
		return NULL;
	shape_append_axes(&shape, &sizes, 0, sizes.rank);
	shape_append_axes(&shape, shape_of(x), end, rank_of(x));
	return build_reshape(g, x, shape);
}

struct value *merge_axes(struct graph *g, struct value *x, int first, int end)
{
	return regroup(g, x, first, end, SHAPE(shape_span(shape_of(x), first, end)));
}

struct value *move_axis(struct graph *g, struct value *x, int from, int to)
{
	int order[MAX_RANK];

	for (int axis = 0, next = 0; axis < MAX_RANK; axis++) {
		next += next == from;
		order[axis] = axis == to ? from : next++;
	}
	return from == to ? x : build_transpose(g, x, order);
}

struct value *item_of(struct graph *g, struct value *x, int axis, s64 index)
{
	return regroup(g, part_of(g, x, axis, index, 1), axis, axis + 1, (struct shape){});
}

struct value *reversed(struct graph *g, struct value *x, int axis)
{
	return build_slice(g, x, axis, dim_of(x, axis) - 1, dim_of(x, axis), -1);
}

struct value *padded(struct graph *g, struct value *x, int axis, s64 before, s64 after,
		     struct value *fill)
{
	struct shape head = *shape_of(x), tail = head;
	s64 size = head.dim[axis], start, end;

	if (max(before, after) > VNEURON_MAX_DIM || min(before, after) < -(s64)VNEURON_MAX_DIM ||
	    size + before + after < 0)
		return graph_invalid(g, "an axis of %lld cannot be padded by %lld and %lld", size,
				     before, after);
	start = clamp_t(s64, -before, 0, size);
	end = clamp_t(s64, size + after, start, size);
	x = part_of(g, x, axis, start, end - start);
	head.dim[axis] = clamp_t(s64, before, 0, size + before + after);
	tail.dim[axis] = size + before + after - head.dim[axis] - (end - start);
	if (!head.dim[axis] && !tail.dim[axis])
		return x;
	return build_concat(g, INPUTS(build_expand(g, fill, head), x, build_expand(g, fill, tail)),
			    axis);
}
