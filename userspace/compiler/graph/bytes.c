// SPDX-License-Identifier: MIT
#include "compiler/graph/bytes.h"

#define F32 VNEURON_DTYPE_FLOAT32
#define INT32 VNEURON_DTYPE_INT32
/* What makes a signed byte an unsigned one. */
#define MIDDLE 128

static struct value *real_zero(struct graph *g, struct value *zero)
{
	return zero ? as_float32(g, zero) : constant_scalar(g, F32, 0);
}

static struct value *shaped_as(struct graph *g, struct value *result, const struct value *x)
{
	if (result && !shape_equal(shape_of(result), shape_of(x)))
		return graph_invalid(g, "its scale or zero point does not broadcast to %s",
				     shape_text(shape_of(x)).s);
	return result;
}

struct value *quantized_to(struct graph *g, u32 dtype, struct value *x, struct value *scale,
			   struct value *zero)
{
	struct value *in[] = { as_float32(g, x), as_float32(g, scale), real_zero(g, zero) };
	struct value *codes = build_elementwise(g, VNEURON_FN_QUANTIZE, dtype, in, ARRAY_SIZE(in));

	if (codes && dtype == VNEURON_DTYPE_INT8 && !is_constant(codes)) {
		in[IN_ZERO] = plus(g, in[IN_ZERO], MIDDLE);
		codes->as_unsigned = build_elementwise(g, VNEURON_FN_QUANTIZE, VNEURON_DTYPE_UINT8,
						       in, ARRAY_SIZE(in));
	}
	return shaped_as(g, codes, x);
}

bool is_plain_quantization(const struct value *value, float *scale, float *zero)
{
	return is_function(value, VNEURON_FN_QUANTIZE) && dtype_of(value) == VNEURON_DTYPE_UINT8 &&
	       is_scalar_constant(value->in[IN_DIVISOR], scale) && isnormal(*scale) && *scale > 0 &&
	       is_scalar_constant(value->in[IN_ZERO], zero) && *zero >= 0 && *zero <= UINT8_MAX &&
	       *zero == floorf(*zero);
}

static struct value *convert(struct graph *g, u32 dtype, struct value *codes, struct value *scale,
			     struct value *zero)
{
	scale = scale ? as_float32(g, scale) : constant_scalar(g, F32, 1);
	return shaped_as(
		g, build_elementwise(g, VNEURON_FN_DEQUANTIZE, dtype, INPUTS(scale, codes, zero)),
		codes);
}

/* The same numbers in uint8, with a zero point of float32. */
static struct bytes unsigned_of(struct graph *g, struct bytes x)
{
	struct value *codes = x.codes;

	x.zero = real_zero(g, x.zero);
	if (dtype_of(codes) != VNEURON_DTYPE_INT8 || g->err)
		return x;
	x.zero = plus(g, x.zero, MIDDLE);
	if (codes->as_unsigned)
		x.codes = codes->as_unsigned;
	else
		x.codes = convert(g, VNEURON_DTYPE_UINT8, codes, NULL,
				  constant_scalar(g, F32, -MIDDLE));
	return x;
}

struct value *reals_of(struct graph *g, struct bytes x, struct value *scale)
{
	if (x.codes && x.codes->as_unsigned)
		x = unsigned_of(g, x);
	return convert(g, F32, x.codes, scale, real_zero(g, x.zero));
}

/* Likewise in int8. Weights' zero points nearly always become 0. */
static struct bytes signed_of(struct graph *g, struct bytes x)
{
	x.zero = real_zero(g, x.zero);
	if (dtype_of(x.codes) == VNEURON_DTYPE_INT8)
		return x;
	return (struct bytes){ convert(g, VNEURON_DTYPE_INT8, x.codes, NULL,
				       constant_scalar(g, F32, MIDDLE)),
			       plus(g, x.zero, -MIDDLE) };
}

bool are_thin(const struct value *filters, s64 groups)
{
	return groups > 1 && dim_of(filters, 1) == 1 &&
	       shape_span(shape_of(filters), 1, rank_of(filters)) <= EXACT_TERMS;
}

/* A MATMUL has no groups. */
struct form {
	u32 dtype;
	s64 groups;
	struct slide slide[2];
};

static struct value *dot(struct graph *g, const struct form *form, struct value *left,
			 struct value *right, struct value *offsets)
{
	struct value *in[PRODUCT_INPUTS] = { left, right, [IN_OFFSETS] = offsets }, *value;

	if (g->err)
		return NULL;
	value = form->groups ? new_conv(g, in, PRODUCT_INPUTS, form->groups, form->slide) :
			       new_matmul(g, in, PRODUCT_INPUTS);
	if (value) {
		value->tensor.dtype = form->dtype;
		value->flags = VNEURON_DOT_BYTES;
		value->steps.residual_scale = 1;
	}
	return value_finish(g, value);
}

/* The sum of each output's weights, as an int32 vector: it is their product with ones. */
static struct value *weight_sums(struct graph *g, struct form form, struct value *right)
{
	struct shape ones = SHAPE(1, dim_of(right, 0));

