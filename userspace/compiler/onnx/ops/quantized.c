// SPDX-License-Identifier: MIT
/* Quantised operators. Their sums are in float32, in pieces so short that each is exact. */
#include "compiler/graph/narrow.h"
#include "compiler/onnx/ops/convolution.h"

/* 255 * 255 * this is under 2^24. */
#define EXACT_TERMS 256

/* A scale or zero point, shaped to broadcast over input 0: one in all, along an axis, or by blocks. */
static struct value *spread_over(struct node *node, struct value *parameter)
{
	s64 block = integer_attribute(node, "block_size", 0);
	const struct value *x = node->in[0];
	struct graph *g = node->graph;
	int axis;

	attribute(node, "axis");
	if (shape_volume(shape_of(parameter)) == 1)
		return as_scalar(g, parameter);
	axis = axis_attribute(node, 1);
	if (block <= 0)
		return along_axis(g, parameter, axis, rank_of(x));
	if (!require_rank(node, parameter, rank_of(x), rank_of(x)))
		return NULL;
	return build_gather(g, parameter,
			    divide(g, counting(g, dim_of(x, axis), 0, 1), integer(g, block)), axis);
}

static u32 dtype_attribute(struct node *node, const char *name, u32 otherwise)
{
	s64 type = integer_attribute(node, name, 0);

	return type ? import_dtype(node->graph, type) : otherwise;
}

/* Rounds @x, which counts steps of the scale. The cast saturates. */
static struct value *to_steps(struct graph *g, struct value *x, struct value *zero_point)
{
	x = build_unary(g, VNEURON_FN_ROUND, as_float32(g, x));
	return build_cast(g, apply_onto(g, VNEURON_FN_ADD, x, as_float32(g, zero_point)),
			  dtype_of(zero_point));
}

static struct value *quantize(struct node *node)
{
	u32 precision = dtype_attribute(node, "precision", dtype_of(node->in[1]));
	u32 dtype = dtype_attribute(node, "output_dtype", VNEURON_DTYPE_UINT8);
	struct value *zero_point = optional_input(node, 2), *x;
	struct graph *g = node->graph;

	/* It concerns only the 8-bit floating-point types. */
	attribute(node, "saturate");
	if (g->err)
		return NULL;
	if (!vneuron_dtype_is_float(precision))
		precision = VNEURON_DTYPE_FLOAT32;
	x = apply_onto(g, VNEURON_FN_DIV, build_cast(g, node->in[0], precision),
		       build_cast(g, spread_over(node, node->in[1]), precision));
	return to_steps(g, x,
			zero_point ? spread_over(node, zero_point) : constant_scalar(g, dtype, 0));
}

/* @zero_point is optional. */
static struct value *centred(struct graph *g, struct value *x, struct value *zero_point)
{
	/* Bytes are exact in float32, which is faster. */
	u32 dtype = dtype_of(x) == VNEURON_DTYPE_INT32 ? VNEURON_DTYPE_INT64 :
							 VNEURON_DTYPE_FLOAT32;

	if (zero_point)
		x = apply_onto(g, VNEURON_FN_SUB, build_cast(g, x, dtype),
			       build_cast(g, zero_point, dtype));
	return as_float32(g, x);
}

/* @zero_point is optional. */
static bool is_weight_matrix(const struct value *x, const struct value *zero_point)
{
	return is_constant(x) && rank_of(x) == 2 && shape_volume(shape_of(x)) &&
	       (dtype_of(x) == VNEURON_DTYPE_INT8 || dtype_of(x) == VNEURON_DTYPE_UINT8) &&
	       (!zero_point || (is_constant(zero_point) && dtype_of(zero_point) == dtype_of(x)));
}

/* NULL, with no failure, unless input 0 is a matrix of weights. */
static struct value *dequantize_weights(struct node *node)
{
	struct value *x = node->in[0], *scale = node->in[1], *zero_point = optional_input(node, 2);
	struct narrow narrow = { .block = { dim_of(x, 0), dim_of(x, 1) } };
	s64 block = integer_attribute(node, "block_size", 0);
	struct graph *g = node->graph;
	struct shape blocks;

	if (!is_weight_matrix(x, zero_point) || !is_constant(scale) || !is_real(scale) ||
	    block > VNEURON_MAX_DIM)
		return NULL;
	narrow.bits = x->tensor.storage->is_nibbles ? 4 : 8;
	attribute(node, "axis");
	if (shape_volume(shape_of(scale)) != 1) {
		int axis = axis_attribute(node, 1);

		narrow.block[axis] = max(block, 1LL);
		narrow.block[!axis] = block > 0 ? 1 : narrow.block[!axis];
	}
	blocks = SHAPE(DIV_ROUND_UP(dim_of(x, 0), narrow.block[0]),
		       DIV_ROUND_UP(dim_of(x, 1), narrow.block[1]));
	if (zero_point && shape_volume(shape_of(zero_point)) == 1)
		zero_point = build_expand(g, as_scalar(g, zero_point), blocks);
	else if (zero_point)
		zero_point = build_reshape(g, zero_point, blocks);
	return dequantized(g, &narrow, x, build_reshape(g, scale, blocks), zero_point);
}

