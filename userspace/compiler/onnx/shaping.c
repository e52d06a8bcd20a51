// SPDX-License-Identifier: MIT
/* Operators that make, move or measure data. */
#include <math.h>

#include "compiler/onnx/node.h"

#define MAX_RANGE (1LL << 27)

static struct value *identity(struct node *node)
{
	return node->in[0];
}

static struct value *constant(struct node *node)
{
	static const struct shape scalar;
	struct graph *graph = node->graph;
	const Onnx__Attribute *found = attribute(node, "value");

	if (found && found->tensor)
		return import_weight(graph, found->tensor);
	found = attribute(node, "value_float");
	if (found)
		return constant_scalar(graph, VNEURON_DTYPE_FLOAT32, found->real);
	found = attribute(node, "value_int");
	if (found)
		return constant_of_integers(graph, VNEURON_DTYPE_INT64, &scalar,
					    &(s64){ found->integer });
	found = attribute(node, "value_floats");
	if (found)
		return constant_over(graph, VNEURON_DTYPE_FLOAT32, &SHAPE((s64)found->n_reals),
				     found->reals);
	found = attribute(node, "value_ints");
	if (found)
		return constant_over(graph, VNEURON_DTYPE_INT64, &SHAPE((s64)found->n_integers),
				     found->integers);
	return graph_unsupported(
		graph, "it is sparse, or a string, or has no value; make it a dense tensor");
}

static struct value *constant_of_shape(struct node *node)
{
	const Onnx__Attribute *given = attribute(node, "value");
	struct list sizes = list_input(node, 0);
	struct graph *graph = node->graph;
	struct value *element = given && given->tensor ?
					import_weight(graph, given->tensor) :
					constant_scalar(graph, VNEURON_DTYPE_FLOAT32, 0);

	return build_expand(graph, build_reshape(graph, element, (struct shape){}),
			    shape_from(&sizes));
}

/* 0, step, 2 step and so on, as a constant. */
static struct value *multiples(struct graph *graph, u32 dtype, s64 count, s64 step)
{
	s64 *integers;

	if (count > MAX_RANGE)
		return graph_unsupported(
			graph, "it needs a range of over %lld numbers; use smaller dimensions",
			MAX_RANGE);
	integers = graph_alloc(graph, count, sizeof(*integers));
	for (s64 i = 0; integers && i < count; i++)
		integers[i] = i * step;
	return constant_of_integers(graph, dtype, &SHAPE(count), integers);
}

static struct value *range(struct node *node)
{
	struct graph *graph = node->graph;
	struct value *scalar[3], *steps;
	long double number[3], count;

	attribute(node, "stash_type");
	for (int i = 0; i < 3; i++) {
		constant_input(node, i);
		scalar[i] = build_reshape(graph, node->in[i], (struct shape){});
		if (graph->err)
			return NULL;
		if (vneuron_dtype_is_float(dtype_of(scalar[i])))
			number[i] = constant_real(scalar[i], 0);
		else
			number[i] = constant_integer(scalar[i], 0);
	}
	/* In the operands' own precision, or 0.3 / 0.1 would count differently. */
	if (vneuron_dtype_is_float(dtype_of(scalar[0])))
		count = ceilf((float)(number[1] - number[0]) / (float)number[2]);
	else
		count = ceill((number[1] - number[0]) / number[2]);
	if (!isfinite(count))
		return graph_invalid(graph, "its range has no end");

	steps = multiples(graph, dtype_of(scalar[0]), (s64)fminl(fmaxl(count, 0), MAX_RANGE + 1),
			  1);
	return build_binary(graph, VNEURON_FN_ADD,
			    build_binary(graph, VNEURON_FN_MUL, steps, scalar[2]), scalar[0]);
}

/* Counts a negative position from the end, and clamps the result. */
static s64 clamped_position(s64 position, s64 size, s64 low, s64 high)
{
	return clamp_t(s64, position < 0 ? position + size : position, low, high);
}

static struct value *shape(struct node *node)
{
	const struct shape *input = shape_of(node->in[0]);
	s64 rank = input->rank,
	    start = clamped_position(integer_attribute(node, "start", 0), rank, 0, rank);
	s64 end = clamped_position(integer_attribute(node, "end", rank), rank, start, rank);

	return constant_of_integers(node->graph, VNEURON_DTYPE_INT64, &SHAPE(end - start),
				    input->dim + start);
}

static struct value *reshape(struct node *node)
{
	bool zero_is_a_size = integer_attribute(node, "allowzero", 0);
	const struct shape *input = shape_of(node->in[0]);
	struct list sizes = list_input(node, 1);
	struct shape wanted = shape_from(&sizes), result;
	int inferred = -1;

