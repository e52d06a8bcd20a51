// SPDX-License-Identifier: MIT
/* ONNX's quantised operators, and Microsoft's products. */
#include "compiler/graph/narrow.h"
#include "compiler/onnx/ops/convolution.h"

/* The extremes of a tensor are found in so many parts, for as many threads. */
#define EXTREME_PARTS 8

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

/* A type of 4 or 16 bits saturates before the one that holds it does. */
static struct value *quantized_as(struct graph *g, s64 type, struct value *x, struct value *scale,
				  struct value *zero)
{
	const struct onnx_type *narrow = onnx_type(type);
	float count = ldexpf(1, narrow->bits), low = narrow->is_signed ? -count / 2 : 0;
	u32 dtype = import_dtype(g, type);

	if (!narrow->bits)
		return quantized_to(g, dtype, x, scale, zero);
	x = build_clip(g, quantized_to(g, VNEURON_DTYPE_FLOAT32, x, scale, zero), low,
		       low + count - 1);
	return typed_as(g, build_cast(g, x, dtype), type, false);
}

static struct value *quantize(struct node *node)
{
	u32 precision = dtype_attribute(node, "precision", dtype_of(node->in[1]));
	struct value *zero_point = optional_input(node, 2), *x, *scale;
	s64 type = integer_attribute(node, "output_dtype", 0) ?: TYPE_UINT8;
	struct graph *g = node->graph;

	/* It concerns only the 8-bit floating-point types. */
	attribute(node, "saturate");
	if (g->err)
		return NULL;
	if (!vneuron_dtype_is_float(precision))
		precision = VNEURON_DTYPE_FLOAT32;
	x = build_cast(g, node->in[0], precision);
	scale = build_cast(g, spread_over(node, node->in[1]), precision);
	/* Then the quotient is rounded to that type first. */
	if (precision != VNEURON_DTYPE_FLOAT32) {
		x = apply_onto(g, VNEURON_FN_DIV, x, scale);
		scale = like(g, x, 1);
	}
	return quantized_as(g, zero_point ? type_of(zero_point) : type, x, scale,
			    zero_point ? spread_over(node, zero_point) : NULL);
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
	struct bytes codes = { node->in[0] };
	struct graph *g = node->graph;

	if (!x) {
		codes.zero = zero_point ? spread_over(node, zero_point) : NULL;
		/* Only narrower codes are exact in float32. */
		if (codes.zero && type_of(codes.codes) == TYPE_INT32)
			codes = (struct bytes){ apply_onto(g, VNEURON_FN_SUB,
							   as_int64(g, codes.codes),
							   as_int64(g, codes.zero)) };
		x = reals_of(g, codes, spread_over(node, node->in[1]));
	}
	return build_cast(g, x, dtype_attribute(node, "output_dtype", dtype_of(node->in[1])));
}

/* The least or the greatest of 0 and all of @x. */
static struct value *extreme_of(struct graph *g, u32 function, struct value *x)
{
	int axis = 0;

	while (axis < rank_of(x) - 1 && dim_of(x, axis) == 1)
		axis++;
	if (axis < rank_of(x) && shape_volume(shape_of(x)) >= 1 << 15 &&
	    dim_of(x, axis) % EXTREME_PARTS == 0) {
		x = regroup(g, x, 0, axis + 1,
			    SHAPE(EXTREME_PARTS, dim_of(x, axis) / EXTREME_PARTS));
		x = build_reduce(g, function, x, ~(u32)BIT(0));
	}
	x = as_scalar(g, build_reduce(g, function, x, BIT(max(rank_of(x), 0)) - 1));
	return build_binary(g, function, x, like(g, x, 0));
}

static struct bytes fit_to_bytes(struct graph *g, struct value *x, struct value **scale)
{
	struct value *low = extreme_of(g, VNEURON_FN_MIN, x), *zero;
	struct value *range = subtract(g, extreme_of(g, VNEURON_FN_MAX, x), low);

	*scale = build_select(g, is_false(g, range), like(g, x, 1),
			      divide(g, range, like(g, x, 255)));
	zero = quantized_to(g, VNEURON_DTYPE_UINT8, negative(g, low), *scale, NULL);
	return (struct bytes){ quantized_to(g, VNEURON_DTYPE_UINT8, x, *scale, zero), zero };
}

