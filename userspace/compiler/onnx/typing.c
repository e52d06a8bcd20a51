// SPDX-License-Identifier: MIT
#include "compiler/onnx/typing.h"

#include <fnmatch.h>

static bool is_among(const struct node *node, const char *pattern)
{
	return !fnmatch(pattern, text_of(node->proto->op), FNM_EXTMATCH);
}

#define ORDERS "@(Less*|Greater*|Min|Max|ReduceMin|ReduceMax|ArgM*|TopK|Clip|Unique)"
#define NEEDS_A_SIGN "@(Abs|Sign|*Relu|Shrink|ReduceMean|ReduceL*|Resize)"
#define COUNTS "@(Shape|Size|ArgM*|NonZero)"
#define MOVES \
	"@(Concat|Expand|Flatten|Gather*|Max|Min|Neg|Abs|Reshape|Slice|Split|*queeze|Tile|Transpose|Where|ReduceMax|ReduceMin|TopK|Compress|Unique|OneHot|Trilu)"

/* With the top bit turned over, int64 orders as uint64 does. */
static struct value *flipped(struct graph *g, struct value *x)
{
	return build_binary(g, VNEURON_FN_XOR, x, integer(g, INT64_MIN));
}

void prepare_operands(struct node *node)
{
	for (size_t i = 0; i < node->proto->n_inputs; i++) {
		if (!is_uint64(node->in[i]))
			continue;
		if (is_among(node, ORDERS))
			node->in[i] = flipped(node->graph, node->in[i]);
		else if (is_among(node, NEEDS_A_SIGN))
			graph_unsupported(
				node->graph,
				"it is not supported on uint64; cast its operand to int64");
	}
}

/* Of a node whose operands are exact constants, in double precision. NaN if that is not known. */
static double true_result(const struct node *node, double a, double b)
{
	if (is_among(node, "@(Add|Sub)"))
		return is_among(node, "Add") ? a + b : a - b;
	if (is_among(node, "@(Mul|Div)"))
		return is_among(node, "Mul") ? a * b : a / b;
	if (is_among(node, "@(Pow|Sqrt)"))
		return is_among(node, "Pow") ? pow(a, b) : sqrt(a);
	return NAN;
}

/* Only short constants are checked, as are those that sizes come from. */
static bool is_true_result(const struct node *node, struct value *const *operands,
			   const struct value *y)
{
	struct graph *g = node->graph;
	const struct value *a, *b;

	if (!is_constant(y) || shape_volume(shape_of(y)) > (s64)MAX_LIST ||
	    isnan(true_result(node, 1, 1)))
		return false;
	a = build_expand(g, operands[0], *shape_of(y));
	b = node->proto->n_inputs > 1 && node->opset >= 7 ?
		    build_expand(g, operands[1], *shape_of(y)) :
		    a;
	for (s64 i = 0; i < shape_volume(shape_of(y)) && !g->err; i++)
		if (true_result(node, constant_real(a, i), constant_real(b, i)) !=
		    constant_real(y, i))
			return false;
	return true;
}

static bool is_rounded(const struct node *node, struct value *const *operands,
		       const struct value *y)
{
	bool rounded = false;

	for (size_t i = 0; i < node->proto->n_inputs; i++)
		rounded |= operands[i] && operands[i]->rounded;
	if (is_among(node, "@(Floor|Ceil)"))
		return rounded && !is_clear_of_steps(operands[0]);
	return rounded || !(is_among(node, MOVES) || is_among(node, "Round") ||
			    is_true_result(node, operands, y));
}

/* The operand whose type its results have, unless they count or compare. */
static const struct value *typical_operand(const struct node *node, struct value *const *operands)
{
	size_t index = is_among(node, "Where") ? 1 : is_among(node, "OneHot") ? 2 : 0;

	return index < node->proto->n_inputs ? operands[index] : NULL;
}

void type_results(struct node *node, struct value *const *operands)
{
	bool carries = false;
	struct graph *g = node->graph;
	const struct value *model;

	for (size_t i = 0; i < node->proto->n_inputs; i++)
		carries |= operands[i] && operands[i]->stands_for;
	model = carries && !is_among(node, COUNTS) ? typical_operand(node, operands) : NULL;
	for (size_t i = 0; i < node->proto->n_outputs && !g->err; i++) {
		struct value *y = node->out[i];
		s64 type = 0;

		if (y && model && dtype_of(y) == dtype_of(model) &&
		    (!i || is_real(y) || is_among(node, "Split")))
			type = model->stands_for;
		if (type == TYPE_UINT64 && is_among(node, ORDERS))
			y = flipped(g, y);
		else if (type && !is_among(node, MOVES))
			y = wrapped_to(g, y, type);
		node->out[i] = typed_as(g, y, type,
					type == TYPE_FLOAT64 && is_rounded(node, operands, y));
	}
}
