// SPDX-License-Identifier: MIT
#include "compiler/onnx/ops/activation.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "compiler/graph/integers.h"

static struct value *relu(struct graph *g, struct value *x, const float *unused)
{
	return is_real(x) ? build_clip(g, x, 0, INFINITY) : maximum(g, x, like(g, x, 0));
}

static struct value *logistic(struct graph *g, struct value *x, const float *unused)
{
	return sigmoid(g, x);
}

static struct value *hyperbolic_tangent(struct graph *g, struct value *x, const float *unused)
{
	return build_unary(g, VNEURON_FN_TANH, x);
}

static struct value *scaled_tanh(struct graph *g, struct value *x, const float *parameter)
{
	return times(g, build_unary(g, VNEURON_FN_TANH, times(g, x, parameter[1])), parameter[0]);
}

static struct value *affine(struct graph *g, struct value *x, const float *parameter)
{
	return plus(g, times(g, x, parameter[0]), parameter[1]);
}

static struct value *hard_sigmoid(struct graph *g, struct value *x, const float *parameter)
{
	return build_clip(g, affine(g, x, parameter), 0, 1);
}

static struct value *hard_swish(struct graph *g, struct value *x, const float *unused)
{
	return build_unary(g, VNEURON_FN_HARD_SWISH, x);
}

static struct value *swish(struct graph *g, struct value *x, const float *alpha)
{
	return multiply(g, x, sigmoid(g, times(g, x, *alpha)));
}

static struct value *leaky_relu(struct graph *g, struct value *x, const float *alpha)
{
	return build_with_scalars(g, VNEURON_FN_LEAKY_RELU, x, *alpha, 0);
}

static struct value *thresholded_relu(struct graph *g, struct value *x, const float *alpha)
{
	return build_select(g, less(g, like(g, x, *alpha), x), x, like(g, x, 0));
}

/* max(x, 0) + alpha (exp(min(x, 0) rate) - 1) */
static struct value *exponential_unit(struct graph *g, struct value *x, float alpha, float rate)
{
	struct value *tail = build_unary(g, VNEURON_FN_EXPM1,
					 times(g, build_clip(g, x, -INFINITY, 0), rate));

	return add(g, relu(g, x, NULL), times(g, tail, alpha));
}

static struct value *elu(struct graph *g, struct value *x, const float *alpha)
{
	return exponential_unit(g, x, *alpha, 1);
}

static struct value *celu(struct graph *g, struct value *x, const float *alpha)
{
	return exponential_unit(g, x, *alpha, 1 / *alpha);
}

static struct value *selu(struct graph *g, struct value *x, const float *parameter)
{
	return times(g, elu(g, x, parameter), parameter[1]);
}

static struct value *softplus(struct graph *g, struct value *x, const float *unused)
{
	struct value *tail = exponential(g, negative(g, magnitude(g, x)));

	return add(g, relu(g, x, NULL), build_unary(g, VNEURON_FN_LOG1P, tail));
}

static struct value *softsign(struct graph *g, struct value *x, const float *unused)
{
	return divide(g, x, plus(g, magnitude(g, x), 1));
}

/* tanh(softplus(x)) is n / (n + 2), for n = e^x (e^x + 2). From 20 on, that is 1. */
static struct value *mish(struct graph *g, struct value *x, const float *unused)
{
	struct value *power = exponential(g, build_clip(g, x, -INFINITY, 20));
	struct value *n = multiply(g, power, plus(g, power, 2));

	return multiply(g, x, divide(g, n, plus(g, n, 2)));
}

static struct value *shrink_integers(struct graph *g, struct value *x, float lambd, float bias)
{
	struct value *wide = as_int64(g, x), *y = like(g, x, 0);
	struct value *real_bias = constant_scalar(g, VNEURON_DTYPE_FLOAT32, bias);

	y = build_select(g, less(g, like(g, wide, floorf(lambd)), wide),
			 integer_plus_real(g, x, negative(g, real_bias)), y);
	return build_select(g, less(g, wide, like(g, wide, ceilf(-lambd))),
			    integer_plus_real(g, x, real_bias), y);
}

static struct value *shrink(struct graph *g, struct value *x, const float *parameter)
{
	float lambd = parameter[0], bias = parameter[1];
	struct value *y = like(g, x, 0);

	if (!is_real(x))
		return shrink_integers(g, x, lambd, bias);
	y = build_select(g, less(g, like(g, x, lambd), x), plus(g, x, -bias), y);
	return build_select(g, less(g, x, like(g, x, -lambd)), plus(g, x, bias), y);
}