static struct value *quantize_dynamically(struct node *node)
{
	struct bytes x = fit_to_bytes(node->graph, node->in[0], &node->out[1]);

	node->out[2] = x.zero;
	return x.codes;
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

/* Whether the chip's product of bytes takes these. */
static bool are_rows_and_matrix(struct bytes a, struct bytes b)
{
	return rank_of(a.codes) >= 2 && rank_of(b.codes) == 2 && dim_of(b.codes, 0) &&
	       dim_of(a.codes, -1) == dim_of(b.codes, 0) &&
	       (!a.zero || shape_volume(shape_of(a.zero)) == 1) &&
	       (!b.zero || rank_of(b.zero) <= 1);
}

/* Any others go in float32, in pieces so short that each is exact. */
static struct value *product_in_pieces(struct graph *g, struct bytes a, struct bytes b)
{
	int down = max(rank_of(b.codes) - 2, 0);
	struct value *left, *right, *sum = NULL;
	s64 depth, at = 0;

	if (!rank_of(a.codes) || !rank_of(b.codes) || dim_of(a.codes, -1) != dim_of(b.codes, down))
		return refuse_product(g, a.codes, b.codes);
	depth = dim_of(a.codes, -1);
	a.zero = by_rows(g, a.zero);
	left = reals_of(g, a, NULL);
	right = reals_of(g, b, NULL);
	do {
		s64 count = min_t(s64, depth - at, EXACT_TERMS);
		struct value *piece = product_of(g, part_of(g, left, rank_of(left) - 1, at, count),
						 part_of(g, right, down, at, count));

		piece = build_cast(g, piece, VNEURON_DTYPE_INT32);
		sum = sum ? add(g, sum, piece) : piece;
		at += count;
	} while (at < depth && !g->err);
	return sum;
}

static struct value *sums_of(struct graph *g, u32 dtype, struct bytes a, struct bytes b,
			     struct value *bias)
{
	struct value *sums;

	if (!require_bytes(g, a.codes, b.codes))
		return NULL;
	if (are_rows_and_matrix(a, b) && (!bias || rank_of(bias) <= 1))
		return multiply_bytes(g, dtype, a, b, bias);
	sums = product_in_pieces(g, a, b);
	return build_cast(g, plus_optional(g, sums, bias), dtype);
}

static struct value *integer_matmul(struct node *node)
{
	struct bytes a = { node->in[0], optional_input(node, 2) },
		     b = { node->in[1], optional_input(node, 3) };
	struct value *sums = sums_of(node->graph, VNEURON_DTYPE_INT32, a, b, NULL);

	if (sums && !is_constant(sums) && are_rows_and_matrix(a, b))
		sums->as_real = sums_of(node->graph, VNEURON_DTYPE_FLOAT32, a, b, NULL);
	return sums;
}

static struct value *convolve_input(struct node *node, u32 dtype, struct value *zero,
				    struct bytes filters, struct value *bias)
{
	struct convolution conv = {
		{ node->in[0], zero }, filters, bias, dtype, integer_attribute(node, "group", 1)
	};
	struct windows windows = filter_windows(node, filters.codes);

	if (!require_bytes(node->graph, conv.x.codes, filters.codes))
		return NULL;
	return convolve(node->graph, conv, &windows);
}

static struct value *integer_conv(struct node *node)
{
	struct bytes filters = { node->in[1], optional_input(node, 3) };
	struct value *zero = optional_input(node, 2);
	struct value *sums = convolve_input(node, VNEURON_DTYPE_INT32, zero, filters, NULL);

	if (sums && !is_constant(sums))
		sums->as_real = convolve_input(node, VNEURON_DTYPE_FLOAT32, zero, filters, NULL);
	return sums;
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

static struct value *requantize(struct graph *g, struct value *sums, struct value *factor,
				struct value *scale, struct value *zero)
{
	sums = apply_onto(g, VNEURON_FN_MUL, sums, divide(g, factor, by_rows(g, scale)));
	return quantized_to(g, dtype_of(zero), sums, like(g, sums, 1), by_rows(g, zero));
}

static struct value *linear_matmul(struct node *node)
{
	struct value **in = node->in;
	struct graph *g = node->graph;
	struct value *sums = sums_of(g, VNEURON_DTYPE_FLOAT32,
				     (struct bytes){ in[LEFT], in[LEFT_ZERO] },
				     (struct bytes){ in[RIGHT], in[RIGHT_ZERO] }, NULL);

