// SPDX-License-Identifier: MIT
/* Operators that read or write by position. */
#include "compiler/onnx/node.h"

static struct value *gather(struct node *node)
{
	return build_gather(node->graph, node->in[0], node->in[1], axis_attribute(node, 0));
}

static struct value *gather_elements(struct node *node)
{
	return build_pick(node->graph, node->in[0], node->in[1], axis_attribute(node, 0));
}

/*
 * Turns the coordinates in input 1 into positions among input 0's axes up to *end,
 * merged. Each is looked up in a table of offsets, which checks it and wraps a negative one.
 */
static struct value *flat_positions(struct node *node, s64 batch_rank, int *end)
{
	const struct shape *from = shape_of(node->in[0]);
	struct value *indices = node->in[1], *offsets;
	int last = rank_of(indices) - 1, batch = (int)batch_rank;
	struct graph *g = node->graph;
	struct shape batches;

	*end = 0;
	if (batch_rank < 0 || batch_rank > last || batch_rank + dim_of(indices, -1) > from->rank)
		return graph_invalid(g, "indices of shape %s do not fit data of shape %s",
				     shape_text(shape_of(indices)).s, shape_text(from).s);
	*end = batch + (int)dim_of(indices, -1);
	batches = shape_prefix(*from, batch);
	while (batches.rank < last)
		shape_append(&batches, 1);

	offsets = counting(g, shape_volume(&batches), 0, shape_span(from, batch, *end));
	offsets = build_expand(g, build_reshape(g, offsets, batches),
			       shape_prefix(*shape_of(indices), last));
	for (int axis = batch; axis < *end; axis++) {
		struct value *table = counting(g, from->dim[axis], 0,
					       shape_span(from, axis + 1, *end));

		offsets = add(g, offsets,
			      build_gather(g, table, item_of(g, indices, last, axis - batch), 0));
	}
	return offsets;
}

static struct value *gather_nd(struct node *node)
{
	int end;
	struct value *offsets = flat_positions(node, integer_attribute(node, "batch_dims", 0),
					       &end);

	return build_gather(node->graph, merge_axes(node->graph, node->in[0], 0, end), offsets, 0);
}

/* The data counts as one of the values. Integers round down. */
static struct value *scatter_mean(struct graph *g, struct value *data, struct value *indices,
				  struct value *updates, int axis)
{
	u32 wide = is_real(data) ? VNEURON_DTYPE_FLOAT32 : VNEURON_DTYPE_INT64;
	struct value *sums = build_scatter(g, VNEURON_FN_ADD, build_cast(g, data, wide), indices,
					   build_cast(g, updates, wide), axis);
	struct value *counts = build_scatter(g, VNEURON_FN_ADD,
					     build_filled(g, wide, *shape_of(data), 1), indices,
					     build_filled(g, wide, *shape_of(updates), 1), axis);

	if (!is_real(data))
		sums = build_select(g, is_negative(g, sums), subtract(g, sums, plus(g, counts, -1)),
				    sums);
	return build_cast(g, divide(g, sums, counts), dtype_of(data));
}

static struct value *scatter(struct node *node, struct value *data, struct value *indices,
			     struct value *updates, int axis)
{
	static const u32 functions[] = { VNEURON_FN_IDENTITY, VNEURON_FN_ADD, VNEURON_FN_MUL,
					 VNEURON_FN_MAX, VNEURON_FN_MIN };
	size_t kind = choice_attribute(node, "reduction",
				       CHOICES("none", "add", "mul", "max", "min", "mean"));

	if (kind == ARRAY_SIZE(functions))
		return scatter_mean(node->graph, data, indices, updates, axis);
	return build_scatter(node->graph, functions[kind], data, indices, updates, axis);
}

static struct value *scatter_elements(struct node *node)
{
	return scatter(node, node->in[0], node->in[1], node->in[2], axis_attribute(node, 0));
}