static struct value *dequantize(struct node *node)
{
	struct value *zero_point = optional_input(node, 2), *x = dequantize_weights(node);
	struct graph *g = node->graph;

	if (!x) {
		x = centred(g, node->in[0], zero_point ? spread_over(node, zero_point) : NULL);
		x = apply_onto(g, VNEURON_FN_MUL, x, as_float32(g, spread_over(node, node->in[1])));
	}
	return build_cast(g, x, dtype_attribute(node, "output_dtype", dtype_of(node->in[1])));
}

static struct value *quantize_dynamically(struct node *node)
{
	struct graph *g = node->graph;
	struct value *x = node->in[0], *zero = like(g, x, 0), *low, *range, *scale;
	u32 all = BIT(rank_of(x)) - 1;

	low = minimum(g, as_scalar(g, build_reduce(g, VNEURON_FN_MIN, x, all)), zero);
	range = subtract(g, maximum(g, as_scalar(g, build_reduce(g, VNEURON_FN_MAX, x, all)), zero),
			 low);
	scale = build_select(g, is_false(g, range), like(g, x, 1),
			     divide(g, range, like(g, x, 255)));
	node->out[1] = scale;
	node->out[2] = to_steps(g, negative(g, divide(g, low, scale)),
				constant_scalar(g, VNEURON_DTYPE_UINT8, 0));
	return to_steps(g, divide(g, x, scale), node->out[2]);
}

static struct value *accumulate(struct graph *g, struct value *sum, struct value *piece)
{
	piece = build_cast(g, piece, VNEURON_DTYPE_INT32);
	return sum ? add(g, sum, piece) : piece;
}

static bool require_bytes(struct graph *g, const struct value *a, const struct value *b)
{
	if (vneuron_dtype_size(dtype_of(a)) != 1 || vneuron_dtype_size(dtype_of(b)) != 1)
		graph_invalid(g, "its operands must be int8 or uint8");
	return !g->err;
}

/* A vector of parameters for the left matrix has one for each row. */
static struct value *by_rows(struct graph *g, struct value *parameter)
{
	if (!parameter || rank_of(parameter) > 1)
		return parameter;
	return shape_volume(shape_of(parameter)) == 1 ? as_scalar(g, parameter) :
							along_axis(g, parameter, 0, 2);
}

/* @count rows of @b from @at on, less their zero points. Weights stay bytes. */
static struct value *centred_rows(struct graph *g, struct value *b, struct value *b_zero, s64 at,
				  s64 count)
{
	struct narrow narrow = { .block = { count, 1 }, .bits = 8 };
	struct shape columns = SHAPE(1, dim_of(b, -1));

	b = part_of(g, b, max(rank_of(b) - 2, 0), at, count);
	if (!is_weight_matrix(b, b_zero) || (b_zero && rank_of(b_zero) > 1))
		return centred(g, b, b_zero);
	if (b_zero)
		b_zero = apply_onto(g, VNEURON_FN_ADD, build_filled(g, dtype_of(b), columns, 0),
				    b_zero);
	return dequantized(g, &narrow, b, build_filled(g, VNEURON_DTYPE_FLOAT16, columns, 1),
			   b_zero);
}

/* The zero point of @a comes in afterwards, so that the factors fit signed bytes. */
static struct value *product_of_bytes(struct graph *g, struct value *a, struct value *a_zero,
				      struct value *b)
{
	struct value *middle = constant_scalar(g, VNEURON_DTYPE_FLOAT32,
					       dtype_of(a) == VNEURON_DTYPE_UINT8 ? 128 : 0),
		     *sum;
	struct narrow narrow = narrow_of(b);

	if (!is_quantized(&narrow))
		return product_of(g, centred(g, a, a_zero), b);
	/* --weights must leave these integers as they are, or their sums below would not fit. */
	b->tensor.storage->is_weight = false;
	sum = product_in_bytes(g, subtract(g, as_float32(g, a), middle), b, VNEURON_TAKE_AS_BYTES);
	if (a_zero)
		middle = subtract(g, middle, as_float32(g, a_zero));
	return apply_onto(g, VNEURON_FN_ADD, sum,
			  multiply(g, middle, item_of(g, sum_over(g, b, BIT(0)), 0, 0)));
}

static struct value *exact_product(struct graph *g, struct value *a, struct value *a_zero,
				   struct value *b, struct value *b_zero)
{
	struct value *sum = NULL;
	s64 depth, at = 0;

