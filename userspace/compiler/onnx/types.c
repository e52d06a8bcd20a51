// SPDX-License-Identifier: MIT
#include "compiler/onnx/types.h"

#include <strings.h>

#define WIDEN_REALS .remedy = "export with float16, or quantise to int8"
#define IN_PARTS .remedy = "export with float32, each part by itself"

static const struct onnx_type types[] = {
	[0] = { .remedy = "export with float32 and int64" },
	[1] = { "float32", VNEURON_DTYPE_FLOAT32 },
	[2] = { "uint8", VNEURON_DTYPE_UINT8 },
	[3] = { "int8", VNEURON_DTYPE_INT8 },
	[4] = { "uint16", VNEURON_DTYPE_INT32, 16 },
	[5] = { "int16", VNEURON_DTYPE_INT32, 16, true },
	[6] = { "int32", VNEURON_DTYPE_INT32 },
	[7] = { "int64", VNEURON_DTYPE_INT64 },
	[8] = { "string", .remedy = "turn the text into numbers outside the model" },
	[9] = { "bool", VNEURON_DTYPE_BOOL },
	[10] = { "float16", VNEURON_DTYPE_FLOAT16 },
	[11] = { "float64", VNEURON_DTYPE_FLOAT32, 64 },
	[12] = { "uint32", VNEURON_DTYPE_INT64, 32 },
	[13] = { "uint64", VNEURON_DTYPE_INT64, 64 },
	[14] = { "complex64", IN_PARTS },
	[15] = { "complex128", IN_PARTS },
	[16] = { "bfloat16", VNEURON_DTYPE_BFLOAT16 },
	[17] = { "float8e4m3fn", WIDEN_REALS },
	[18] = { "float8e4m3fnuz", WIDEN_REALS },
	[19] = { "float8e5m2", WIDEN_REALS },
	[20] = { "float8e5m2fnuz", WIDEN_REALS },
	[21] = { "uint4", VNEURON_DTYPE_UINT8, 4 },
	[22] = { "int4", VNEURON_DTYPE_INT8, 4, true },
	[23] = { "float4e2m1", WIDEN_REALS },
	[24] = { "float8e8m0", .remedy = "export with float32" },
	[25] = { "uint2", .remedy = "export with uint8" },
	[26] = { "int2", .remedy = "export with int8" },
};

const struct onnx_type *onnx_type(s64 number)
{
	return &types[number >= 0 && number < (s64)ARRAY_SIZE(types) ? number : 0];
}

s64 type_named(const char *name)
{
	if (!strcasecmp(name, "float") || !strcasecmp(name, "double"))
		return strcasecmp(name, "float") ? TYPE_FLOAT64 : TYPE_FLOAT32;
	for (size_t number = 1; number < ARRAY_SIZE(types); number++)
		if (!strcasecmp(name, types[number].name))
			return (s64)number;
	return 0;
}

s64 type_of(const struct value *value)
{
	s64 number = 1;

	if (value && value->stands_for)
		return value->stands_for;
	while (types[number].dtype != dtype_of(value) || types[number].bits)
		number++;
	return number;
}

u32 stored_dtype(struct graph *graph, s64 type)
{
	const struct onnx_type *known = onnx_type(type);

	if (type == TYPE_FLOAT64)
		graph_notice(
			graph, VN_NOTICE_FLOAT64,
			"the model has float64, which is computed in float32, as on the hardware");
	if (known->dtype || graph->err)
		return known->dtype;
	graph->lacks = 1;
	if (known->name)
		graph_unsupported(graph, "the type %s is not supported; %s", known->name,
				  known->remedy);
	else
		graph_unsupported(graph, "the type with ONNX's number %lld is not supported; %s",
				  type, known->remedy);
	return VNEURON_DTYPE_NONE;
}

/* A decoder computes in float32 throughout, where rounding each step would only cost time. */
u32 import_dtype(struct graph *graph, s64 type)
{
	u32 dtype = stored_dtype(graph, type);

	return graph->decoder && vneuron_dtype_is_float(dtype) ? VNEURON_DTYPE_FLOAT32 : dtype;
}