static struct value *scatter_nd(struct node *node)
{
	const struct shape *shape = shape_of(node->in[0]);
	struct graph *g = node->graph;
	int end;
	struct value *offsets = along_axis(g, flat_positions(node, 0, &end), 0, 2);
	s64 width = shape_span(shape, end, shape->rank);
	struct value *rows = build_reshape(g, node->in[0], SHAPE(shape_span(shape, 0, end), width));

	rows = scatter(node, rows, offsets,
		       build_reshape(g, node->in[2], SHAPE(dim_of(offsets, 0), width)), 0);
	return build_reshape(g, rows, *shape);
}

static struct value *tensor_scatter(struct node *node)
{
	struct value *cache = node->in[0], *update = node->in[1], *starts = optional_input(node, 2);
	bool circular = choice_attribute(node, "mode", CHOICES("linear", "circular"));
	int axis = axis_attribute(node, -2);
	struct graph *g = node->graph;
	struct value *places;

	if (!require_rank(node, update, rank_of(cache), rank_of(cache)))
		return NULL;
	places = positions(g, update, axis);
	if (starts)
		places = add(g, places, along_axis(g, starts, 0, rank_of(update)));
	if (circular)
		places = build_binary(g, VNEURON_FN_REMAINDER, places,
				      integer(g, dim_of(cache, axis)));
	return build_scatter(g, VNEURON_FN_IDENTITY, cache, places, update, axis);
}

enum pad_mode { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP };

/* Which element of an axis of @size stands at @position, which may lie outside it. */
static s64 continued(enum pad_mode mode, s64 position, s64 size)
{
	s64 period = mode == PAD_WRAP ? size : 2 * size - 2;

	if (mode == PAD_EDGE || !period)
		return clamp_t(s64, position, 0, size - 1);
	position = (position % period + period) % period;
	return position < size ? position : period - position;
}

static struct value *pad_axis(struct graph *g, struct value *x, int axis, s64 before, s64 after,
			      enum pad_mode mode)
{
	s64 size, count, *sources;

	x = padded(g, x, axis, min(before, 0LL), min(after, 0LL), like(g, x, 0));
	size = dim_of(x, axis);
	before = clamp_t(s64, before, 0, VNEURON_MAX_DIM);
	count = before + size + clamp_t(s64, after, 0, VNEURON_MAX_DIM);
	if (count == size)
		return x;
	if (!size)
		return graph_invalid(g, "it cannot continue an axis of size 0");
	sources = graph_alloc_constant(g, count, sizeof(*sources));
	for (s64 i = 0; sources && i < count; i++)
		sources[i] = continued(mode, i - before, size);
	return build_gather(g, x, constant_over(g, VNEURON_DTYPE_INT64, &SHAPE(count), sources),
			    axis);
}

static struct value *pad(struct node *node)
{
	enum pad_mode mode = choice_attribute(node, "mode",
					      CHOICES("constant", "reflect", "edge", "wrap"));
	struct list pads = moved_list(node, node->opset < 2 ? "paddings" : "pads", 11, 1),
		    axes = list_input(node, 3);
	struct value *x = node->in[0], *fill = optional_input(node, 2);
	int rank = rank_of(x), count = axes.given ? axes.count : rank;
	struct graph *g = node->graph;

	fill = fill ? as_scalar(g, fill) : like(g, x, real_attribute(node, "value", 0));
	if (pads.count != 2 * count)
		return graph_invalid(g, "it has %d pads for %d axes", pads.count, count);
	for (int i = 0; i < count; i++) {
		int axis = checked_axis(node, axes.given ? axes.item[i] : i, rank);
		s64 before = pads.item[i], after = pads.item[count + i];

		x = mode == PAD_CONSTANT ? padded(g, x, axis, before, after, fill) :
					   pad_axis(g, x, axis, before, after, mode);
	}
	return x;
}

static struct value *center_crop_pad(struct node *node)
{
	struct list sizes = list_input(node, 1), axes = list_attribute(node, "axes");
	struct value *x = node->in[0];
	int rank = rank_of(x);

