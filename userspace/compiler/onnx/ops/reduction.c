// SPDX-License-Identifier: MIT
/* Operators that fold, scan or search along axes. */
#include <math.h>

#include "compiler/graph/integers.h"
#include "compiler/onnx/node.h"

/* Beside the chip's functions, in an operator's variant. */
enum { MEAN = 256, NORM_1, NORM_2, SQUARES, LOG_SUM, LOG_SUM_EXP };

static struct value *log_sum_exp(struct graph *g, struct value *x, u32 axes)
{
	struct value *shift = build_reduce(g, VNEURON_FN_MAX, x, axes);

	/* An infinity cannot be subtracted from itself. */
	shift = build_select(g, less(g, magnitude(g, shift), like(g, x, INFINITY)), shift,
			     like(g, x, 0));
	return add(g, logarithm(g, sum_over(g, exponential(g, subtract(g, x, shift)), axes)),
		   shift);
}

static struct value *reduce_axes(const struct node *node, u32 axes)
{
	struct value *x = node->in[0], *real;
	struct graph *g = node->graph;

	switch (node->variant) {
	case MEAN:
		return is_real(x) ? build_mean(g, x, axes) : integer_mean(g, x, axes);
	case NORM_1:
		return sum_over(g, magnitude(g, x), axes);
	case SQUARES:
		return sum_over(g, multiply(g, x, x), axes);
	case NORM_2:
		if (!is_real(x))
			return integer_norm(g, x, axes);
		real = square_root(g, sum_over(g, magnitude_to(g, as_float32(g, x), 2), axes));
		break;
	case LOG_SUM:
		if (!is_real(x))
			return integer_log_sum(g, x, axes);
		real = logarithm(g, sum_over(g, as_float32(g, x), axes));
		break;
	case LOG_SUM_EXP:
		if (!is_real(x))
			return integer_log_sum_exp(g, x, axes);
		real = log_sum_exp(g, as_float32(g, x), axes);
		break;
	default:
		return build_reduce(g, node->variant, x, axes);
	}
	return build_cast(g, real, dtype_of(x));
}

static struct value *keep_or_drop(struct node *node, struct value *folded, u32 axes)
{
	struct shape shape = {};

	if (integer_attribute(node, "keepdims", 1))
		return folded;
	for (int axis = 0; axis < rank_of(folded); axis++)
		if (!(axes & BIT(axis)))
			shape_append(&shape, dim_of(folded, axis));
	return build_reshape(node->graph, folded, shape);
}

static struct value *reduce(struct node *node)
{
	struct list axes = moved_list(node, "axes", node->variant == VNEURON_FN_ADD ? 13 : 18, 1);
	u32 mask = axis_mask(node, &axes, rank_of(node->in[0]));

	if (!integer_attribute(node, "noop_with_empty_axes", 0) && !axes.count)
		mask = BIT(rank_of(node->in[0])) - 1;
	return keep_or_drop(node, reduce_axes(node, mask), mask);
}

#define SPATIAL_AXES (~(u32)(BIT(0) | BIT(1)))

static struct value *global_pool(struct node *node)
{
	return reduce_axes(node, SPATIAL_AXES);
}

static struct value *global_norm(struct node *node)
{
	s64 p = integer_attribute(node, "p", 2);
	struct graph *g = node->graph;

	return root_of(g, sum_over(g, magnitude_to(g, node->in[0], p), SPATIAL_AXES), p);
}

/* The first or last place of the extreme along @axis, which it keeps. A NaN is the extreme. */
static struct value *place_of(struct graph *g, u32 function, struct value *x, int axis, bool last)
{
	struct value *found = equal(g, x, build_reduce(g, function, x, BIT(axis)));
	struct value *places = positions(g, x, axis),
		     *none = integer(g, last ? 0 : dim_of(x, axis));

	if (is_real(x))
		found = either(g, found, is_nan(g, x));
	/* Where they are exact, these are faster than integers. */
	if (dim_of(x, axis) <= 1 << 24) {
		places = as_float32(g, places);
		none = as_float32(g, none);
	}
	places = build_select(g, found, places, none);
	return as_int64(g,
			build_reduce(g, last ? VNEURON_FN_MAX : VNEURON_FN_MIN, places, BIT(axis)));
}

