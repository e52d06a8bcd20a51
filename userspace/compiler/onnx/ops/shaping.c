// SPDX-License-Identifier: MIT
/* Operators that make, move or measure data. */
#include <math.h>

#include "compiler/onnx/decoder_ports.h"
#include "compiler/onnx/node.h"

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
	found = attribute(node, "sparse_value");
	if (found && found->sparse)
		return import_sparse_weight(graph, found->sparse);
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
		graph,
		"it is a string, which is not supported, or has no value; make it a tensor of numbers");
}

static struct value *constant_of_shape(struct node *node)
{
	const Onnx__Attribute *given = attribute(node, "value");
	struct list sizes = list_input(node, 0);
	struct graph *graph = node->graph;
	struct value *element = given && given->tensor ?
					import_weight(graph, given->tensor) :
					constant_scalar(graph, VNEURON_DTYPE_FLOAT32, 0);

	return typed_as(graph, build_expand(graph, as_scalar(graph, element), shape_from(&sizes)),
			type_of(element), element && element->rounded);
}

/* More than any tensor holds, so that it is refused as such. */
#define MAX_COUNT (1LL << 62)

static struct value *endless_range(struct graph *graph)
{
	return graph_invalid(graph, "its range has no end");
}

static struct value *integer_range(struct graph *graph, s64 start, s64 limit, s64 step)
{
	bool rises = step > 0;
	u64 distance = rises ? (u64)limit - start : (u64)start - limit, count = 0;

	if (!step)
		return endless_range(graph);
	if (rises ? start < limit : start > limit)
		count = (distance - 1) / (rises ? (u64)step : -(u64)step) + 1;
	return counting(graph, (s64)min_t(u64, count, MAX_COUNT), start, step);
}

/* In double, as PyTorch, NumPy and ONNX Runtime count: 0.3f is just over three times 0.1f. */
static struct value *real_range(struct graph *graph, double start, double limit, double step)
{
	double steps = ceil((limit - start) / step);
	float *reals;
	s64 count;

	if (!isfinite(steps))
		return endless_range(graph);
	count = (s64)fmin(fmax(steps, 0), (double)MAX_COUNT);
	reals = graph_alloc_constant(graph, count, sizeof(*reals));
	for (s64 i = 0; reals && i < count; i++)
		reals[i] = (float)(start + (double)i * step);
	return constant_over(graph, VNEURON_DTYPE_FLOAT32, &SHAPE(count), reals);
}

static struct value *range(struct node *node)
{
	struct graph *graph = node->graph;
	struct value *scalar[3];

	attribute(node, "stash_type");
	for (int i = 0; i < 3; i++)
		constant_input(node, i);
	for (int i = 0; i < 3; i++)
		scalar[i] = as_scalar(graph, node->in[i]);
	if (!require_same_type(graph, scalar[0], scalar[1]) ||
	    !require_same_type(graph, scalar[0], scalar[2]))
		return NULL;
	if (is_real(scalar[0]))
		return real_range(graph, constant_real(scalar[0], 0), constant_real(scalar[1], 0),
				  constant_real(scalar[2], 0));
	return build_cast(graph,
			  integer_range(graph, constant_integer(scalar[0], 0),
					constant_integer(scalar[1], 0),
					constant_integer(scalar[2], 0)),
			  dtype_of(scalar[0]));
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

static struct value *element_count(struct node *node)
{
	return integer(node->graph, shape_volume(shape_of(node->in[0])));
}

static struct value *reshape(struct node *node)
{
	bool zero_is_a_size = integer_attribute(node, "allowzero", 0);
	const struct shape *input = shape_of(node->in[0]);
	struct list sizes = optional_input(node, 1) ? list_input(node, 1) :
						      list_attribute(node, "shape");
	struct shape wanted = shape_from(&sizes), result;
	int inferred = -1;

	if (!sizes.given)
		return graph_invalid(node->graph, "its shape is missing");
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
	learn_cache_width(node->graph, node->in[0], node->in[node->proto->n_inputs - 1]);
	return build_concat(node->graph, node->in, (int)node->proto->n_inputs,
			    axis_attribute(node, 1));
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
	int axis = axis_attribute(node, 0);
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

static struct value *tile(struct node *node)
{
	struct list repeats = list_input(node, 1);
	struct value *x = node->in[0];
	struct graph *g = node->graph;

	if (repeats.count != rank_of(x))
		return graph_invalid(g, "it has %d repeats for %d axes", repeats.count, rank_of(x));
	for (int axis = repeats.count; axis-- && !g->err;) {
		struct shape copies;

		if (repeats.item[axis] == 1)
			continue;
		x = regroup(g, x, axis, axis, SHAPE(1));
		copies = *shape_of(x);
		copies.dim[axis] = repeats.item[axis];
		x = merge_axes(g, build_expand(g, x, copies), axis, axis + 2);
	}
	return x;
}

static s64 block_size(struct node *node)
{
	s64 size = integer_attribute(node, "blocksize", 0);

	if (size < 1 || size > VNEURON_MAX_DIM)
		graph_invalid(node->graph, "its blocksize is %lld", size);
	return require_rank(node, node->in[0], 4, 4) ? size : 1;
}

static struct value *depth_to_space(struct node *node)
{
	bool channels_first = choice_attribute(node, "mode", CHOICES("DCR", "CRD"));
	s64 side = block_size(node), channels = dim_of(node->in[0], 1) / side / side;
	struct graph *g = node->graph;
	struct value *x = regroup(g, node->in[0], 1, 2,
				  channels_first ? SHAPE(channels, side, side) :
						   SHAPE(side, side, channels));

	x = build_transpose(g, x,
			    channels_first ? (const int[]){ 0, 1, 4, 2, 5, 3 } :
					     (const int[]){ 0, 3, 4, 1, 5, 2 });
	return merge_axes(g, merge_axes(g, x, 4, 6), 2, 4);
}

static struct value *space_to_depth(struct node *node)
{
	bool channels_first = choice_attribute(node, "mode", CHOICES("DCR", "CRD"));
	struct value *x = node->in[0];
	struct graph *g = node->graph;
	s64 side = block_size(node);

	x = regroup(g, x, 2, 4, SHAPE(dim_of(x, 2) / side, side, dim_of(x, 3) / side, side));
	x = build_transpose(g, x,
			    channels_first ? (const int[]){ 0, 1, 3, 5, 2, 4 } :
					     (const int[]){ 0, 3, 5, 1, 2, 4 });
	return merge_axes(g, x, 1, 4);
}

const struct onnx_operator shape_operators[] = {
	{ "Concat", concat, 1, VARIADIC },
	{ "Constant", constant, 0, 0, .types_itself = true },
	{ "ConstantOfShape", constant_of_shape, 1, 1, .types_itself = true },
	{ "DepthToSpace", depth_to_space, 1, 1 },
	{ "Expand", expand, 2, 2 },
	{ "Flatten", flatten, 1, 1 },
	{ "Identity", identity, 1, 1, .types_itself = true, .takes_sequences = true },
	{ "Range", range, 3, 3, .widens = true },
	{ "Reshape", reshape, 1, 2 },
	{ "Shape", shape, 1, 1 },
	{ "Size", element_count, 1, 1 },
	{ "Slice", slice, 1, 5 },
	{ "SpaceToDepth", space_to_depth, 1, 1 },
	{ "Split", split, 1, 2 },
	{ "Squeeze", squeeze, 1, 2 },
	{ "Tile", tile, 2, 2 },
	{ "Transpose", transpose, 1, 1 },
	{ "Unsqueeze", unsqueeze, 1, 2 },
	{},
};
