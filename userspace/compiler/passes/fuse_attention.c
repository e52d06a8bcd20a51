// SPDX-License-Identifier: MIT
/*
 * Finds a product of a softmax of a product. It is matched from the end: back from the
 * weights of the values, through whatever was done to the scores, to the queries and keys.
 */
#include "compiler/graph/attention.h"
#include "compiler/passes/passes.h"

struct match {
	struct graph *graph;
	const struct value *result;
	struct attention attention;
};

/* @x broadcasts to @user, whose leading axes may be grouped otherwise than the result's. */
static struct value *regrouped(const struct match *match, struct value *x, const struct value *user)
{
	struct shape own = shape_prefix(*shape_of(user), rank_of(user) - 2);
	struct shape wanted = shape_prefix(*shape_of(match->result), rank_of(match->result) - 2);

	if (shape_equal(&own, &wanted) || rank_of(x) <= 2)
		return x;
	shape_append_axes(&own, shape_of(x), rank_of(x) - 2, rank_of(x));
	shape_append_axes(&wanted, shape_of(x), rank_of(x) - 2, rank_of(x));
	return build_reshape(match->graph, build_expand(match->graph, x, own), wanted);
}

/* Whether @value is all of the scores, and for nothing else. */
static bool are_scores(const struct match *match, const struct value *value)
{
	const struct value *result = match->result;

	return value->uses == 1 && !is_constant(value) && value->region == result->region &&
	       dtype_of(value) == VNEURON_DTYPE_FLOAT32 && rank_of(value) >= 2 &&
	       dim_of(value, -1) == dim_of(result->in[IN_LEFT], -1) &&
	       dim_of(value, -2) == dim_of(result, -2) &&
	       shape_span(shape_of(value), 0, rank_of(value) - 1) ==
		       shape_span(shape_of(result), 0, rank_of(result) - 1);
}

/* Of two operands, the one that is likely to lead to the product. */
static int side_of_scores(const struct match *match, const struct value *value)
{
	return !are_scores(match, value->in[0]) || value->in[1]->kind == VALUE_MATMUL;
}

/* A second bias would take a step of its own, unless both are constants. */
static bool take_bias(struct match *match, struct value *bias, const struct value *user)
{
	struct attention *attention = &match->attention;

	if (attention->scale != 1 || attention->cap > 0 ||
	    (attention->bias && !(is_constant(attention->bias) && is_constant(bias))))
		return false;
	bias = regrouped(match, bias, user);
	attention->bias = attention->bias ? add(match->graph, attention->bias, bias) : bias;
	return true;
}

/* Only in a decoder, whose masks leave each query a key, is it the same to add such a number. */
static bool is_masking(const struct match *match, const struct value *value)
{
	float number;

	return match->graph->decoder &&
	       is_scalar_constant(build_reduce(match->graph, VNEURON_FN_MAX, (struct value *)value,
					       BIT(rank_of(value)) - 1),
				  &number) &&
	       number <= MASKING_BIAS;
}

static struct value *step_back_over_select(struct match *match, const struct value *value)
{
	int side = !are_scores(match, value->in[0]);
	struct graph *graph = match->graph;
	struct value *allowed = value->in[2];

	if (!is_constant(allowed) || !is_constant(value->in[!side]) ||
	    !is_masking(match, value->in[!side]))
		return NULL;
	return take_bias(match, restricted(graph, NULL, side ? is_false(graph, allowed) : allowed),
			 value) ?
		       value->in[side] :
		       NULL;
}

/* Notes what @value does to the scores, and returns those. */
static struct value *step_back(struct match *match, const struct value *value)
{
	struct attention *attention = &match->attention;
	float number;
	int side;

	if (value->kind == VALUE_RESHAPE)
		return value->in[0];
	if (is_function(value, VNEURON_FN_SELECT))
		return step_back_over_select(match, value);
	if (is_function(value, VNEURON_FN_TANH) && attention->cap == 0 && attention->scale > 0) {
		attention->cap = attention->scale;
		return value->in[0];
	}
	if (value->kind != VALUE_ELEMENTWISE || vneuron_function_arity(value->function) != 2)
		return NULL;

	side = side_of_scores(match, value);
	if (value->function == VNEURON_FN_ADD)
		return take_bias(match, value->in[!side], value) ? value->in[side] : NULL;
	if (value->function == VNEURON_FN_MAX && is_constant(value->in[!side]) &&
	    is_masking(match, value->in[!side]))
		return value->in[side];
	if (!is_scalar_constant(value->in[!side], &number) || !is_moderate(number))
		return NULL;
	if (value->function == VNEURON_FN_MUL)
		attention->scale *= number;
	else if (value->function == VNEURON_FN_DIV && !side)
		attention->scale /= number;
	else
		return NULL;
	return value->in[side];
}

static void try_to_fuse(struct graph *graph, struct value *result)
{
	struct match match = { graph,
			       result,
			       { .values = result->in[IN_RIGHT], .band = EVERY_KEY, .scale = 1 } };
	struct attention *attention = &match.attention;
	const struct value *value = result->in[IN_LEFT];

	/* Models in 16 bits often take their softmax in float32, and cast its result back. */
	while ((value->kind == VALUE_RESHAPE || is_function(value, VNEURON_FN_TO_FLOAT16) ||
		is_function(value, VNEURON_FN_TO_BFLOAT16)) &&
	       are_scores(&match, value))
		value = value->in[0];
	if (value->kind != VALUE_NORMALIZE || !are_scores(&match, value) ||
	    (value->function != VNEURON_NORM_SOFTMAX &&
	     value->function != VNEURON_NORM_SOFTMAX_OR_ZERO))
		return;
	attention->norm = value->function;
	value = value->in[IN_ROWS];
	while (value && are_scores(&match, value) && value->kind != VALUE_MATMUL)
		value = step_back(&match, value);
	/* A classifier's weights are better read from their panels. */
	if (!value || !are_scores(&match, value) || is_constant(value->in[IN_RIGHT]))
		return;

	attention->queries = regrouped(&match, value->in[IN_LEFT], value);
	attention->keys = regrouped(&match, value->in[IN_RIGHT], value);
	attention->scale *= value->scale;
	/* A bias may be what gives the result its leading axes. */
	if (attention->bias &&
	    rank_of(attention->bias) > max(rank_of(value), rank_of(attention->values)))
		return;
	if (attention_fuses(attention))
		value_replace(graph, result, build_attention(graph, *attention, NULL));
}

void fuse_attention(struct graph *graph)
{
	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		graph->label = value->label;
		if (value->kind == VALUE_MATMUL && value->uses && !value->exact &&
		    value->scale == 1 && !is_constant(value->in[IN_RIGHT]))
			try_to_fuse(graph, value);
	}
}
