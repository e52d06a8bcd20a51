// SPDX-License-Identifier: MIT
/* Operators that compute element by element, or reduce. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "compiler/onnx/node.h"

/* Beside the chip's functions, in an operator's variant. */
#define MEAN UINT32_MAX

static struct value *unary(struct node *node)
{
	return build_unary(node->graph, node->variant, node->in[0]);
}

static struct value *chain(struct node *node)
{
	struct value *result = node->in[0];

	for (size_t i = 1; i < node->proto->n_inputs; i++)
		result = build_binary(node->graph, node->variant, result, node->in[i]);
	return result;
}

static struct value *swapped(struct node *node)
{
	return build_binary(node->graph, node->variant, node->in[1], node->in[0]);
}

static struct value *negate(struct graph *graph, struct value *condition)
{
	return build_with_scalar(graph, VNEURON_FN_EQUAL, condition, 0);
}

static struct value *logical_not(struct node *node)
{
	return negate(node->graph, node->in[0]);
}

static struct value *is_nan(struct node *node)
{
	return negate(node->graph,
		      build_binary(node->graph, VNEURON_FN_EQUAL, node->in[0], node->in[0]));
}

static struct value *where(struct node *node)
{
	return build_select(node->graph, node->in[0], node->in[1], node->in[2]);
}

static struct value *cast(struct node *node)
{
	/* These two concern only the 8-bit floating-point types. */
	attribute(node, "saturate");
	attribute(node, "round_mode");
	return build_cast(node->graph, node->in[0],
			  import_dtype(node->graph, integer_attribute(node, "to", 0)));
}

static struct value *power(struct node *node)
{
	struct value *base = node->in[0], *exponent = node->in[1];
	float number;

	if (is_scalar_constant(exponent, &number) && number == 2 &&
	    rank_of(exponent) <= rank_of(base))
		return build_binary(node->graph, VNEURON_FN_MUL, base, base);
	return build_binary(node->graph, VNEURON_FN_POW, base,
			    build_cast(node->graph, exponent, dtype_of(base)));
}

static struct value *relu(struct node *node)
{
	if (!vneuron_dtype_is_float(dtype_of(node->in[0])))
		return build_with_scalar(node->graph, VNEURON_FN_MAX, node->in[0], 0);
	return build_clip(node->graph, node->in[0], 0, INFINITY);
}

static struct value *clip(struct node *node)
{
	struct value *x = node->in[0], *low = optional_input(node, 1),
		     *high = optional_input(node, 2);
	float bound[2] = { -FLT_MAX, FLT_MAX };
	struct graph *graph = node->graph;

	if (node->opset < 11)
		return build_clip(graph, x, real_attribute(node, "min", bound[0]),
				  real_attribute(node, "max", bound[1]));
	if (vneuron_dtype_is_float(dtype_of(x)) && (!low || is_scalar_constant(low, &bound[0])) &&
	    (!high || is_scalar_constant(high, &bound[1])))
		return build_clip(graph, x, bound[0], bound[1]);

	if (low)
		x = build_binary(graph, VNEURON_FN_MAX, x, low);
	return high ? build_binary(graph, VNEURON_FN_MIN, x, high) : x;
}

static struct value *gelu(struct node *node)
{
	const char *form = text_attribute(node, "approximate", "none");
	struct graph *graph = node->graph;
	struct value *x = node->in[0], *y;

	if (!strcmp(form, "none"))
		return build_unary(graph, VNEURON_FN_GELU, x);
	if (strcmp(form, "tanh") != 0)
		return graph_invalid(graph, "'%s' is no approximation of GELU", form);

	/* x (1 + tanh(u)) / 2 is x sigmoid(2u), for u = sqrt(2 / pi) (x + 0.044715 x^3). */
	y = build_binary(graph, VNEURON_FN_MUL, x, x);
	y = build_with_scalar(graph, VNEURON_FN_MUL, y, (float)(0.044715 * M_2_SQRTPI * M_SQRT2));
	y = build_with_scalar(graph, VNEURON_FN_ADD, y, (float)(M_2_SQRTPI * M_SQRT2));
	y = build_unary(graph, VNEURON_FN_SIGMOID, build_binary(graph, VNEURON_FN_MUL, y, x));
	return build_binary(graph, VNEURON_FN_MUL, x, y);
}