	for (int axis = 0; axis < sizes.count; axis++) {
		if (sizes.item[axis] == 0 && !zero_is_a_size && axis < input->rank) {
			sizes.item[axis] = input->dim[axis];
		} else if (sizes.item[axis] == -1 && inferred < 0) {
			sizes.item[axis] = 1;
			inferred = axis;
		}
	}
	result = shape_from(&sizes);
	if (inferred >= 0 && graph_check_shape(node->graph, &result)) {
		s64 known = shape_volume(&result);

		if (!known || shape_volume(input) % known)
			return graph_invalid(node->graph, "%s cannot be reshaped to %s",
					     shape_text(input).s, shape_text(&wanted).s);
		result.dim[inferred] = shape_volume(input) / known;
	}
	return build_reshape(node->graph, node->in[0], result);
}

static struct value *flatten(struct node *node)
{
	const struct shape *input = shape_of(node->in[0]);
	s64 stated = integer_attribute(node, "axis", 1);
	int axis = stated == input->rank ? input->rank : checked_axis(node, stated, input->rank);

	return build_reshape(node->graph, node->in[0],
			     SHAPE(shape_span(input, 0, axis),
				   shape_span(input, axis, input->rank)));
}

static struct value *squeeze(struct node *node)
{
	const struct shape *input = shape_of(node->in[0]);
	struct list axes = moved_list(node, "axes", 13, 1);
	u32 mask = axis_mask(node, &axes, input->rank);
	struct shape result = {};

	for (int axis = 0; axis < input->rank; axis++) {
		if (axes.count ? !(mask & BIT(axis)) : input->dim[axis] != 1)
			shape_append(&result, input->dim[axis]);
		else if (input->dim[axis] != 1)
			return graph_invalid(node->graph, "axis %d of %s is not of size 1", axis,
					     shape_text(input).s);
	}
	return build_reshape(node->graph, node->in[0], result);
}

static struct value *unsqueeze(struct node *node)
{
	const struct shape *input = shape_of(node->in[0]);
	struct list axes = moved_list(node, "axes", 13, 1);
	int rank = input->rank + axes.count, from = 0;
	u32 mask = axis_mask(node, &axes, rank);
	struct shape result = {};

	if (!axes.given || __builtin_popcount(mask) != axes.count)
		return graph_invalid(node->graph, "its axes are missing, or name one twice");
	for (int axis = 0; axis < rank; axis++)
		shape_append(&result, mask & BIT(axis) ? 1 : input->dim[from++]);
	return build_reshape(node->graph, node->in[0], result);
}

static struct value *transpose(struct node *node)
{
	struct list axes = list_attribute(node, "perm");
	int rank = rank_of(node->in[0]), order[MAX_RANK];

	if (axes.given && (axes.count != rank || axis_mask(node, &axes, rank) != BIT(rank) - 1))
		return graph_invalid(node->graph, "its perm is no order of %d axes", rank);
	for (int axis = 0; axis < rank; axis++)
		order[axis] = axes.given ? checked_axis(node, axes.item[axis], rank) :
					   rank - 1 - axis;
	return build_transpose(node->graph, node->in[0], order);
}

static struct value *expand(struct node *node)
{
	struct list sizes = list_input(node, 1);

	return build_expand(node->graph, node->in[0], shape_from(&sizes));
}

static struct value *concat(struct node *node)
{
	int axis = checked_axis(node, integer_attribute(node, "axis", 0), rank_of(node->in[0]));

	return build_concat(node->graph, node->in, (int)node->proto->n_inputs, axis);
}

static struct value *slice_axis(struct graph *graph, struct value *x, int axis, s64 start, s64 end,
				s64 step)
{
	s64 size = shape_of(x)->dim[axis], backwards = step < 0, distance;

	if (!step)
		return graph_invalid(graph, "it has a step of 0");
	step = clamp_t(s64, step, -size - 1, size + 1);
	start = clamped_position(start, size, 0, size - backwards);
	end = clamped_position(end, size, -backwards, size - backwards);
	distance = max_t(s64, backwards ? start - end : end - start, 0);
	return build_slice(graph, x, axis, start, DIV_ROUND_UP(distance, backwards ? -step : step),
			   step);
}

static struct value *slice(struct node *node)
{
	struct list starts = moved_list(node, "starts", 10, 1),
		    ends = moved_list(node, "ends", 10, 2);
	struct list axes = moved_list(node, "axes", 10, 3), steps = list_input(node, 4);
	struct value *x = node->in[0];