static struct value *arg_extreme(struct node *node)
{
	bool last = integer_attribute(node, "select_last_index", 0);
	int axis = axis_attribute(node, 0);

	if (!node->graph->err && !dim_of(node->in[0], axis))
		return graph_invalid(node->graph, "it searches an axis of size 0");
	return keep_or_drop(node, place_of(node->graph, node->variant, node->in[0], axis, last),
			    BIT(axis));
}

static struct value *hardmax(struct node *node)
{
	int axis = axis_attribute(node, node->opset < 13 ? 1 : -1);
	struct graph *g = node->graph;
	struct value *x = node->in[0], *hot;

	if (node->opset < 13)
		x = merge_axes(g, x, axis, rank_of(x));
	hot = equal(g, place_of(g, VNEURON_FN_MAX, x, axis, false), positions(g, x, axis));
	return build_reshape(g, build_cast(g, hot, dtype_of(x)), *shape_of(node->in[0]));
}

static struct value *top_k(struct node *node)
{
	s64 k = node->opset < 10 ? integer_attribute(node, "k", -1) : integer_input(node, 1);
	bool largest = integer_attribute(node, "largest", 1);
	int axis = axis_attribute(node, -1);
	struct value *x = node->in[0];

	/* Where the order is left open, sorted will do. */
	attribute(node, "sorted");
	if (node->graph->err || k < 0 || k > dim_of(x, axis))
		return graph_invalid(node->graph, "it cannot take %lld of %lld", k,
				     dim_of(x, axis));
	node->out[1] = top_positions(node->graph, x, axis, k, largest);
	return build_pick(node->graph, x, node->out[1], axis);
}

/* Each round doubles how far back a result reaches. */
static struct value *scan(struct node *node)
{
	int axis = checked_axis(node, integer_input(node, 1), rank_of(node->in[0]));
	bool backwards = integer_attribute(node, "reverse", 0);
	struct graph *g = node->graph;
	struct value *x = node->in[0], *neutral = like(g, x, node->variant == VNEURON_FN_MUL);
	s64 way = backwards ? -1 : 1, length = dim_of(x, axis);

	if (integer_attribute(node, "exclusive", 0))
		x = padded(g, x, axis, way, -way, neutral);
	for (s64 reach = 1; reach < length; reach *= 2)
		x = build_binary(g, node->variant, x,
				 padded(g, x, axis, way * reach, -way * reach, neutral));
	return x;
}

const struct onnx_operator reduction_operators[] = {
	{ "ArgMax", arg_extreme, 1, 1, VNEURON_FN_MAX },
	{ "ArgMin", arg_extreme, 1, 1, VNEURON_FN_MIN },
	{ "CumProd", scan, 2, 2, VNEURON_FN_MUL, .widens = true },
	{ "CumSum", scan, 2, 2, VNEURON_FN_ADD, .widens = true },
	{ "GlobalAveragePool", global_pool, 1, 1, MEAN },
	{ "GlobalLpPool", global_norm, 1, 1, .widens = true },
	{ "GlobalMaxPool", global_pool, 1, 1, VNEURON_FN_MAX },
	{ "Hardmax", hardmax, 1, 1 },
	{ "ReduceL1", reduce, 1, 2, NORM_1 },
	{ "ReduceL2", reduce, 1, 2, NORM_2 },
	{ "ReduceLogSum", reduce, 1, 2, LOG_SUM },
	{ "ReduceLogSumExp", reduce, 1, 2, LOG_SUM_EXP },
	{ "ReduceMax", reduce, 1, 2, VNEURON_FN_MAX },
	{ "ReduceMean", reduce, 1, 2, MEAN },
	{ "ReduceMin", reduce, 1, 2, VNEURON_FN_MIN },
	{ "ReduceProd", reduce, 1, 2, VNEURON_FN_MUL },
	{ "ReduceSum", reduce, 1, 2, VNEURON_FN_ADD },
	{ "ReduceSumSquare", reduce, 1, 2, SQUARES, .widens = true },
	{ "TopK", top_k, 1, 2 },
	{},
};
