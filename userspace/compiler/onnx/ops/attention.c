// SPDX-License-Identifier: MIT
#include <math.h>

#include "compiler/onnx/node.h"

enum {
	QUERIES,
	KEYS,
	VALUES,
	MASK,
	PAST_KEYS,
	PAST_VALUES,
	KEY_COUNTS
};

/* As [batch, heads, time, width]. An operand of three axes has its heads side by side. */
static struct value *by_heads(struct node *node, struct value *x, const char *count_attribute)
{
	s64 heads = integer_attribute(node, count_attribute, 0);
	struct graph *g = node->graph;

	if (!require_rank(node, x, 3, 4) || rank_of(x) == 4)
		return g->err ? NULL : x;
	if (heads < 1 || dim_of(x, 2) % heads)
		return graph_invalid(g, "its %s, %lld, does not divide %lld", count_attribute,
				     heads, dim_of(x, 2));
	return move_axis(g, regroup(g, x, 2, 3, SHAPE(heads, dim_of(x, 2) / heads)), 2, 1);
}

/* The reverse, if input 0 had three axes. */
static struct value *as_given(struct node *node, struct value *x)
{
	if (rank_of(node->in[0]) == 4)
		return x;
	return merge_axes(node->graph, move_axis(node->graph, x, 1, 2), 2, 4);
}

static struct value *with_past(struct node *node, size_t present, size_t past)
{
	struct value *x = by_heads(node, node->in[present], "kv_num_heads");

	if (!optional_input(node, past) || !require_rank(node, node->in[past], 4, 4))
		return x;
	return build_concat(node->graph, INPUTS(node->in[past], x), 2);
}

/* Each head of @b serves a group of those of @a. */
static struct value *grouped_product(struct graph *g, struct value *a, struct value *b)
{
	s64 heads = dim_of(a, 1), groups = dim_of(b, 1);

	if (groups == heads)
		return build_matmul(g, a, b);
	if (!groups || heads % groups)
		return graph_invalid(g, "%lld heads cannot share %lld", heads, groups);
	a = regroup(g, a, 1, 2, SHAPE(groups, heads / groups));
	return merge_axes(g, build_matmul(g, a, regroup(g, b, 2, 2, SHAPE(1))), 1, 3);
}

/* Adds minus infinity to @bias, which may be NULL, wherever a key is not @allowed. */
static struct value *restricted(struct graph *g, struct value *bias, struct value *allowed)
{
	return build_select(g, allowed, bias ?: constant_scalar(g, VNEURON_DTYPE_FLOAT32, 0),
			    constant_scalar(g, VNEURON_DTYPE_FLOAT32, -INFINITY));
}

static struct value *given_bias(struct node *node, s64 keys)
{
	struct value *mask = optional_input(node, MASK);
	struct graph *g = node->graph;

	if (!mask || !require_rank(node, mask, 1, 4))
		return NULL;
	mask = dtype_of(mask) == VNEURON_DTYPE_BOOL ? restricted(g, NULL, mask) :
						      as_float32(g, mask);
	return padded(g, mask, rank_of(mask) - 1, 0, max(keys - dim_of(mask, -1), 0LL),
		      like(g, mask, -INFINITY));
}

/* What is added to the scores, or NULL. */
static struct value *bias_for(struct node *node, const struct value *scores)
{
	s64 left = integer_attribute(node, "left_window_size", -1);
	s64 right = integer_attribute(node, "right_window_size", -1);
	const struct value *past = optional_input(node, PAST_KEYS);
	struct value *counts = optional_input(node, KEY_COUNTS);
	struct graph *g = node->graph;
	struct value *bias = given_bias(node, dim_of(scores, 3)), *keys = positions(g, scores, 3);
	struct value *first_query = integer(g, past ? dim_of(past, 2) : 0), *ahead;

	if (counts) {
		counts = along_axis(g, counts, 0, 4);
		bias = restricted(g, bias, less(g, keys, counts));
		first_query = subtract(g, counts, integer(g, dim_of(scores, 2)));
	}
	if (integer_attribute(node, "is_causal", 0))
		right = 0;
	if (left < 0 && right < 0)
		return bias;
	ahead = subtract(g, keys, add(g, positions(g, scores, 2), first_query));
	if (left >= 0)
		bias = restricted(g, bias, at_most(g, integer(g, -left), ahead));
	return right >= 0 ? restricted(g, bias, at_most(g, ahead, integer(g, right))) : bias;
}