	if (!require_bytes(g, a, b) || !rank_of(a) || !rank_of(b) ||
	    dim_of(a, -1) != dim_of(b, max(rank_of(b) - 2, 0)))
		return refuse_product(g, a, b);
	depth = dim_of(a, -1);
	a_zero = by_rows(g, a_zero);
	do {
		s64 count = min_t(s64, depth - at, EXACT_TERMS);
		struct value *piece = part_of(g, a, rank_of(a) - 1, at, count);

		sum = accumulate(g, sum,
				 product_of_bytes(g, piece, a_zero,
						  centred_rows(g, b, b_zero, at, count)));
		at += count;
	} while (at < depth && !g->err);
	return sum;
}

static struct value *exact_conv(struct node *node, struct value *x_zero, struct value *filters,
				struct value *filter_zero)
{
	struct windows windows = filter_windows(node, filters);
	s64 groups = integer_attribute(node, "group", 1), inputs = dim_of(filters, 1), most;
	struct value *x = node->in[0], *sum = NULL;
	struct graph *g = node->graph;

	if (!require_bytes(g, x, filters))
		return NULL;
	most = EXACT_TERMS / shape_span(shape_of(filters), 2, rank_of(filters));
	if (!most || !inputs)
		return graph_unsupported(
			g, "its filters are empty or have over %d taps; export it in float32",
			EXACT_TERMS);
	x = regroup(g, centred(g, x, x_zero), 1, 2, SHAPE(groups, inputs));
	filters = centred(g, filters,
			  filter_zero ? along_axis(g, filter_zero, 0, rank_of(filters)) : NULL);
	for (s64 at = 0; at < inputs && !g->err; at += most) {
		s64 count = min(inputs - at, most);

		sum = accumulate(g, sum,
				 convolve(g, merge_axes(g, part_of(g, x, 2, at, count), 1, 3),
					  part_of(g, filters, 1, at, count), groups, &windows));
	}
	return sum;
}

static struct value *integer_matmul(struct node *node)
{
	struct value *a = node->in[0], *b = node->in[1], *a_zero = optional_input(node, 2),
		     *b_zero = optional_input(node, 3);
	struct graph *g = node->graph;
	struct value *sum = exact_product(g, a, a_zero, b, b_zero);

	/* A sum that is to be rounded to float32 anyway needs no pieces. */
	if (sum && !is_constant(sum) && is_weight_matrix(b, b_zero))
		sum->as_real = product_of_bytes(g, a, by_rows(g, a_zero),
						centred_rows(g, b, b_zero, 0, dim_of(b, 0)));
	return sum;
}

static struct value *integer_conv(struct node *node)
{
	return exact_conv(node, optional_input(node, 2), node->in[1], optional_input(node, 3));
}

/* The inputs of the QLinear operators. Each tensor is followed by its scale and zero point. */
enum {
	LEFT,
	LEFT_SCALE,
	LEFT_ZERO,
	RIGHT,
	RIGHT_SCALE,
	RIGHT_ZERO,
	RESULT_SCALE,
	RESULT_ZERO,
	BIAS
};

static struct value *requantize(struct node *node, struct value *sums, struct value *left_scale,
				struct value *right_scale)
{
	struct graph *g = node->graph;
	struct value *scale = divide(g, multiply(g, left_scale, right_scale),
				     by_rows(g, node->in[RESULT_SCALE]));

	return to_steps(g, apply_onto(g, VNEURON_FN_MUL, as_float32(g, sums), scale),
			by_rows(g, node->in[RESULT_ZERO]));
}

static struct value *linear_matmul(struct node *node)
{
	struct value **in = node->in;

	return requantize(node,
			  exact_product(node->graph, in[LEFT], in[LEFT_ZERO], in[RIGHT],
					in[RIGHT_ZERO]),
			  by_rows(node->graph, in[LEFT_SCALE]), in[RIGHT_SCALE]);
}

static struct value *linear_conv(struct node *node)
{
	struct value **in = node->in,
		     *sums = exact_conv(node, in[LEFT_ZERO], in[RIGHT], in[RIGHT_ZERO]);
	struct graph *g = node->graph;

	if (optional_input(node, BIAS))
		sums = apply_onto(g, VNEURON_FN_ADD, sums,
				  along_axis(g, in[BIAS], 1, rank_of(sums)));
	return requantize(node, sums, in[LEFT_SCALE],
			  along_axis(g, in[RIGHT_SCALE], 1, rank_of(sums)));
}

const struct onnx_operator quantized_operators[] = {
	{ "ConvInteger", integer_conv, 2, 4 },
	{ "DequantizeLinear", dequantize, 2, 3, .takes_nibbles = true },
	{ "DynamicQuantizeLinear", quantize_dynamically, 1, 1 },
	{ "MatMulInteger", integer_matmul, 2, 4 },
	{ "QLinearConv", linear_conv, 8, 9, .widens = true },
	{ "QLinearMatMul", linear_matmul, 8, 8, .widens = true },
	{ "QuantizeLinear", quantize, 2, 3 },
	{},
};