static struct value *reduce_axes(const struct node *node, u32 axes)
{
	if (node->variant == MEAN)
		return build_mean(node->graph, node->in[0], axes);
	return build_reduce(node->graph, node->variant, node->in[0], axes);
}

static struct value *reduce(struct node *node)
{
	struct list axes = moved_list(node, "axes", node->variant == VNEURON_FN_ADD ? 13 : 18, 1);
	bool none_means_none = integer_attribute(node, "noop_with_empty_axes", 0);
	bool keep = integer_attribute(node, "keepdims", 1);
	const struct shape *input = shape_of(node->in[0]);
	u32 mask = axis_mask(node, &axes, input->rank);
	struct shape shape = {};

	if (!axes.count && !none_means_none)
		mask = BIT(input->rank) - 1;
	for (int axis = 0; axis < input->rank; axis++)
		if (keep || !(mask & BIT(axis)))
			shape_append(&shape, mask & BIT(axis) ? 1 : input->dim[axis]);
	return build_reshape(node->graph, reduce_axes(node, mask), shape);
}

static struct value *global_pool(struct node *node)
{
	return reduce_axes(node, ~(u32)(BIT(0) | BIT(1)));
}

const struct onnx_operator math_operators[] = {
	{ "Abs", unary, 1, 1, VNEURON_FN_ABS },
	{ "Add", chain, 2, 2, VNEURON_FN_ADD },
	{ "And", chain, 2, 2, VNEURON_FN_MIN },
	{ "Cast", cast, 1, 1 },
	{ "Clip", clip, 1, 3 },
	{ "Div", chain, 2, 2, VNEURON_FN_DIV },
	{ "Equal", chain, 2, 2, VNEURON_FN_EQUAL },
	{ "Erf", unary, 1, 1, VNEURON_FN_ERF },
	{ "Exp", unary, 1, 1, VNEURON_FN_EXP },
	{ "Gelu", gelu, 1, 1 },
	{ "GlobalAveragePool", global_pool, 1, 1, MEAN },
	{ "GlobalMaxPool", global_pool, 1, 1, VNEURON_FN_MAX },
	{ "Greater", swapped, 2, 2, VNEURON_FN_LESS },
	{ "GreaterOrEqual", swapped, 2, 2, VNEURON_FN_LESS_EQUAL },
	{ "IsNaN", is_nan, 1, 1 },
	{ "Less", chain, 2, 2, VNEURON_FN_LESS },
	{ "LessOrEqual", chain, 2, 2, VNEURON_FN_LESS_EQUAL },
	{ "Log", unary, 1, 1, VNEURON_FN_LOG },
	{ "Max", chain, 1, VARIADIC, VNEURON_FN_MAX },
	{ "Min", chain, 1, VARIADIC, VNEURON_FN_MIN },
	{ "Mul", chain, 2, 2, VNEURON_FN_MUL },
	{ "Neg", unary, 1, 1, VNEURON_FN_NEG },
	{ "Not", logical_not, 1, 1 },
	{ "Or", chain, 2, 2, VNEURON_FN_MAX },
	{ "Pow", power, 2, 2 },
	{ "ReduceMax", reduce, 1, 2, VNEURON_FN_MAX },
	{ "ReduceMean", reduce, 1, 2, MEAN },
	{ "ReduceMin", reduce, 1, 2, VNEURON_FN_MIN },
	{ "ReduceProd", reduce, 1, 2, VNEURON_FN_MUL },
	{ "ReduceSum", reduce, 1, 2, VNEURON_FN_ADD },
	{ "Relu", relu, 1, 1 },
	{ "Sigmoid", unary, 1, 1, VNEURON_FN_SIGMOID },
	{ "Sqrt", unary, 1, 1, VNEURON_FN_SQRT },
	{ "Sub", chain, 2, 2, VNEURON_FN_SUB },
	{ "Sum", chain, 1, VARIADIC, VNEURON_FN_ADD },
	{ "Tanh", unary, 1, 1, VNEURON_FN_TANH },
	{ "Where", where, 3, 3 },
	{},
};