static struct value *attention(struct node *node)
{
	struct value *queries = by_heads(node, node->in[QUERIES], "q_num_heads"), *stages[4], *bias;
	struct value *keys = with_past(node, KEYS, PAST_KEYS),
		     *values = with_past(node, VALUES, PAST_VALUES);
	float scale = real_attribute(node, "scale", 1 / sqrtf((float)dim_of(queries, 3)));
	s64 shown = integer_attribute(node, "qk_matmul_output_mode", 0);
	float cap = real_attribute(node, "softcap", 0);
	struct graph *g = node->graph;

	/* It is float32 whatever this says. */
	attribute(node, "softmax_precision");
	if (shown < 0 || shown >= (s64)ARRAY_SIZE(stages))
		return graph_invalid(g, "%lld is no qk_matmul_output_mode", shown);

	stages[0] = times(g, grouped_product(g, queries, build_swap_axes(g, keys, 2, 3)), scale);
	stages[1] = cap > 0 ?
			    times(g, build_unary(g, VNEURON_FN_TANH, times(g, stages[0], 1 / cap)),
				  cap) :
			    stages[0];
	bias = bias_for(node, stages[1]);
	stages[2] = bias ? apply_onto(g, VNEURON_FN_ADD, stages[1], bias) : stages[1];
	stages[3] = build_normalize(g, VNEURON_NORM_SOFTMAX, stages[2], 0);
	/* A query that may see no key gives zeroes. A NaN in the scores still gives NaN. */
	if (bias) {
		struct value *blind =
			equal(g, build_reduce(g, VNEURON_FN_MAX, bias, BIT(rank_of(bias) - 1)),
			      like(g, bias, -INFINITY));

		if (!is_always(g, is_false(g, blind)))
			stages[3] = build_select(g, blind, like(g, bias, 0), stages[3]);
	}

	node->out[1] = keys;
	node->out[2] = values;
	node->out[3] = stages[shown];
	return as_given(node, grouped_product(g, stages[3], values));
}

/* The cosines or sines for each token, as [batch, 1, time, pairs]. */
static struct value *rotation_table(struct node *node, size_t index)
{
	struct value *table = node->in[index], *tokens = optional_input(node, 3);

	if (tokens && require_rank(node, table, 2, 2))
		table = build_gather(node->graph, table, tokens, 0);
	return require_rank(node, table, 3, 3) ? regroup(node->graph, table, 1, 1, SHAPE(1)) : NULL;
}

static struct value *rotary_embedding(struct node *node)
{
	struct value *x = by_heads(node, node->in[0], "num_heads"), *pairs, *a, *b, *y;
	struct value *cosine = rotation_table(node, 1), *sine = rotation_table(node, 2);
	s64 width = dim_of(x, 3),
	    turned = integer_attribute(node, "rotary_embedding_dim", 0) ?: width;
	/* The axis that tells the two of a pair apart, once the width has been split. */
	int side = integer_attribute(node, "interleaved", 0) ? 4 : 3;
	struct graph *g = node->graph;

	if (turned < 0 || turned > width || turned % 2)
		return graph_invalid(g, "it cannot turn %lld of %lld elements in pairs", turned,
				     width);
	pairs = regroup(g, part_of(g, x, 3, 0, turned), 3, 4,
			side == 4 ? SHAPE(turned / 2, 2) : SHAPE(2, turned / 2));
	a = part_of(g, pairs, side, 0, 1);
	b = part_of(g, pairs, side, 1, 1);
	cosine = regroup(g, cosine, side, side, SHAPE(1));
	sine = regroup(g, sine, side, side, SHAPE(1));
	y = build_concat(
		g,
		INPUTS(subtract(g, apply_onto(g, VNEURON_FN_MUL, a, cosine), multiply(g, b, sine)),
		       add(g, apply_onto(g, VNEURON_FN_MUL, a, sine), multiply(g, b, cosine))),
		side);
	y = merge_axes(g, y, 3, 5);
	if (turned < width)
		y = build_concat(g, INPUTS(y, part_of(g, x, 3, turned, width - turned)), 3);
	return as_given(node, y);
}

const struct onnx_operator attention_operators[] = {
	{ "Attention", attention, 3, 7, .widens = true },
	{ "RotaryEmbedding", rotary_embedding, 3, 4, .widens = true },
	{},
};
