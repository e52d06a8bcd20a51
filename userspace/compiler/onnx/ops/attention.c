// SPDX-License-Identifier: MIT
#include "compiler/onnx/ops/attention.h"

#include "compiler/onnx/decoder_ports.h"

enum { QUERIES, KEYS, VALUES, MASK, PAST_KEYS, PAST_VALUES, KEY_COUNTS };

struct value *by_heads(struct node *node, struct value *x, s64 heads)
{
	struct graph *g = node->graph;

	if (!require_rank(node, x, 3, 4) || rank_of(x) == 4)
		return g->err ? NULL : x;
	if (heads < 1 || dim_of(x, 2) % heads)
		return graph_invalid(g, "its %lld heads do not divide %lld", heads, dim_of(x, 2));
	return move_axis(g, regroup(g, x, 2, 3, SHAPE(heads, dim_of(x, 2) / heads)), 2, 1);
}

struct value *as_given(struct node *node, struct value *x)
{
	if (rank_of(node->in[0]) == 4)
		return x;
	return merge_axes(node->graph, move_axis(node->graph, x, 1, 2), 2, 4);
}

struct value *after_past(struct node *node, struct value *past, struct value *x)
{
	if (!past || !require_rank(node, past, 4, 4))
		return x;
	learn_cache_width(node->graph, past, x);
	return build_concat(node->graph, INPUTS(past, x), 2);
}

struct band band_of(s64 before, s64 after, s64 shift)
{
	const s64 most = VNEURON_MAX_DIM;

	return (struct band){
		before < 0 ? INT32_MIN :
			     (s32)clamp_t(s64, shift - min(before, 2 * most), -most, most),
		after < 0 ? INT32_MAX :
			    (s32)clamp_t(s64, shift + min(after, 2 * most), -most, most),
	};
}

static struct value *in_groups(struct graph *g, struct value *x, s64 groups)
{
	int axis = rank_of(x) - 3;

	if (!x || axis < 0)
		return x;
	if (dim_of(x, axis) == 1)
		groups = 1;
	if (dim_of(x, axis) % groups)
		return graph_invalid(g, "%lld heads cannot share %lld", dim_of(x, axis), groups);
	return regroup(g, x, axis, axis + 1, SHAPE(groups, dim_of(x, axis) / groups));
}

struct value *attend_in_groups(struct node *node, struct attention attention, struct value **stages)
{
	struct value **parts[] = { &attention.queries, &attention.keys, &attention.values,
				   &attention.bias, &attention.lengths };
	s64 heads = dim_of(attention.queries, 1), groups = dim_of(attention.keys, 1);
	struct graph *g = node->graph;
	struct value *result;

	attention.keys = build_swap_axes(g, attention.keys, 2, 3);
	if (groups == heads)
		return build_attention(g, attention, stages);
	if (!groups || heads % groups)
		return graph_invalid(g, "%lld heads cannot share %lld", heads, groups);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		*parts[i] = in_groups(g, *parts[i], groups);
	result = build_attention(g, attention, stages);
	for (int i = 0; stages && i < ATTENTION_STAGES && !g->err; i++)
		stages[i] = merge_axes(g, stages[i], 1, 3);
	return merge_axes(g, result, 1, 3);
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

static struct value *attention(struct node *node)
{
	s64 shown = integer_attribute(node, "qk_matmul_output_mode", 0),
	    groups = integer_attribute(node, "kv_num_heads", 0);
	struct value *past = optional_input(node, PAST_KEYS),
		     *counts = optional_input(node, KEY_COUNTS);
	s64 after = integer_attribute(node, "right_window_size", -1), shift = 0;
	bool shows = node->proto->n_outputs > 3 && *node->proto->outputs[3];
	struct value *stages[ATTENTION_STAGES] = {}, *result;
	struct graph *g = node->graph;
	struct attention parts = { .cap = real_attribute(node, "softcap", 0), .masks = true };

