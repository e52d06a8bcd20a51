// SPDX-License-Identifier: MIT
#include "compiler/graph/build.h"

#include <math.h>

#include "compiler/graph/compose.h"
#include "compiler/graph/narrow.h"
#include "compiler/lowering/lower.h"

struct value *value_finish(struct graph *graph, struct value *value)
{
	if (!value || graph->err)
		return NULL;
	if (!shape_volume(shape_of(value)))
		return constant_of_reals(graph, dtype_of(value), shape_of(value), NULL);
	if (!has_constant_inputs(value))
		return value;
	lower_value(graph, value);
	value->folded_from = value->kind;
	value->kind = VALUE_CONSTANT;
	return graph->err ? NULL : value;
}

struct value *build_filled(struct graph *graph, u32 dtype, struct shape shape, float real)
{
	return build_expand(graph, constant_scalar(graph, dtype, real), shape);
}

bool require_same_type(struct graph *graph, const struct value *a, const struct value *b)
{
	if (!graph->err && dtype_of(a) != dtype_of(b))
		graph_invalid(graph, "its operands are %s and %s, and must be of one type",
			      vn_dtype_name(dtype_of(a)), vn_dtype_name(dtype_of(b)));
	return !graph->err;
}

static bool require_float32(struct graph *graph, const struct value *x)
{
	if (!graph->err && dtype_of(x) != VNEURON_DTYPE_FLOAT32)
		graph_unsupported(
			graph, "it is supported on floating point and not on %s; cast its operand",
			vn_dtype_name(dtype_of(x)));
	return !graph->err;
}

static bool broadcast_into(struct graph *graph, struct shape *shape, const struct shape *other)
{
	if (!graph->err && !shape_broadcast(shape, shape, other))
		graph_invalid(graph, "the shapes %s and %s do not broadcast", shape_text(shape).s,
			      shape_text(other).s);
	return !graph->err;
}

struct value *build_reshape(struct graph *graph, struct value *x, struct shape shape)
{
	if (!graph_check_shape(graph, &shape))
		return NULL;
	if (shape_volume(&shape) != shape_volume(shape_of(x)))
		return graph_invalid(graph, "%s cannot be reshaped to %s",
				     shape_text(shape_of(x)).s, shape_text(&shape).s);
	if (x->kind == VALUE_RESHAPE)
		x = x->in[0];
	if (shape_equal(&shape, shape_of(x)))
		return x;
	return value_finish(graph, value_new(graph, VALUE_RESHAPE, dtype_of(x), &shape, INPUTS(x)));
}

struct value *build_view(struct graph *graph, struct value *x, const struct shape *shape,
			 struct axis_map map)
{
	struct value *value = value_new(graph, VALUE_VIEW, dtype_of(x), shape, INPUTS(x));

	if (value)
		value->map = map;
	return value_finish(graph, value);
}

struct value *build_transpose(struct graph *graph, struct value *x, const int *order)
{
	struct shape shape = {};

	if (graph->err)
		return NULL;
	for (int axis = 0; axis < rank_of(x); axis++)
		shape_append(&shape, shape_of(x)->dim[order[axis]]);
	return build_view(graph, x, &shape, map_permutation(order, shape.rank));
}

struct value *build_swap_axes(struct graph *graph, struct value *x, int a, int b)
{
	int order[MAX_RANK];

	for (int axis = 0; axis < MAX_RANK; axis++)
		order[axis] = axis == a ? b : axis == b ? a : axis;
	return a == b ? x : build_transpose(graph, x, order);
}

struct value *build_expand(struct graph *graph, struct value *x, struct shape shape)
{
	if (!graph_check_shape(graph, &shape) || !broadcast_into(graph, &shape, shape_of(x)))
		return NULL;
	if (shape_equal(&shape, shape_of(x)))
		return x;
	return build_view(graph, x, &shape, map_broadcast(shape_of(x), &shape));
}

struct value *build_slice(struct graph *graph, struct value *x, int axis, s64 start, s64 count,
			  s64 step)
{
	struct axis_map map = map_permutation(NULL, MAX_RANK);
	struct shape shape;

	if (graph->err)
		return NULL;
	shape = *shape_of(x);
	if (count == shape.dim[axis] && step == 1)
		return x;
	shape.dim[axis] = count;
	map.start[axis] = start;
	map.step[axis] = count > 1 ? step : 1;
	return build_view(graph, x, &shape, map);
}

