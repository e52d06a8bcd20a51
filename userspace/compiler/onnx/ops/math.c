// SPDX-License-Identifier: MIT
/* Arithmetic, comparison and logic, element by element. */
#include <math.h>

#include "compiler/graph/integers.h"
#include "compiler/onnx/node.h"

static struct value *unary(struct node *node)
{
	return build_unary(node->graph, node->variant, node->in[0]);
}

/* Before opset 7, the second operand could be lined up with any axis of the first. */
static struct value *second_operand(struct node *node)
{
	struct value *a = node->in[0], *b = node->in[1];
	struct shape shape = *shape_of(b);
	int axis;

	if (node->opset >= 7)
		return b;
	attribute(node, "broadcast");
	if (!attribute(node, "axis"))
		return b;
	axis = axis_attribute(node, 0);
	while (shape.rank < rank_of(a) - axis)
		shape_append(&shape, 1);
	return build_reshape(node->graph, b, shape);
}

static struct value *binary(struct node *node)
{
	return build_binary(node->graph, node->variant, node->in[0], second_operand(node));
}

static struct value *division(struct node *node)
{
	return is_uint64(node->in[0]) ? unsigned_quotient(node->graph, node->in[0], node->in[1]) :
					binary(node);
}

static struct value *swapped(struct node *node)
{
	return build_binary(node->graph, node->variant, second_operand(node), node->in[0]);
}

static struct value *chain(struct node *node)
{
	struct value *result = node->in[0];

	for (size_t i = 1; i < node->proto->n_inputs; i++)
		result = build_binary(node->graph, node->variant, result, node->in[i]);
	return result;
}

static struct value *mean(struct node *node)
{
	return build_with_scalar(node->graph, VNEURON_FN_DIV, chain(node),
				 (float)node->proto->n_inputs);
}

static struct value *logical_not(struct node *node)
{
	return is_false(node->graph, node->in[0]);
}

static struct value *bitwise_not(struct node *node)
{
	struct graph *g = node->graph;

	return build_binary(g, VNEURON_FN_XOR, node->in[0],
			    build_cast(g, integer(g, -1), dtype_of(node->in[0])));
}

static struct value *bit_shift(struct node *node)
{
	bool right = choice_attribute(node, "direction", CHOICES("LEFT", "RIGHT"));

	if (right && is_uint64(node->in[0]))
		return unsigned_shift(node->graph, node->in[0], node->in[1]);
	return build_binary(node->graph, right ? VNEURON_FN_SHIFT_RIGHT : VNEURON_FN_SHIFT_LEFT,
			    node->in[0], node->in[1]);
}

static struct value *nan_test(struct node *node)
{
	return is_nan(node->graph, node->in[0]);
}

static struct value *infinity_test(struct node *node)
{
	/* Nothing equals a NaN. */
	float high = integer_attribute(node, "detect_positive", 1) ? INFINITY : NAN;
	float low = integer_attribute(node, "detect_negative", 1) ? -INFINITY : NAN;
	struct value *x = node->in[0];
	struct graph *g = node->graph;

	return either(g, equal(g, x, like(g, x, high)), equal(g, x, like(g, x, low)));
}

static struct value *where(struct node *node)
{
	return build_select(node->graph, node->in[0], node->in[1], node->in[2]);
}

/* Before opset 6 it has a name. */
static s64 target_type(struct node *node)
{
	const Onnx__Attribute *to = attribute(node, "to");

	return to && to->text ? type_named(to->text) : integer_attribute(node, "to", 0);
}

static struct value *cast(struct node *node)
{
	const struct value *model = optional_input(node, 1);

	/* These two concern only the 8-bit floating-point types. */
	attribute(node, "saturate");
	attribute(node, "round_mode");
	return cast_to(node->graph, node->in[0], model ? type_of(model) : target_type(node));
}

static struct value *bit_cast(struct node *node)
{
	const struct onnx_type *from = onnx_type(type_of(node->in[0])),
			       *to = onnx_type(target_type(node));
	u32 dtype = import_dtype(node->graph, target_type(node));
	struct value *x = node->in[0];

	if (!from->bits && !to->bits)
		return typed_as(node->graph, build_bitcast(node->graph, x, dtype), 0, false);
	if (is_real(x) || vneuron_dtype_is_float(dtype) ||
	    (from->bits ?: 8 * vneuron_dtype_size(from->dtype)) !=
		    (to->bits ?: 8 * vneuron_dtype_size(dtype)))
		return graph_unsupported(
			node->graph,
			"it is not supported from %s to %s; use types that the device has",
			from->name, to->name);
	return cast_to(node->graph, x, target_type(node));
}