	parts.queries = by_heads(node, node->in[QUERIES],
				 integer_attribute(node, "q_num_heads", 0));
	parts.keys = after_past(node, past, by_heads(node, node->in[KEYS], groups));
	parts.values = after_past(node, optional_input(node, PAST_VALUES),
				  by_heads(node, node->in[VALUES], groups));
	parts.bias = given_bias(node, dim_of(parts.keys, 2));
	parts.scale = real_attribute(node, "scale", 1 / sqrtf((float)dim_of(parts.queries, 3)));
	if (counts)
		parts.lengths = along_axis(g, counts, 0, 4);
	else
		shift = (past ? dim_of(past, 2) : 0) + dim_of(parts.queries, 2) -
			dim_of(parts.keys, 2);
	parts.band = band_of(integer_attribute(node, "left_window_size", -1),
			     integer_attribute(node, "is_causal", 0) ? 0 : after, shift);
	/* It is float32 whatever this says. */
	attribute(node, "softmax_precision");
	if (shown < 0 || shown >= ATTENTION_STAGES)
		return graph_invalid(g, "%lld is no qk_matmul_output_mode", shown);

	result = attend_in_groups(node, parts, shows ? stages : NULL);
	node->out[1] = parts.keys;
	node->out[2] = parts.values;
	node->out[3] = stages[shown];
	return as_given(node, result);
}

struct value *turn_heads(struct node *node, struct value *x, struct value *cosines,
			 struct value *sines, bool interleaved)
{
	s64 width = dim_of(x, 3), turned = 2 * dim_of(cosines, -1);
	/* The axis that tells the two of a pair apart, once the width has been split. */
	int side = interleaved ? 4 : 3;
	struct graph *g = node->graph;
	struct value *y;

	if (!require_rank(node, cosines, 3, 3) || !require_rank(node, sines, 3, 3))
		return NULL;
	if (turned > width)
		return graph_invalid(g, "it cannot turn %lld of %lld elements in pairs", turned,
				     width);
	y = regroup(g, part_of(g, x, 3, 0, turned), 3, 4,
		    interleaved ? SHAPE(turned / 2, 2) : SHAPE(2, turned / 2));
	cosines = regroup(g, regroup(g, cosines, 1, 1, SHAPE(1)), side, side, SHAPE(1));
	sines = regroup(g, regroup(g, sines, 1, 1, SHAPE(1)), side, side, SHAPE(1));
	y = merge_axes(g, rotated(g, y, side, cosines, sines), 3, 5);
	return turned == width ?
		       y :
		       build_concat(g, INPUTS(y, part_of(g, x, 3, turned, width - turned)), 3);
}

/* The cosines or sines for each token. */
static struct value *rotation_table(struct node *node, size_t index)
{
	struct value *table = node->in[index], *tokens = optional_input(node, 3);

	return tokens && require_rank(node, table, 2, 2) ?
		       build_gather(node->graph, table, tokens, 0) :
		       table;
}

static struct value *rotary_embedding(struct node *node)
{
	struct value *x = by_heads(node, node->in[0], integer_attribute(node, "num_heads", 0));
	s64 turned = integer_attribute(node, "rotary_embedding_dim", 0) ?: dim_of(x, 3);
	struct value *cosines = rotation_table(node, 1), *sines = rotation_table(node, 2);

	if (!require_rank(node, cosines, 3, 3) || turned != 2 * dim_of(cosines, 2))
		return graph_invalid(node->graph,
				     "it cannot turn %lld of %lld elements by %lld angles", turned,
				     dim_of(x, 3), dim_of(cosines, 2));
	return as_given(node, turn_heads(node, x, cosines, sines,
					 integer_attribute(node, "interleaved", 0)));
}

const struct onnx_operator attention_operators[] = {
	{ "Attention", attention, 3, 7, .widens = true },
	{ "RotaryEmbedding", rotary_embedding, 3, 4, .widens = true },
	{},
};