const struct activation *find_activation(const char *name)
{
	static const struct activation activations[] = {
		{ "Affine", affine, { "alpha", "beta" }, { 1, 0 } },
		{ "Celu", celu, { "alpha" }, { 1 } },
		{ "Elu", elu, { "alpha" }, { 1 } },
		{ "HardSigmoid", hard_sigmoid, { "alpha", "beta" }, { 0.2f, 0.5f } },
		{ "HardSwish", hard_swish },
		{ "LeakyRelu", leaky_relu, { "alpha" }, { 0.01f } },
		{ "Mish", mish },
		{ "Relu", relu },
		{ "ScaledTanh", scaled_tanh, { "alpha", "beta" }, { 1, 1 } },
		{ "Selu", selu, { "alpha", "gamma" }, { 1.67326319f, 1.05070102f } },
		{ "Shrink", shrink, { "lambd", "bias" }, { 0.5f, 0 } },
		{ "Sigmoid", logistic },
		{ "Softplus", softplus },
		{ "Softsign", softsign },
		{ "Swish", swish, { "alpha" }, { 1 } },
		{ "Tanh", hyperbolic_tangent },
		{ "ThresholdedRelu", thresholded_relu, { "alpha" }, { 1 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(activations); i++)
		if (!strcasecmp(activations[i].name, name))
			return &activations[i];
	return NULL;
}

static struct value *activate_as(struct node *node, const char *name)
{
	struct activation chosen = *find_activation(name);

	for (int i = 0; i < 2 && chosen.attribute[i]; i++)
		chosen.parameter[i] = real_attribute(node, chosen.attribute[i],
						     chosen.parameter[i]);
	return chosen.apply(node->graph, node->in[0], chosen.parameter);
}

static struct value *activate(struct node *node)
{
	return activate_as(node, node->proto->op);
}

static struct value *parametric_relu(struct node *node)
{
	struct value *x = node->in[0], *slope = node->in[1];
	struct graph *g = node->graph;

	/* Before opset 7, a vector had a slope for each channel. */
	if (node->opset < 7 && rank_of(slope) == 1)
		slope = along_axis(g, slope, 1, rank_of(x));
	return build_select(g, is_negative(g, x), apply_onto(g, VNEURON_FN_MUL, x, slope), x);
}

static struct value *clip(struct node *node)
{
	struct value *x = node->in[0], *low = optional_input(node, 1),
		     *high = optional_input(node, 2);
	float bound[2] = { -FLT_MAX, FLT_MAX };
	struct graph *g = node->graph;

	if (node->opset < 11)
		return build_clip(g, x, real_attribute(node, "min", bound[0]),
				  real_attribute(node, "max", bound[1]));
	if (is_real(x) && (!low || is_scalar_constant(low, &bound[0])) &&
	    (!high || is_scalar_constant(high, &bound[1])))
		return build_clip(g, x, bound[0], bound[1]);

	if (low)
		x = maximum(g, x, as_scalar(g, low));
	return high ? minimum(g, x, as_scalar(g, high)) : x;
}

static struct value *gelu(struct node *node)
{
	bool with_tanh = choice_attribute(node, "approximate", CHOICES("none", "tanh"));

	return build_unary(node->graph, with_tanh ? VNEURON_FN_GELU_TANH : VNEURON_FN_GELU,
			   node->in[0]);
}

/* The variant is the function. */
static struct value *activate_with_bias(struct node *node)
{
	struct value *x = node->in[0], *bias = optional_input(node, 1);

	return build_unary(node->graph, node->variant, plus_optional(node->graph, x, bias));
}

static struct value *quick_gelu(struct node *node)
{
	return swish(node->graph, node->in[0], (float[]){ real_attribute(node, "alpha", 1.702f) });
}

static struct value *gated_gelu(struct node *node)
{
	return apply_onto(node->graph, VNEURON_FN_MUL, gelu(node), node->in[1]);
}

static struct value *gated_swish(struct node *node)
{
	return apply_onto(node->graph, VNEURON_FN_MUL, activate_as(node, "Swish"), node->in[1]);
}

const struct onnx_operator activation_operators[] = {
	{ "Affine", activate, 1, 1, .widens = true },
	{ "Celu", activate, 1, 1, .widens = true },
	{ "Clip", clip, 1, 3 },
	{ "Elu", activate, 1, 1, .widens = true },
	{ "GeGLU", gated_gelu, 2, 2, .widens = true },
	{ "Gelu", gelu, 1, 1, .widens = true },
	{ "HardSigmoid", activate, 1, 1, .widens = true },
	{ "HardSwish", activate, 1, 1, .widens = true },
	{ "LeakyRelu", activate, 1, 1, .widens = true },
	{ "Mish", activate, 1, 1, .widens = true },
	{ "PRelu", parametric_relu, 2, 2 },
	{ "Relu", activate, 1, 1 },
	{ "ScaledTanh", activate, 1, 1, .widens = true },
	{ "Selu", activate, 1, 1, .widens = true },
	{ "Shrink", activate, 1, 1, .widens = true },
	{ "Sigmoid", activate, 1, 1 },
	{ "Softplus", activate, 1, 1, .widens = true },
	{ "Softsign", activate, 1, 1, .widens = true },
	{ "SwiGLU", gated_swish, 2, 2, .widens = true },
	{ "Swish", activate, 1, 1, .widens = true },
	{ "Tanh", activate, 1, 1 },
	{ "ThresholdedRelu", activate, 1, 1, .widens = true },
	{ "com.microsoft.BiasGelu", activate_with_bias, 2, 2, VNEURON_FN_GELU, .widens = true },
	{ "com.microsoft.FastGelu", activate_with_bias, 1, 2, VNEURON_FN_GELU_TANH,
	  .widens = true },
	{ "com.microsoft.Gelu", activate_with_bias, 1, 1, VNEURON_FN_GELU, .widens = true },
	{ "com.microsoft.QuickGelu", quick_gelu, 1, 1, .widens = true },
	{},
};
