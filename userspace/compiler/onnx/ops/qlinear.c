// SPDX-License-Identifier: MIT
/*
 * The QLinear operators that ONNX Runtime's quantiser writes beside ONNX's two. Each is the one
 * of floating point that its name ends in, between a dequantisation and a quantisation.
 */
#include <string.h>

#include "compiler/graph/bytes.h"
#include "compiler/onnx/node.h"

/* A tensor is followed by its scale and its zero point. */
#define TRIPLE 3

static struct value *parameter(struct node *node, size_t index, bool required)
{
	struct value *value = optional_input(node, index);

	if (!value && required)
		graph_invalid(node->graph, "its input %zu is missing", index);
	return value ? as_scalar(node->graph, value) : NULL;
}

/* Has @count tensors from input @first on, and the scale of its result at input @result. */
static struct value *in_reals(struct node *node, size_t first, size_t count, size_t result)
{
	bool channels_last = integer_attribute(node, "channels_last", 0);
	struct graph *g = node->graph;
	struct value **in = graph_alloc(g, count, sizeof(void *)), *y;

	for (size_t i = 0, at = first; i < count && !g->err; i++, at += TRIPLE) {
		struct bytes x = { optional_input(node, at), parameter(node, at + 2, false) };

		if (!x.codes || vneuron_dtype_size(dtype_of(x.codes)) != 1)
			return graph_invalid(g, "its input %zu must be int8 or uint8", at);
		if (channels_last && require_rank(node, x.codes, 2, MAX_RANK))
			x.codes = move_axis(g, x.codes, rank_of(x.codes) - 1, 1);
		in[i] = reals_of(g, x, parameter(node, at + 1, true));
	}
	node->opset = (int)integer_attribute(node, "opset", node->opset);
	y = translate_as(node, node->proto->op + strlen("QLinear"), in, (int)count);
	if (channels_last)
		y = move_axis(g, y, 1, rank_of(y) - 1);
	return quantized_to(g, dtype_of(node->in[first]), y, parameter(node, result, true),
			    parameter(node, result + 1, false));
}

/* The variant is the number of tensors. */
static struct value *operate(struct node *node)
{
	return in_reals(node, 0, node->variant, (size_t)node->variant * TRIPLE);
}

static struct value *concat(struct node *node)
{
	size_t inputs = node->proto->n_inputs;

	if (inputs % TRIPLE != 2)
		return graph_invalid(node->graph, "it cannot have %zu inputs", inputs);
	return in_reals(node, 2, inputs / TRIPLE, 0);
}

const struct onnx_operator qlinear_operators[] = {
	{ "com.microsoft.QLinearAdd", operate, 2, 8, 2 },
	{ "com.microsoft.QLinearAveragePool", operate, 2, 5, 1 },
	{ "com.microsoft.QLinearConcat", concat, 5, VARIADIC },
	{ "com.microsoft.QLinearGlobalAveragePool", operate, 2, 5, 1 },
	{ "com.microsoft.QLinearLeakyRelu", operate, 2, 5, 1 },
	{ "com.microsoft.QLinearMul", operate, 2, 8, 2 },
	{ "com.microsoft.QLinearSigmoid", operate, 2, 5, 1 },
	{ "com.microsoft.QLinearSoftmax", operate, 2, 5, 1 },
	{},
};