struct value *build_concat(struct graph *graph, struct value *const *parts, int count, int axis)
{
	struct value *value;
	struct shape shape;
	s64 total = 0;

	if (graph->err)
		return NULL;
	shape = *shape_of(parts[0]);
	for (int i = 0; i < count; i++) {
		shape.dim[axis] = shape_of(parts[i])->dim[axis];
		if (!require_same_type(graph, parts[0], parts[i]) ||
		    !shape_equal(&shape, shape_of(parts[i])))
			return graph_invalid(graph, "%s and %s cannot be joined along axis %d",
					     shape_text(shape_of(parts[0])).s,
					     shape_text(shape_of(parts[i])).s, axis);
		total += shape.dim[axis];
	}
	shape.dim[axis] = total;
	value = value_new(graph, VALUE_CONCAT, dtype_of(parts[0]), &shape, parts, count);
	if (value)
		value->axis = axis;
	return value_finish(graph, value);
}

static bool require_indices(struct graph *graph, const struct value *data,
			    const struct value *indices, int axis)
{
	if (dtype_of(indices) != VNEURON_DTYPE_INT32 && dtype_of(indices) != VNEURON_DTYPE_INT64)
		graph_invalid(graph, "its indices are %s, and must be int32 or int64",
			      vn_dtype_name(dtype_of(indices)));
	else if (!dim_of(data, axis) && shape_volume(shape_of(indices)))
		graph_invalid(graph, "it indexes an axis of size 0");
	return !graph->err;
}

static bool require_element_indices(struct graph *graph, const struct value *data,
				    const struct value *indices, int axis)
{
	bool fits = rank_of(data) == rank_of(indices);

	for (int other = 0; fits && other < rank_of(data); other++)
		fits = other == axis || dim_of(indices, other) <= dim_of(data, other);
	if (!fits)
		graph_invalid(graph, "indices of shape %s do not fit data of shape %s",
			      shape_text(shape_of(indices)).s, shape_text(shape_of(data)).s);
	return require_indices(graph, data, indices, axis);
}

struct value *build_pick(struct graph *graph, struct value *data, struct value *indices, int axis)
{
	struct value *value;

	if (!require_element_indices(graph, data, indices, axis))
		return NULL;
	value = value_new(graph, VALUE_PICK, dtype_of(data), shape_of(indices),
			  INPUTS(data, indices));
	if (value)
		value->axis = axis;
	return value_finish(graph, value);
}

struct value *build_scatter(struct graph *graph, u32 function, struct value *data,
			    struct value *indices, struct value *updates, int axis)
{
	struct value *value;

	indices = build_expand(graph, indices, *shape_of(updates));
	if (!require_same_type(graph, data, updates) ||
	    !require_element_indices(graph, data, indices, axis))
		return NULL;
	if (!shape_equal(shape_of(indices), shape_of(updates)))
		return graph_invalid(graph, "updates of shape %s do not fit indices of shape %s",
				     shape_text(shape_of(updates)).s,
				     shape_text(shape_of(indices)).s);
	value = value_new(graph, VALUE_SCATTER, dtype_of(data), shape_of(data),
			  INPUTS(data, indices, updates));
	if (value) {
		value->function = function;
		value->axis = axis;
	}
	return value_finish(graph, value);
}

struct value *build_gather(struct graph *graph, struct value *data, struct value *indices, int axis)
{
	struct value *value;
	struct shape shape;

	if (!require_indices(graph, data, indices, axis))
		return NULL;
	shape = shape_prefix(*shape_of(data), axis);
	shape_append_axes(&shape, shape_of(indices), 0, rank_of(indices));
	shape_append_axes(&shape, shape_of(data), axis + 1, rank_of(data));
	value = value_new(graph, VALUE_GATHER, dtype_of(data), &shape, INPUTS(data, indices));
	if (value)
		value->axis = axis;
	return value_finish(graph, value);
}

static struct value *new_elementwise(struct graph *graph, u32 function, u32 dtype,
				     struct value *const *in, int count)
{
	struct shape shape = {};
	struct value *value;

	if (!vneuron_function_takes(function, is_real(in[0])))
		return graph_unsupported(graph,
					 "it is supported on %s and not on %s; cast its operand",
					 is_real(in[0]) ? "integers" : "floating point",
					 vn_dtype_name(dtype_of(in[0])));
	for (int i = 0; i < count; i++)
		broadcast_into(graph, &shape, shape_of(in[i]));
	value = value_new(graph, VALUE_ELEMENTWISE, dtype, &shape, in, count);
	if (value)
		value->function = function;
	return value;
}