/* Beyond 2^24, a float32 exponent would lose the last bit, which decides the sign. */
static struct value *real_to_integer_power(struct graph *g, struct value *base,
					   struct value *exponent)
{
	struct value *low = build_binary(g, VNEURON_FN_REMAINDER, exponent, integer(g, 1 << 24));
	struct value *high = subtract(g, exponent, low);
	struct value *result = build_binary(g, VNEURON_FN_POW, base, as_float32(g, low));

	if (is_always(g, is_false(g, high)))
		return result;
	return multiply(g, result, build_binary(g, VNEURON_FN_POW, base, as_float32(g, high)));
}

static struct value *power(struct node *node)
{
	struct value *base = node->in[0], *exponent = second_operand(node), *result;
	struct graph *g = node->graph;
	float number;

	if (is_scalar_constant(exponent, &number) && (number == 2 || number == 3) &&
	    rank_of(exponent) <= rank_of(base)) {
		result = multiply(g, base, base);
		return number == 2 ? result : multiply(g, result, base);
	}
	if (is_real(base) && is_real(exponent))
		return build_binary(g, VNEURON_FN_POW, base, exponent);
	if (is_real(base))
		return real_to_integer_power(g, base, as_int64(g, exponent));
	if (is_real(exponent))
		return integer_to_real_power(g, base, exponent);
	result = build_binary(g, VNEURON_FN_POW, as_int64(g, base), as_int64(g, exponent));
	return build_cast(g, result, dtype_of(base));
}

static struct value *modulo(struct node *node)
{
	struct graph *g = node->graph;
	struct value *b = node->in[1],
		     *rest = build_binary(g, VNEURON_FN_REMAINDER, node->in[0], b);
	struct value *agrees;

	if (is_uint64(b))
		rest = subtract(g, node->in[0],
				multiply(g, unsigned_quotient(g, node->in[0], b), b));
	if (integer_attribute(node, "fmod", 0) || is_uint64(b))
		return rest;
	agrees = either(g, is_false(g, rest), equal(g, is_negative(g, rest), is_negative(g, b)));
	return build_select(g, agrees, rest, add(g, rest, b));
}

static struct value *sign(struct node *node)
{
	struct value *x = node->in[0];
	struct graph *g = node->graph;

	/* Zero and NaN stay as they are. */
	return build_select(g, less(g, like(g, x, 0), x), like(g, x, 1),
			    build_select(g, is_negative(g, x), like(g, x, -1), x));
}

static struct value *ceiling(struct node *node)
{
	struct graph *g = node->graph;

	return negative(g, build_unary(g, VNEURON_FN_FLOOR, negative(g, node->in[0])));
}

static struct value *inverse(struct node *node)
{
	return reciprocal(node->graph, node->in[0]);
}

/* The forms below neither cancel near 0 or 1, nor overflow before their result does. */
static struct value *tangent(struct node *node)
{
	struct graph *g = node->graph;

	return divide(g, build_unary(g, VNEURON_FN_SIN, node->in[0]),
		      build_unary(g, VNEURON_FN_COS, node->in[0]));
}

static struct value *one_minus(struct graph *g, struct value *x)
{
	return subtract(g, like(g, x, 1), x);
}

static struct value *arc_sine(struct node *node)
{
	struct value *x = node->in[0];
	struct graph *g = node->graph;

	return build_unary(g, VNEURON_FN_ATAN,
			   divide(g, x,
				  square_root(g, multiply(g, one_minus(g, x), plus(g, x, 1)))));
}

static struct value *arc_cosine(struct node *node)
{
	struct graph *g = node->graph;
	struct value *x = node->in[0], *ratio = divide(g, one_minus(g, x), plus(g, x, 1));

	return times(g, build_unary(g, VNEURON_FN_ATAN, square_root(g, ratio)), 2);
}

static struct value *hyperbolic_cosine(struct node *node)
{
	struct graph *g = node->graph;
	struct value *root = exponential(g, times(g, magnitude(g, node->in[0]), 0.5f));
	struct value *half = multiply(g, times(g, root, 0.5f), root);

	return add(g, half, divide(g, like(g, half, 0.25f), half));
}

static struct value *hyperbolic_sine(struct node *node)
{
	return multiply(node->graph, build_unary(node->graph, VNEURON_FN_TANH, node->in[0]),
			hyperbolic_cosine(node));
}

/* log(1 + a + b), or for a large @x, where that would overflow, log(2 x). */
static struct value *area(struct graph *g, struct value *x, struct value *a, struct value *b)
{
	return build_select(g, less(g, like(g, x, 1e9f), x), plus(g, logarithm(g, x), (float)M_LN2),
			    build_unary(g, VNEURON_FN_LOG1P, add(g, a, b)));
}

static struct value *area_sine(struct node *node)
{
	struct graph *g = node->graph;
	struct value *x = magnitude(g, node->in[0]), *square = multiply(g, x, x);
	struct value *y = area(g, x, x,
			       divide(g, square, plus(g, square_root(g, plus(g, square, 1)), 1)));