	if (!starts.given || ends.count != starts.count ||
	    (axes.given && axes.count != starts.count) ||
	    (steps.given && steps.count != starts.count))
		return graph_invalid(node->graph,
				     "its starts, ends, axes and steps differ in length");
	for (int i = 0; i < starts.count; i++) {
		int axis = checked_axis(node, axes.given ? axes.item[i] : i, rank_of(node->in[0]));

		if (node->graph->err)
			return NULL;
		x = slice_axis(node->graph, x, axis, starts.item[i], ends.item[i],
			       steps.given ? steps.item[i] : 1);
	}
	return x;
}

static struct value *split(struct node *node)
{
	const Onnx__Attribute *stated = node->opset < 13 ? attribute(node, "split") : NULL;
	struct value *x = node->in[0];
	int axis = checked_axis(node, integer_attribute(node, "axis", 0), rank_of(x));
	s64 parts = (s64)node->proto->n_outputs, size = shape_of(x)->dim[axis], start = 0;
	const struct value *sizes = constant_input(node, 1);
	struct graph *graph = node->graph;

	if (stated)
		sizes = constant_over(graph, VNEURON_DTYPE_INT64, &SHAPE((s64)stated->n_integers),
				      stated->integers);
	if (integer_attribute(node, "num_outputs", parts) != parts ||
	    (sizes && shape_volume(shape_of(sizes)) != parts))
		return graph_invalid(graph, "its sizes do not match its %lld outputs", parts);

	for (s64 i = 0; i < parts && !graph->err; i++) {
		s64 count = sizes ? constant_integer(sizes, i) :
				    min(DIV_ROUND_UP(size, parts), size - start);

		if (count < 0 || count > size - start || (i == parts - 1 && count != size - start))
			return graph_invalid(graph, "its sizes do not add up to %lld", size);
		node->out[i] = build_slice(graph, x, axis, start, count, 1);
		start += count;
	}
	return node->out[0];
}

static struct value *gather(struct node *node)
{
	int axis = checked_axis(node, integer_attribute(node, "axis", 0), rank_of(node->in[0]));

	return build_gather(node->graph, node->in[0], node->in[1], axis);
}

/*
 * One gather, from the data with its indexed axes flattened. Each coordinate is
 * looked up in a table of its offsets, which checks it and wraps a negative one.
 */
static struct value *gather_nd(struct node *node)
{
	struct value *data = node->in[0], *indices = node->in[1], *offsets;
	s64 batch_rank = integer_attribute(node, "batch_dims", 0);
	int last = rank_of(indices) - 1, batch = (int)batch_rank, end;
	const struct shape *from = shape_of(data);
	struct graph *graph = node->graph;
	struct shape points, batches, flat;

	if (batch_rank < 0 || batch_rank > last || shape_last(shape_of(indices)) < 1 ||
	    batch_rank + shape_last(shape_of(indices)) > from->rank)
		return graph_invalid(graph, "indices of shape %s do not fit data of shape %s",
				     shape_text(shape_of(indices)).s, shape_text(from).s);
	end = batch + (int)shape_last(shape_of(indices));
	points = shape_prefix(*shape_of(indices), last);
	batches = shape_prefix(*from, batch);
	while (batches.rank < last)
		shape_append(&batches, 1);

	offsets = multiples(graph, VNEURON_DTYPE_INT64, shape_volume(&batches),
			    shape_span(from, batch, end));
	offsets = build_reshape(graph, offsets, batches);
	for (int axis = batch; axis < end; axis++) {
		struct value *table = multiples(graph, VNEURON_DTYPE_INT64, from->dim[axis],
						shape_span(from, axis + 1, end));
		struct value *coordinate = build_slice(graph, indices, last, axis - batch, 1, 1);

		offsets = build_binary(graph, VNEURON_FN_ADD, offsets,
				       build_gather(graph, table,
						    build_reshape(graph, coordinate, points), 0));
	}
	flat = SHAPE(shape_span(from, 0, end));
	shape_append_axes(&flat, from, end, from->rank);
	return build_gather(graph, build_reshape(graph, data, flat), offsets, 0);
}

const struct onnx_operator shape_operators[] = {
	{ "Concat", concat, 1, VARIADIC },
	{ "Constant", constant, 0, 0 },
	{ "ConstantOfShape", constant_of_shape, 1, 1 },
	{ "Expand", expand, 2, 2 },
	{ "Flatten", flatten, 1, 1 },
	{ "Gather", gather, 2, 2 },
	{ "GatherND", gather_nd, 2, 2 },
	{ "Identity", identity, 1, 1 },
	{ "Range", range, 3, 3 },
	{ "Reshape", reshape, 2, 2 },
	{ "Shape", shape, 1, 1 },
	{ "Slice", slice, 1, 5 },
	{ "Split", split, 1, 2 },
	{ "Squeeze", squeeze, 1, 2 },
	{ "Transpose", transpose, 1, 1 },
	{ "Unsqueeze", unsqueeze, 1, 2 },
	{},
};