struct value *build_elementwise(struct graph *graph, u32 function, u32 dtype,
				struct value *const *in, int count)
{
	return graph->err ? NULL :
			    value_finish(graph, new_elementwise(graph, function, dtype, in, count));
}

struct value *build_unary(struct graph *graph, u32 function, struct value *x)
{
	return build_elementwise(graph, function, dtype_of(x), INPUTS(x));
}

struct value *build_binary(struct graph *graph, u32 function, struct value *a, struct value *b)
{
	bool compares = function >= VNEURON_FN_EQUAL && function <= VNEURON_FN_LESS_EQUAL;

	if (!require_same_type(graph, a, b))
		return NULL;
	return value_finish(graph, new_elementwise(graph, function,
						   compares ? VNEURON_DTYPE_BOOL : dtype_of(a),
						   INPUTS(a, b)));
}

struct value *build_with_scalar(struct graph *graph, u32 function, struct value *x, float scalar)
{
	if (graph->err)
		return NULL;
	return build_binary(graph, function, x, constant_scalar(graph, dtype_of(x), scalar));
}

struct value *build_cast(struct graph *graph, struct value *x, u32 dtype)
{
	struct value *value;

	if (graph->err || dtype_of(x) == dtype)
		return x;
	if (x->as_real && dtype == VNEURON_DTYPE_FLOAT32)
		return x->as_real;
	value = value_finish(graph, new_elementwise(graph, VNEURON_FN_IDENTITY, dtype, INPUTS(x)));
	inherit_narrow(graph, value, x);
	return value;
}

struct value *build_bitcast(struct graph *graph, struct value *x, u32 dtype)
{
	if (vneuron_dtype_size(dtype) != vneuron_dtype_size(dtype_of(x)))
		return graph_invalid(graph, "%s and %s differ in size", vn_dtype_name(dtype_of(x)),
				     vn_dtype_name(dtype));
	return value_finish(graph, value_new(graph, VALUE_BITCAST, dtype, shape_of(x), INPUTS(x)));
}

struct value *build_with_scalars(struct graph *graph, u32 function, struct value *x, float alpha,
				 float beta)
{
	struct value *value;

	if (graph->err)
		return NULL;
	value = new_elementwise(graph, function, dtype_of(x), INPUTS(x));
	if (value) {
		value->alpha = alpha;
		value->beta = beta;
	}
	return value_finish(graph, value);
}

struct value *build_clip(struct graph *graph, struct value *x, float low, float high)
{
	return build_with_scalars(graph, VNEURON_FN_CLIP, x, low, high);
}

/* A constant goes through the type itself, in which it can then be stored. */
struct value *build_rounding(struct graph *graph, struct value *x, u32 dtype)
{
	if (is_constant(x))
		return build_cast(graph, build_cast(graph, x, dtype), VNEURON_DTYPE_FLOAT32);
	return build_unary(graph,
			   dtype == VNEURON_DTYPE_FLOAT16 ? VNEURON_FN_TO_FLOAT16 :
							    VNEURON_FN_TO_BFLOAT16,
			   x);
}

struct value *build_select(struct graph *graph, struct value *condition, struct value *yes,
			   struct value *no)
{
	if (!require_same_type(graph, yes, no))
		return NULL;
	if (dtype_of(condition) != VNEURON_DTYPE_BOOL)
		return graph_invalid(graph, "its condition is %s, and must be bool",
				     vn_dtype_name(dtype_of(condition)));
	return value_finish(graph, new_elementwise(graph, VNEURON_FN_SELECT, dtype_of(yes),
						   INPUTS(yes, no, condition)));
}

struct value *build_rotation(struct graph *graph, struct value *const in[4])
{
	for (int i = 0; i < 4; i++)
		if (!require_float32(graph, in[i]))
			return NULL;
	return value_finish(graph,
			    new_elementwise(graph, VNEURON_FN_ROTATE, dtype_of(in[0]), in, 4));
}

static float neutral_of(u32 function, u32 dtype)
{
	if (function == VNEURON_FN_MAX)
		return dtype == VNEURON_DTYPE_BOOL ? 0 : -INFINITY;
	if (function == VNEURON_FN_MIN)
		return INFINITY;
	return function == VNEURON_FN_MUL ? 1 : 0;
}

