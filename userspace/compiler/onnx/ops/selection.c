// SPDX-License-Identifier: MIT
/* Operators whose results have sizes that depend on the data. The host finds only positions. */
#include "compiler/onnx/cuts.h"
#include "compiler/onnx/operators.h"

static struct value *true_positions(const struct node *node, struct value *x)
{
	return host_answer(node, VN_NONZERO,
			   flattened(node->graph, build_cast(node->graph, x, VNEURON_DTYPE_BOOL)));
}

static struct value *nonzero(struct node *node)
{
	struct value *x = node->in[0], *flat = true_positions(node, x);
	/* As in ONNX Runtime, a scalar counts as a vector. */
	struct shape shape = rank_of(x) ? *shape_of(x) : SHAPE(1), column = SHAPE(shape.rank, 1);
	struct graph *g = node->graph;
	s64 spans[MAX_RANK];

	for (int axis = 0; axis < shape.rank; axis++)
		spans[axis] = shape_span(&shape, axis + 1, shape.rank);
	return build_binary(g, VNEURON_FN_REMAINDER,
			    divide(g, flat,
				   constant_of_integers(g, VNEURON_DTYPE_INT64, &column, spans)),
			    constant_of_integers(g, VNEURON_DTYPE_INT64, &column, shape.dim));
}

/* Without an axis, input 0 is taken as a vector. */
static struct value *along_its_axis(struct node *node, int *axis)
{
	*axis = attribute(node, "axis") ? axis_attribute(node, 0) : 0;
	return attribute(node, "axis") ? node->in[0] : flattened(node->graph, node->in[0]);
}

static struct value *compress(struct node *node)
{
	int axis;
	struct value *x = along_its_axis(node, &axis), *condition = node->in[1];
	struct graph *g = node->graph;

	if (!require_rank(node, condition, 1, 1))
		return NULL;
	condition = part_of(g, condition, 0, 0, min(dim_of(condition, 0), dim_of(x, axis)));
	return build_gather(g, x, true_positions(node, condition), axis);
}

/* Integers that order as @x does. The two zeroes are one, and so are all NaNs, which come last. */
static struct value *keys_of(struct graph *g, struct value *x)
{
	struct value *bits;

	if (!is_real(x))
		return as_int64(g, x);
	x = as_float32(g, x);
	bits = as_int64(g, build_bitcast(g, magnitude(g, x), VNEURON_DTYPE_INT32));
	bits = build_select(g, is_negative(g, x), negative(g, bits), bits);
	return build_select(g, is_nan(g, x), integer(g, INT32_MAX), bits);
}

static struct value *unique(struct node *node)
{
	bool sorted = integer_attribute(node, "sorted", 1);
	struct graph *g = node->graph;
	int axis;
	struct value *x = along_its_axis(node, &axis), *rows = move_axis(g, x, axis, 0), *answer;
	s64 count = dim_of(x, axis);

	if (node->in[0]->rounded)
		return refuse_rounded(g);
	rows = keys_of(g, merge_axes(g, rows, 1, rank_of(rows)));
	answer = host_answer(node, sorted ? VN_SORTED_UNIQUE : VN_UNIQUE, rows);
	if (dim_of(answer, 0) < count)
		return graph_invalid(g, "it cannot tell empty slices apart");
	node->out[1] = part_of(g, answer, 0, count, dim_of(answer, 0) - count);
	node->out[2] = part_of(g, answer, 0, 0, count);
	node->out[3] = build_scatter(
		g, VNEURON_FN_ADD, build_filled(g, VNEURON_DTYPE_INT64, *shape_of(node->out[1]), 0),
		node->out[2], build_filled(g, VNEURON_DTYPE_INT64, SHAPE(count), 1), 0);
	return build_gather(g, x, node->out[1], axis);
}

/* An optional input of one number, as a row with a column for each of the boxes. */
static struct value *setting_row(const struct node *node, size_t index)
{
	struct value *given = optional_input(node, index);
	struct graph *g = node->graph;

	given = given ? as_float32(g, as_scalar(g, given)) : like(g, node->in[0], 0);
	return build_expand(g, given, SHAPE(dim_of(node->in[0], 0), 1, dim_of(node->in[0], 1)));
}

static struct value *suppress(struct node *node)
{
	struct value *boxes = node->in[0], *scores = node->in[1], *least = optional_input(node, 4);
	bool centred = integer_attribute(node, "center_point_box", 0);
	struct value *a, *b, *low, *high, *answer;
	struct graph *g = node->graph;

	if (!require_rank(node, boxes, 3, 3) || !require_rank(node, scores, 3, 3) ||
	    dim_of(boxes, 2) != 4 || !is_real(boxes))
		return graph_invalid(g, "its boxes must have four real numbers each");
	boxes = build_swap_axes(g, boxes, 1, 2);
	a = part_of(g, boxes, 1, 0, 2);
	b = part_of(g, boxes, 1, 2, 2);
	low = centred ? subtract(g, a, times(g, b, 0.5f)) : minimum(g, a, b);
	high = centred ? add(g, a, times(g, b, 0.5f)) : maximum(g, a, b);
	if (least)
		scores = build_select(g, less(g, as_scalar(g, least), scores), scores,
				      like(g, scores, NAN));
	answer = host_answer(node, VN_SUPPRESS,
			     build_concat(g,
					  INPUTS(low, high, setting_row(node, 3),
						 setting_row(node, 2), scores),
					  1));
	return build_reshape(g, answer, SHAPE(dim_of(answer, 0) / 3, 3));
}

const struct onnx_operator selection_operators[] = {
	{ "Compress", compress, 2, 2 },
	{ "NonMaxSuppression", suppress, 2, 5, .widens = true },
	{ "NonZero", nonzero, 1, 1 },
	{ "Unique", unique, 1, 1 },
	{},
};