	return requantize(g, sums, multiply(g, by_rows(g, in[LEFT_SCALE]), in[RIGHT_SCALE]),
			  in[RESULT_SCALE], in[RESULT_ZERO]);
}

static struct value *linear_conv(struct node *node)
{
	struct value **in = node->in;
	struct graph *g = node->graph;
	struct value *sums = convolve_input(node, VNEURON_DTYPE_FLOAT32, in[LEFT_ZERO],
					    (struct bytes){ in[RIGHT], in[RIGHT_ZERO] },
					    optional_input(node, BIAS));

	return requantize(g, sums,
			  multiply(g, in[LEFT_SCALE],
				   along_axis(g, in[RIGHT_SCALE], 1, rank_of(sums))),
			  in[RESULT_SCALE], in[RESULT_ZERO]);
}

/* After the factors come the bias and, unless the result is float32, its scale and zero point. */
static struct value *linear_gemm(struct node *node)
{
	struct value **in = node->in, *scale = optional_input(node, 7),
		     *zero = optional_input(node, 8), *sums, *factor;
	struct bytes a = { in[LEFT], in[LEFT_ZERO] }, b = { in[RIGHT], in[RIGHT_ZERO] };
	struct graph *g = node->graph;

	if (!require_rank(node, a.codes, 2, 2) || !require_rank(node, b.codes, 2, 2))
		return NULL;
	if (!scale != !zero)
		return graph_invalid(
			g, "its result must have both a scale and a zero point, or neither");
	a.codes = build_swap_axes(g, a.codes, 0, integer_attribute(node, "transA", 0) != 0);
	b.codes = build_swap_axes(g, b.codes, 0, integer_attribute(node, "transB", 0) != 0);
	sums = sums_of(g, VNEURON_DTYPE_FLOAT32, a, b, optional_input(node, 6));
	factor = multiply(g, times(g, in[LEFT_SCALE], real_attribute(node, "alpha", 1)),
			  in[RIGHT_SCALE]);
	return scale ? requantize(g, sums, factor, scale, zero) :
		       apply_onto(g, VNEURON_FN_MUL, sums, factor);
}

static struct value *scaled_product(struct graph *g, struct bytes a, struct bytes b,
				    struct value *factor, struct value *bias)
{
	struct value *y = apply_onto(g, VNEURON_FN_MUL,
				     sums_of(g, VNEURON_DTYPE_FLOAT32, a, b, NULL), factor);

	return plus_optional(g, y, bias);
}

static struct value *matmul_to_float(struct node *node)
{
	struct value **in = node->in;
	struct graph *g = node->graph;

	return scaled_product(g, (struct bytes){ in[0], optional_input(node, 4) },
			      (struct bytes){ in[1], optional_input(node, 5) },
			      multiply(g, by_rows(g, in[2]), in[3]), optional_input(node, 6));
}

static struct value *dynamic_matmul(struct node *node)
{
	struct value **in = node->in, *scale;
	struct graph *g = node->graph;
	struct bytes a = fit_to_bytes(g, in[0], &scale);

	return scaled_product(g, a, (struct bytes){ in[1], optional_input(node, 3) },
			      multiply(g, scale, in[2]), optional_input(node, 4));
}

const struct onnx_operator quantized_operators[] = {
	{ "ConvInteger", integer_conv, 2, 4 },
	{ "DequantizeLinear", dequantize, 2, 3 },
	{ "DynamicQuantizeLinear", quantize_dynamically, 1, 1 },
	{ "MatMulInteger", integer_matmul, 2, 4 },
	{ "QLinearConv", linear_conv, 8, 9, .widens = true },
	{ "QLinearMatMul", linear_matmul, 8, 8, .widens = true },
	{ "QuantizeLinear", quantize, 2, 3, .types_itself = true },
	{ "com.microsoft.DequantizeLinear", dequantize, 2, 3 },
	{ "com.microsoft.DynamicQuantizeMatMul", dynamic_matmul, 3, 5 },
	{ "com.microsoft.MatMulIntegerToFloat", matmul_to_float, 4, 7 },
	{ "com.microsoft.QGemm", linear_gemm, 6, 9 },
	{ "com.microsoft.QuantizeLinear", quantize, 2, 3, .types_itself = true },
	{},
};