	if (sizes.count != (axes.given ? axes.count : rank))
		return graph_invalid(node->graph, "its shape does not match its axes");
	for (int i = 0; i < sizes.count; i++) {
		int axis = checked_axis(node, axes.given ? axes.item[i] : i, rank);
		s64 growth = clamp_t(s64, sizes.item[i], -1, INT64_MAX / 2) - dim_of(x, axis);

		x = padded(node->graph, x, axis, growth / 2, growth - growth / 2,
			   like(node->graph, x, 0));
	}
	return x;
}

/* Each element's column less its row, in the last two axes of @x. */
static struct value *diagonals(struct graph *g, const struct value *x)
{
	return subtract(g, positions(g, x, rank_of(x) - 1), positions(g, x, rank_of(x) - 2));
}

static struct value *triangle(struct node *node)
{
	struct value *x = node->in[0], *k = optional_input(node, 1), *kept;
	bool upper = integer_attribute(node, "upper", 1);
	struct graph *g = node->graph;

	if (!require_rank(node, x, 2, MAX_RANK))
		return NULL;
	k = k ? as_scalar(g, k) : integer(g, 0);
	kept = upper ? at_most(g, k, diagonals(g, x)) : at_most(g, diagonals(g, x), k);
	return build_select(g, kept, x, like(g, x, 0));
}

static struct value *eye_like(struct node *node)
{
	s64 type = integer_attribute(node, "dtype", 0);
	struct value *x = node->in[0];
	struct graph *g = node->graph;

	if (!require_rank(node, x, 2, 2))
		return NULL;
	return cast_to(g, equal(g, diagonals(g, x), integer(g, integer_attribute(node, "k", 0))),
		       type ?: type_of(x));
}

static struct value *one_hot(struct node *node)
{
	struct graph *g = node->graph;
	struct value *indices = as_int64(g, node->in[0]), *hot;
	int rank = rank_of(node->in[0]) + 1;
	int axis = checked_axis(node, integer_attribute(node, "axis", -1), rank);
	struct value *values = build_reshape(g, node->in[2], SHAPE(2));
	s64 depth = integer_input(node, 1);

	if (!graph_check_shape(g, &SHAPE(depth)))
		return NULL;
	if (node->opset >= 11)
		indices = build_select(g, is_negative(g, indices),
				       add(g, indices, integer(g, depth)), indices);
	hot = equal(g, regroup(g, indices, axis, axis, SHAPE(1)),
		    along_axis(g, counting(g, depth, 0, 1), axis, rank));
	return build_select(g, hot, item_of(g, values, 0, 1), item_of(g, values, 0, 0));
}

static struct value *reverse_sequence(struct node *node)
{
	struct value *x = node->in[0], *steps, *lengths;
	int time = checked_axis(node, integer_attribute(node, "time_axis", 0), rank_of(x));
	int batch = checked_axis(node, integer_attribute(node, "batch_axis", 1), rank_of(x));
	struct graph *g = node->graph;

	steps = positions(g, x, time);
	lengths = along_axis(g, node->in[1], batch, rank_of(x));
	steps = build_select(g, less(g, steps, lengths), subtract(g, plus(g, lengths, -1), steps),
			     steps);
	return build_pick(g, x, build_expand(g, steps, *shape_of(x)), time);
}

const struct onnx_operator indexing_operators[] = {
	{ "CenterCropPad", center_crop_pad, 2, 2 },
	{ "EyeLike", eye_like, 1, 1, .types_itself = true },
	{ "Gather", gather, 2, 2 },
	{ "GatherElements", gather_elements, 2, 2 },
	{ "GatherND", gather_nd, 2, 2 },
	{ "OneHot", one_hot, 3, 3 },
	{ "Pad", pad, 1, 4 },
	{ "ReverseSequence", reverse_sequence, 2, 2 },
	{ "Scatter", scatter_elements, 3, 3 },
	{ "ScatterElements", scatter_elements, 3, 3 },
	{ "ScatterND", scatter_nd, 3, 3 },
	{ "TensorScatter", tensor_scatter, 2, 3 },
	{ "Trilu", triangle, 1, 2 },
	{},
};