struct value *typed_as(struct graph *graph, struct value *x, s64 type, bool rounded)
{
	u8 stands_for = onnx_type(type)->bits ? type : 0;
	struct value *marked = x;

	rounded &= type == TYPE_FLOAT64;
	if (!x || graph->err || (x->stands_for == stands_for && x->rounded == rounded))
		return x;
	/* Only a value that has no place yet can be known to have no other name. */
	if (x->uses || is_constant(x) || x->kind == VALUE_INPUT)
		marked = value_new(graph, VALUE_RESHAPE, dtype_of(x), shape_of(x), INPUTS(x));
	if (!marked)
		return NULL;
	if (is_constant(x))
		*marked = *x;
	marked->stands_for = stands_for;
	marked->rounded = rounded;
	return marked;
}

struct value *wrapped_to(struct graph *graph, struct value *x, s64 type)
{
	const struct onnx_type *narrow = onnx_type(type);
	struct value *half;

	if (!narrow->bits || narrow->bits == 64)
		return x;
	x = build_binary(graph, VNEURON_FN_AND, x,
			 build_cast(graph, integer(graph, (1LL << narrow->bits) - 1), dtype_of(x)));
	if (!narrow->is_signed)
		return x;
	half = like(graph, x, (float)BIT(narrow->bits - 1));
	return subtract(graph, build_binary(graph, VNEURON_FN_XOR, x, half), half);
}

/* Many roundings of 2^-24 each stay well within this share of a number. */
#define DOUBT 0x1p-18f

bool is_clear_of_steps(const struct value *x)
{
	for (s64 i = 0; is_constant(x) && i < shape_volume(shape_of(x)); i++) {
		float real = constant_real(x, i);

		if (!(fabsf(real - rintf(real)) > DOUBT * fabsf(real)) && real != 0)
			return false;
	}
	return is_constant(x);
}

void *refuse_rounded(struct graph *graph)
{
	return graph_unsupported(
		graph,
		"it takes an index or a size from float64, which is not supported, as float32 might give another; export the model with integers or float32 there");
}

static bool fits_float32(const struct value *x)
{
	if (vneuron_dtype_size(dtype_of(x)) < sizeof(s32) || is_real(x) ||
	    onnx_type(type_of(x))->bits == 16)
		return !x->rounded;
	for (s64 i = 0; is_constant(x) && i < shape_volume(shape_of(x)); i++)
		if (constant_integer(x, i) != (s64)fmin(constant_real(x, i), 0x1p62))
			return false;
	return is_constant(x);
}

/* Each way, the upper half of uint64 is 2^64 from what its bits are as int64. */
static struct value *real_of_uint64(struct graph *g, struct value *x)
{
	struct value *real = as_float32(g, x);

	return build_select(g, is_negative(g, x), plus(g, real, 0x1p64f), real);
}

static struct value *uint64_of_real(struct graph *g, struct value *x)
{
	x = as_float32(g, x);
	return as_int64(g,
			build_select(g, less(g, x, like(g, x, 0x1p63f)), x, plus(g, x, -0x1p64f)));
}

struct value *cast_to(struct graph *graph, struct value *x, s64 type)
{
	u32 dtype = import_dtype(graph, type);
	struct value *y = x;

	if (graph->err || type == type_of(x))
		return x;
	if (x->rounded && vneuron_dtype_size(dtype) >= sizeof(s32) &&
	    !vneuron_dtype_is_float(dtype) && onnx_type(type)->bits != 16 && !is_clear_of_steps(x))
		return refuse_rounded(graph);
	if (is_real(x) && type == TYPE_INT4)
		return graph_unsupported(
			graph,
			"it is not supported on floating point, where ONNX leaves open what is out of range; use QuantizeLinear");
	if (is_uint64(x) && vneuron_dtype_is_float(dtype))
		y = real_of_uint64(graph, x);
	else if (is_real(x) && type == TYPE_UINT64)
		y = uint64_of_real(graph, x);
	y = build_cast(graph, y, dtype);
	if (y && y != x)
		y->stated = true;
	return typed_as(graph, wrapped_to(graph, y, type), type,
			type == TYPE_FLOAT64 && !fits_float32(x));
}