/* NOLINTBEGIN(misc-no-recursion): an axis is cut only once */
static struct value *reduce_in_pieces(struct graph *graph, u32 function, struct value *x, int axis)
{
	const s64 piece = 1 << 16, count = dim_of(x, axis) / piece;
	struct shape shape = *shape_of(x);
	s64 outer = shape_span(&shape, 0, axis), inner = shape_span(&shape, axis + 1, shape.rank);
	struct value *rows = build_reshape(graph, x, SHAPE(outer, shape.dim[axis], inner));
	struct value *rest = build_slice(graph, rows, 1, count * piece, shape.dim[axis] % piece, 1);

	rows = build_reshape(graph, build_slice(graph, rows, 1, 0, count * piece, 1),
			     SHAPE(outer, count, piece, inner));
	rows = build_reshape(graph, build_reduce(graph, function, rows, BIT(2)),
			     SHAPE(outer, count, inner));
	rows = build_reduce(graph, function, build_concat(graph, INPUTS(rows, rest), 1), BIT(1));
	shape.dim[axis] = 1;
	return build_reshape(graph, rows, shape);
}

struct value *build_reduce(struct graph *graph, u32 function, struct value *x, u32 axes)
{
	struct value *value;
	struct shape shape;

	if (graph->err)
		return NULL;
	shape = *shape_of(x);
	for (int axis = 0; axis < shape.rank; axis++)
		if (axes & BIT(axis))
			shape.dim[axis] = 1;
	if (shape_equal(&shape, shape_of(x)))
		return x;
	if (!shape_volume(shape_of(x)))
		return build_filled(graph, dtype_of(x), shape, neutral_of(function, dtype_of(x)));

	/* Too much for one instruction. */
	if (shape_volume(shape_of(x)) / shape_volume(&shape) > VNEURON_MAX_DEPTH) {
		u32 dtype = dtype_of(x);

		if (is_real(x))
			x = build_cast(graph, x, VNEURON_DTYPE_FLOAT32);
		for (int axis = MAX_RANK; axis--;)
			if (axis < shape.rank && (axes & BIT(axis)))
				x = dim_of(x, axis) > VNEURON_MAX_DEPTH ?
					    reduce_in_pieces(graph, function, x, axis) :
					    build_reduce(graph, function, x, BIT(axis));
		return build_cast(graph, x, dtype);
	}

	value = value_new(graph, VALUE_REDUCE, dtype_of(x), &shape, INPUTS(x));
	if (value)
		value->function = function;
	return value_finish(graph, value);
}
/* NOLINTEND(misc-no-recursion) */

struct value *build_mean(struct graph *graph, struct value *x, u32 axes)
{
	/* The sum and the count may not fit a type that the mean does. */
	struct value *sum = build_reduce(graph, VNEURON_FN_ADD,
					 build_cast(graph, x, VNEURON_DTYPE_FLOAT32), axes);

	return build_cast(graph,
			  build_with_scalar(graph, VNEURON_FN_DIV, sum,
					    (float)shape_count(shape_of(x), axes)),
			  dtype_of(x));
}

/* For rows too long for the instruction. */
static struct value *normalize_in_steps(struct graph *g, u32 norm, struct value *x, float epsilon)
{
	u32 last = BIT(rank_of(x) - 1);
	struct value *powers, *sum;

	if (norm >= VNEURON_NORM_LAYER) {
		if (norm == VNEURON_NORM_LAYER)
			x = subtract(g, x, build_mean(g, x, last));
		return divide(g, x,
			      square_root(g, plus(g, build_mean(g, multiply(g, x, x), last),
						  epsilon)));
	}
	x = subtract(g, x, build_reduce(g, VNEURON_FN_MAX, x, last));
	powers = exponential(g, x);
	sum = sum_over(g, powers, last);
	if (norm == VNEURON_NORM_LOG_SOFTMAX)
		return subtract(g, x, logarithm(g, sum));
	x = divide(g, powers, sum);
	return norm == VNEURON_NORM_SOFTMAX ? x : build_select(g, is_nan(g, sum), like(g, x, 0), x);
}

struct value *build_normalize(struct graph *graph, u32 norm, struct value *x, float epsilon)
{
	struct value *value;

	if (!require_float32(graph, x))
		return NULL;
	if (rank_of(x) && dim_of(x, -1) > VNEURON_MAX_DEPTH)
		return normalize_in_steps(graph, norm, x, epsilon);
	value = value_new(graph, VALUE_NORMALIZE, dtype_of(x), shape_of(x), INPUTS(x));
	if (value) {
		value->function = norm;
		value->alpha = epsilon;
	}
	return value_finish(graph, value);
}