	return build_select(g, is_negative(g, node->in[0]), negative(g, y), y);
}

static struct value *area_cosine(struct node *node)
{
	struct graph *g = node->graph;
	struct value *x = node->in[0], *excess = plus(g, x, -1);

	return area(g, x, excess,
		    multiply(g, square_root(g, excess), square_root(g, plus(g, x, 1))));
}

static struct value *area_tangent(struct node *node)
{
	struct value *x = node->in[0];
	struct graph *g = node->graph;

	return times(g,
		     subtract(g, build_unary(g, VNEURON_FN_LOG1P, x),
			      build_unary(g, VNEURON_FN_LOG1P, negative(g, x))),
		     0.5f);
}

const struct onnx_operator math_operators[] = {
	{ "Abs", unary, 1, 1, VNEURON_FN_ABS },
	{ "Acos", arc_cosine, 1, 1, .widens = true },
	{ "Acosh", area_cosine, 1, 1, .widens = true },
	{ "Add", binary, 2, 2, VNEURON_FN_ADD },
	{ "And", binary, 2, 2, VNEURON_FN_AND },
	{ "Asin", arc_sine, 1, 1, .widens = true },
	{ "Asinh", area_sine, 1, 1, .widens = true },
	{ "Atan", unary, 1, 1, VNEURON_FN_ATAN },
	{ "Atanh", area_tangent, 1, 1, .widens = true },
	{ "BitCast", bit_cast, 1, 1, .types_itself = true },
	{ "BitShift", bit_shift, 2, 2 },
	{ "BitwiseAnd", binary, 2, 2, VNEURON_FN_AND },
	{ "BitwiseNot", bitwise_not, 1, 1 },
	{ "BitwiseOr", binary, 2, 2, VNEURON_FN_OR },
	{ "BitwiseXor", binary, 2, 2, VNEURON_FN_XOR },
	{ "Cast", cast, 1, 1, .types_itself = true },
	{ "CastLike", cast, 2, 2, .types_itself = true },
	{ "Ceil", ceiling, 1, 1 },
	{ "Cos", unary, 1, 1, VNEURON_FN_COS },
	{ "Cosh", hyperbolic_cosine, 1, 1, .widens = true },
	{ "Div", division, 2, 2, VNEURON_FN_DIV },
	{ "Equal", binary, 2, 2, VNEURON_FN_EQUAL },
	{ "Erf", unary, 1, 1, VNEURON_FN_ERF },
	{ "Exp", unary, 1, 1, VNEURON_FN_EXP },
	{ "Expm1", unary, 1, 1, VNEURON_FN_EXPM1 },
	{ "Floor", unary, 1, 1, VNEURON_FN_FLOOR },
	{ "Greater", swapped, 2, 2, VNEURON_FN_LESS },
	{ "GreaterOrEqual", swapped, 2, 2, VNEURON_FN_LESS_EQUAL },
	{ "IsInf", infinity_test, 1, 1 },
	{ "IsNaN", nan_test, 1, 1 },
	{ "Less", binary, 2, 2, VNEURON_FN_LESS },
	{ "LessOrEqual", binary, 2, 2, VNEURON_FN_LESS_EQUAL },
	{ "Log", unary, 1, 1, VNEURON_FN_LOG },
	{ "Log1p", unary, 1, 1, VNEURON_FN_LOG1P },
	{ "Max", chain, 1, VARIADIC, VNEURON_FN_MAX },
	{ "Mean", mean, 1, VARIADIC, VNEURON_FN_ADD, .widens = true },
	{ "Min", chain, 1, VARIADIC, VNEURON_FN_MIN },
	{ "Mod", modulo, 2, 2 },
	{ "Mul", binary, 2, 2, VNEURON_FN_MUL },
	{ "Neg", unary, 1, 1, VNEURON_FN_NEG },
	{ "Not", logical_not, 1, 1 },
	{ "Or", binary, 2, 2, VNEURON_FN_OR },
	{ "Pow", power, 2, 2, .widens = true },
	{ "Reciprocal", inverse, 1, 1 },
	{ "Round", unary, 1, 1, VNEURON_FN_ROUND },
	{ "Sign", sign, 1, 1 },
	{ "Sin", unary, 1, 1, VNEURON_FN_SIN },
	{ "Sinh", hyperbolic_sine, 1, 1, .widens = true },
	{ "Sqrt", unary, 1, 1, VNEURON_FN_SQRT },
	{ "Sub", binary, 2, 2, VNEURON_FN_SUB },
	{ "Sum", chain, 1, VARIADIC, VNEURON_FN_ADD, .widens = true },
	{ "Tan", tangent, 1, 1, .widens = true },
	{ "Where", where, 3, 3 },
	{ "Xor", binary, 2, 2, VNEURON_FN_XOR },
	{},
};