	form.dtype = INT32;
	for (int axis = 0; form.groups && axis < 2; axis++) {
		u32 size = form.slide[axis].window.size;

		form.slide[axis] = (struct slide){ { size, size, 1, 1, 0 }, 1 };
		ones.dim[1] = form.groups * dim_of(right, 1);
		shape_append(&ones, size);
	}
	return along_axis(g,
			  dot(g, &form, build_filled(g, VNEURON_DTYPE_UINT8, ones, 1), right, NULL),
			  0, 1);
}

/* The product of @right with what the left stands for: its zero point comes off the sums. */
static struct value *centred_dot(struct graph *g, const struct form *form, struct bytes left,
				 struct value *right, struct value *bias)
{
	struct value *sums, *minus;

	if (g->err || is_all_zeroes(left.zero))
		return dot(g, form, left.codes, right, bias);
	sums = weight_sums(g, *form, right);
	/* In each execution, floating point is much the faster. */
	if (form->dtype == F32 && !is_constant(left.zero))
		minus = build_elementwise(g, VNEURON_FN_MUL, INT32,
					  INPUTS(negative(g, as_float32(g, sums)), left.zero));
	else
		minus = multiply(g, negative(g, sums), build_cast(g, left.zero, INT32));
	return dot(g, form, left.codes, right, bias ? add(g, minus, bias) : minus);
}

/* A zero point on the right takes off so many times the sum of each row, or of each window. */
static struct value *product(struct graph *g, const struct form *form, struct bytes left,
			     struct bytes right, struct value *bias)
{
	struct shape ones = *shape_of(right.codes);
	int axis = form->groups ? 1 : rank_of(left.codes) - 1;
	s64 outputs = ones.dim[!form->groups], groups = form->groups ?: 1;
	struct value *sums, *totals, *minus;

	right = signed_of(g, right);
	if (bias)
		bias = apply_onto(g, VNEURON_FN_ADD, build_filled(g, INT32, SHAPE(outputs), 0),
				  bias);
	sums = centred_dot(g, form, left, right.codes, bias);
	if (g->err || is_all_zeroes(right.zero))
		return sums;

	ones.dim[!form->groups] = groups;
	totals = centred_dot(g, form, left, build_filled(g, VNEURON_DTYPE_INT8, ones, 1), NULL);
	minus = apply_onto(g, VNEURON_FN_SUB, build_filled(g, F32, SHAPE(outputs), 0),
			   along_axis(g, right.zero, 0, 1));
	minus = along_axis(g, build_cast(g, minus, form->dtype), axis, rank_of(sums));
	if (groups > 1)
		totals = build_gather(
			g, totals,
			divide(g, counting(g, outputs, 0, 1), integer(g, outputs / groups)), 1);
	return add(g, multiply(g, totals, minus), sums);
}

struct value *multiply_bytes(struct graph *g, u32 dtype, struct bytes rows, struct bytes matrix,
			     struct value *bias)
{
	rows = unsigned_of(g, rows);
	rows.zero = as_scalar(g, rows.zero);
	return product(g, &(struct form){ dtype }, rows, matrix, bias);
}

/* The chip takes what lies outside an image for the byte 0. */
static struct value *with_margins(struct graph *g, struct bytes image, struct slide slide[2])
{
	struct value *x = image.codes, *fill = build_cast(g, image.zero, VNEURON_DTYPE_UINT8);

	for (int axis = 2; axis--;) {
		struct vneuron_window *window = &slide[axis].window;
		s64 reach = (slide[axis].outputs - 1) * window->stride + window_reach(window);

		x = padded(g, x, 2 + axis, window->pad,
			   max(reach - window->pad - window->input, 0LL), fill);
		window->input = dim_of(x, 2 + axis);
		window->pad = 0;
	}
	return x;
}

struct value *convolve_bytes(struct graph *g, u32 dtype, struct bytes image, struct bytes filters,
			     struct value *bias, s64 groups, const struct slide slide[2])
{
	struct form form = { dtype, groups, { slide[0], slide[1] } };
	struct value *sums;

	if (groups < 1)
		return refuse_groups(g, image.codes, filters.codes, groups);
	if (are_thin(filters.codes, groups)) {
		if (filters.zero)
			filters.zero = along_axis(g, filters.zero, 0, 4);
		sums = build_cast(g,
				  build_conv(g, reals_of(g, image, NULL),
					     reals_of(g, filters, NULL), groups, slide),
				  dtype);
		return bias ? apply_onto(g, VNEURON_FN_ADD, sums,
					 along_axis(g, build_cast(g, bias, dtype), 1, 4)) :
			      sums;
	}
	image = unsigned_of(g, image);
	image.zero = as_scalar(g, image.zero);
	if (!g->err && !is_all_zeroes(image.zero))
		image.codes = with_margins(g, image, form.slide);
	return product(g, &form, image, filters, bias);
}