struct value *new_matmul(struct graph *graph, struct value *const *in, int count)
{
	const struct value *a = in[IN_LEFT], *b = in[IN_RIGHT];
	struct shape shape = shape_prefix(*shape_of(a), rank_of(a) - 2);
	struct shape batch = shape_prefix(*shape_of(b), rank_of(b) - 2);

	if (dim_of(a, -1) != dim_of(b, -2) || !shape_broadcast(&shape, &shape, &batch))
		return refuse_product(graph, a, b);
	shape_append(&shape, dim_of(a, -2));
	shape_append(&shape, dim_of(b, -1));
	return value_new(graph, VALUE_MATMUL, VNEURON_DTYPE_FLOAT32, &shape, in, count);
}

struct value *build_matmul(struct graph *graph, struct value *a, struct value *b)
{
	/* A decoder's other products are of positions, or with the cache, which rounds by itself. */
	u32 flags = !graph->decoder || (is_constant(b) && !is_constant(a)) ? rounding_flags(graph) :
									     0;
	struct value *value;

	if (!require_same_type(graph, a, b) || !require_float32(graph, a))
		return NULL;
	if (flags && is_constant(b))
		b = build_rounding(graph, b, graph->options->precision);
	value = new_matmul(graph, INPUTS(a, b));
	if (!value)
		return NULL;
	if (!dim_of(a, -1))
		return build_filled(graph, dtype_of(a), *shape_of(value), 0);
	value->flags = flags;
	return value_finish(graph, value);
}

static struct value *new_windowed(struct graph *graph, enum value_kind kind, s64 channels,
				  const struct slide slide[2], struct value *const *in, int count)
{
	struct shape shape = SHAPE(shape_of(in[0])->dim[0], channels, slide[0].outputs,
				   slide[1].outputs);
	struct value *value;

	if (!shape_span(shape_of(in[0]), 1, 4))
		return graph_unsupported(
			graph, "its image, %s, has no pixels or no channels; give it some",
			shape_text(shape_of(in[0])).s);
	value = value_new(graph, kind, VNEURON_DTYPE_FLOAT32, &shape, in, count);
	if (value) {
		value->window[0] = slide[0].window;
		value->window[1] = slide[1].window;
	}
	return value;
}

struct value *new_conv(struct graph *graph, struct value *const *in, int count, s64 groups,
		       const struct slide slide[2])
{
	const s64 *dim = shape_of(in[IN_RIGHT])->dim;
	struct value *value;

	if (groups < 1 || groups > VNEURON_MAX_DIM || dim[0] % groups ||
	    dim[1] * groups != dim_of(in[IN_LEFT], 1))
		return refuse_groups(graph, in[IN_LEFT], in[IN_RIGHT], groups);
	value = new_windowed(graph, VALUE_CONV, dim[0], slide, in, count);
	if (value)
		value->groups = groups;
	return value;
}

struct value *build_conv(struct graph *graph, struct value *x, struct value *filters, s64 groups,
			 const struct slide slide[2])
{
	struct value *value;

	if (!require_same_type(graph, x, filters) || !require_float32(graph, x))
		return NULL;
	if (rounding_flags(graph))
		filters = build_rounding(graph, filters, graph->options->precision);
	value = new_conv(graph, INPUTS(x, filters), groups, slide);
	if (value)
		value->flags = rounding_flags(graph);
	return value_finish(graph, value);
}

struct value *build_pool(struct graph *graph, u32 function, struct value *x,
			 const struct slide slide[2])
{
	struct value *value;

	if (!require_float32(graph, x))
		return NULL;
	value = new_windowed(graph, VALUE_POOL, shape_of(x)->dim[1], slide, INPUTS(x));
	if (value)
		value->function = function;
	return value_finish(graph, value);
}

struct value *refuse_product(struct graph *graph, const struct value *a, const struct value *b)
{
	return graph_invalid(graph, "%s cannot be multiplied by %s", shape_text(shape_of(a)).s,
			     shape_text(shape_of(b)).s);
}

struct value *refuse_groups(struct graph *graph, const struct value *x, const struct value *filters,
			    s64 groups)
{
	return graph_invalid(
		graph, "weights of shape %s in %lld groups do not fit an input of %lld channels",
		shape_text(shape_of(filters)).s, groups, shape_of(x)->dim[1]);
}
