// SPDX-License-Identifier: MIT
/* ONNX Runtime's own operators for attention, which its model builder and optimiser write. */
#include "compiler/onnx/ops/attention.h"

/* The rows of a table of angles for @tokens, which are [batch or 1, time]. */
static struct value *angles_at(struct node *node, size_t table, struct value *tokens)
{
	if (!optional_input(node, table))
		return graph_invalid(node->graph, "its input %zu is missing", table);
	return require_rank(node, node->in[table], 2, 2) ?
		       build_gather(node->graph, node->in[table], tokens, 0) :
		       NULL;
}

/* @first is [batch or 1, 1]. */
static struct value *tokens_from(struct graph *g, struct value *first, s64 count)
{
	return add(g, as_int64(g, first), counting(g, count, 0, 1));
}

static struct value *rotary_embedding(struct node *node)
{
	s64 pairs = integer_attribute(node, "rotary_embedding_dim", 0) / 2 ?:
									     dim_of(node->in[2], -1);
	s64 heads = integer_attribute(node, "num_heads", 0);
	struct value *x = node->in[0], *tokens = node->in[1], *cosines, *sines;
	struct graph *g = node->graph;

	if (!require_rank(node, x, 3, 4) || !require_rank(node, node->in[2], 2, 2))
		return NULL;
	if (real_attribute(node, "scale", 1) != 1 ||
	    integer_attribute(node, "is_packed_batching", 0))
		return graph_unsupported(g, "it has a scale or packed batches; export it without");
	if (pairs < 1 || pairs != dim_of(node->in[2], 1))
		return graph_invalid(g, "it cannot turn %lld pairs by %lld angles", pairs,
				     dim_of(node->in[2], 1));
	x = by_heads(node, x, heads ?: dim_of(x, 2) / (2 * pairs));
	if (rank_of(tokens) < 2)
		tokens = tokens_from(g, build_reshape(g, tokens, SHAPE(1, 1)), dim_of(x, 2));
	cosines = angles_at(node, 2, tokens);
	sines = angles_at(node, 3, tokens);
	return as_given(node, turn_heads(node, x, cosines, sines,
					 integer_attribute(node, "interleaved", 0)));
}

static float scale_of(struct node *node, const struct value *queries)
{
	float scale = real_attribute(node, "scale", 0);

	return scale != 0 ? scale : 1 / sqrtf((float)dim_of(queries, 3));
}

/* For the inputs from @first on. */
static bool refuse_further_inputs(struct node *node, size_t first)
{
	for (size_t i = first; i < node->proto->n_inputs; i++)
		if (node->in[i])
			graph_unsupported(
				node->graph,
				"its input %zu ('%s') is not supported; export without it", i,
				node->proto->inputs[i]);
	return node->graph->err;
}

enum {
	QUERIES,
	KEYS,
	VALUES,
	GROUP_PAST_KEYS,
	GROUP_PAST_VALUES,
	GROUP_LAST_KEYS,
	GROUP_TOTAL,
	GROUP_COSINES,
	GROUP_SINES,
	GROUP_TOKENS,
	GROUP_BIAS,
	GROUP_INPUTS
};

static void split_heads(struct node *node, struct attention *parts)
{
	s64 heads = integer_attribute(node, "num_heads", 0),
	    groups = integer_attribute(node, "kv_num_heads", 0);
	struct graph *g = node->graph;
	struct value *all;

	if (heads < 1 || groups < 1 || max(heads, groups) > VNEURON_MAX_DIM)
		graph_invalid(g, "%lld heads cannot share %lld", heads, groups);
	if (!require_rank(node, node->in[QUERIES], 3, 3))
		return;
	if (optional_input(node, KEYS) && optional_input(node, VALUES)) {
		parts->queries = by_heads(node, node->in[QUERIES], heads);
		parts->keys = by_heads(node, node->in[KEYS], groups);
		parts->values = by_heads(node, node->in[VALUES], groups);
		return;
	}
	all = by_heads(node, node->in[QUERIES], heads + 2 * groups);
	parts->queries = part_of(g, all, 1, 0, heads);
	parts->keys = part_of(g, all, 1, heads, groups);
	parts->values = part_of(g, all, 1, heads + groups, groups);
}

/* A past may have room for the new @tokens already, or some batches be shorter than others. */
static struct value *with_tokens_at(struct node *node, struct value *past, struct value *x,
				    struct value *tokens, s64 total)
{
	struct graph *g = node->graph;

	if (!past)
		past = part_of(g, x, 2, 0, 0);
	if (!require_rank(node, past, 4, 4))
		return NULL;
	past = padded(g, past, 2, 0, max(total - dim_of(past, 2), 0LL), like(g, x, 0));
	return build_scatter(
		g, VNEURON_FN_IDENTITY, past,
		build_reshape(g, tokens, SHAPE(dim_of(tokens, 0), 1, dim_of(tokens, 1), 1)), x, 2);
}

static struct value *grouped_attention(struct node *node)
{
	struct value *past = optional_input(node, GROUP_PAST_KEYS),
		     *past_values = optional_input(node, GROUP_PAST_VALUES);
	s64 window = integer_attribute(node, "local_window_size", -1), total, count, before;
	bool interleaved = integer_attribute(node, "rotary_interleaved", 0);
	struct attention parts = { .cap = real_attribute(node, "softcap", 0),
				   .bias = optional_input(node, GROUP_BIAS) };
	struct value *first, *tokens;
	struct graph *g = node->graph;

	if (!optional_input(node, GROUP_LAST_KEYS))
		return graph_invalid(g, "its input %d is missing", GROUP_LAST_KEYS);
	if (integer_attribute(node, "smooth_softmax", 0) > 0)
		return graph_unsupported(g,
					 "its smooth softmax is not supported; export without it");
	total = integer_input(node, GROUP_TOTAL);
	split_heads(node, &parts);
	if (refuse_further_inputs(node, GROUP_INPUTS))
		return NULL;
	count = dim_of(parts.queries, 2);
	if (total < count || total > VNEURON_MAX_DIM)
		return graph_invalid(g, "its total length, %lld, has no room for %lld tokens",
				     total, count);

	/* A first prompt starts at 0 in every batch, and may end in padding. */
	first = build_reshape(g, as_int64(g, node->in[GROUP_LAST_KEYS]),
			      SHAPE(dim_of(parts.queries, 0), 1));
	first = total == count ? build_filled(g, VNEURON_DTYPE_INT64, *shape_of(first), 0) :
				 add(g, first, integer(g, 1 - count));
	tokens = tokens_from(g, first, count);
	if (integer_attribute(node, "do_rotary", 0)) {
		struct value *turns = optional_input(node, GROUP_TOKENS) ?: tokens, *cosines,
			     *sines;

		/* Of a first prompt's positions, ONNX Runtime reads only the very first. */
		if (turns != tokens && total == count && require_rank(node, turns, 2, 2))
			turns = add(g, tokens,
				    part_of(g, part_of(g, as_int64(g, turns), 0, 0, 1), 1, 0, 1));
		cosines = angles_at(node, GROUP_COSINES, turns);
		sines = angles_at(node, GROUP_SINES, turns);
		parts.queries = turn_heads(node, parts.queries, cosines, sines, interleaved);
		parts.keys = turn_heads(node, parts.keys, cosines, sines, interleaved);
	}
	before = past ? dim_of(past, 2) : 0;
	if (before + count == total && is_always(g, equal(g, first, integer(g, before)))) {
		parts.keys = after_past(node, past, parts.keys);
		parts.values = after_past(node, past_values, parts.values);
	} else {
		parts.keys = with_tokens_at(node, past, parts.keys, tokens, total);
		parts.values = with_tokens_at(node, past_values, parts.values, tokens, total);
		parts.lengths = along_axis(g, add(g, first, integer(g, count)), 0, 4);
	}
	if (parts.bias && require_rank(node, parts.bias, 4, 4))
		parts.bias = padded(g, parts.bias, 3, 0,
				    dim_of(parts.keys, 2) - dim_of(parts.bias, 3),
				    like(g, parts.bias, 0));
	parts.scale = scale_of(node, parts.queries);
	parts.band = band_of(window > 0 ? window - 1 : -1, 0, 0);
	node->out[1] = parts.keys;
	node->out[2] = parts.values;
	return as_given(node, attend_in_groups(node, parts, NULL));
}

enum {
	MULTI_OFFSETS = 3,
	MULTI_PADDING,
	MULTI_BIAS,
	MULTI_PAST_KEYS,
	MULTI_PAST_VALUES,
	MULTI_INPUTS
};

/* One vector has the offsets of the queries, keys and values in turn. Heads that are apart have had theirs. */
static struct value *multi_operand(struct node *node, int index)
{
	struct value *x = node->in[index], *offsets = optional_input(node, MULTI_OFFSETS);
	s64 start = index * dim_of(node->in[QUERIES], -1), count = dim_of(x, -1);
	struct graph *g = node->graph;

	if (offsets && rank_of(x) == 3) {
		if (rank_of(offsets) != 1 || start + count > dim_of(offsets, 0))
			return graph_invalid(g, "its bias, %s, does not fit its operands",
					     shape_text(shape_of(offsets)).s);
		x = add(g, x, part_of(g, offsets, 0, start, count));
	}
	return by_heads(node, x, integer_attribute(node, "num_heads", 0));
}

/* The mask has a length for each batch, or a 0 for each key that is left out. */
static struct value *masked_bias(struct node *node, struct value *bias, struct value *mask,
				 const struct value *keys)
{
	float filler = real_attribute(node, "mask_filter_value", -10000);
	struct graph *g = node->graph;

	if (!mask || !require_rank(node, mask, 1, 3))
		return bias;
	if (rank_of(mask) == 1)
		mask = less(g, counting(g, dim_of(keys, 2), 0, 1),
			    along_axis(g, as_int64(g, mask), 0, 2));
	else
		mask = less(g, like(g, mask, 0), mask);
	mask = regroup(g, mask, 1, 1, rank_of(mask) == 2 ? SHAPE(1, 1) : SHAPE(1));
	mask = build_select(g, mask, like(g, keys, 0), like(g, keys, filler));
	return bias ? add(g, bias, mask) : mask;
}

static struct value *multi_head_attention(struct node *node)
{
	struct attention parts = {
		.band = band_of(-1, integer_attribute(node, "unidirectional", 0) ? 0 : -1, 0)
	};

	if (!require_rank(node, node->in[QUERIES], 3, 3) ||
	    refuse_further_inputs(node, MULTI_INPUTS))
		return NULL;
	parts.queries = multi_operand(node, QUERIES);
	parts.keys = multi_operand(node, KEYS);
	if (!parts.band.last && dim_of(parts.queries, 2) > 1 &&
	    dim_of(parts.queries, 2) != dim_of(parts.keys, 2))
		return graph_unsupported(
			node->graph,
			"it is unidirectional, with unequal numbers of queries and new keys; give it a mask instead");
	parts.keys = after_past(node, optional_input(node, MULTI_PAST_KEYS), parts.keys);
	parts.values = after_past(node, optional_input(node, MULTI_PAST_VALUES),
				  multi_operand(node, VALUES));
	parts.bias = masked_bias(node, optional_input(node, MULTI_BIAS),
				 optional_input(node, MULTI_PADDING), parts.keys);
	parts.scale = scale_of(node, parts.queries);
	node->out[1] = parts.keys;
	node->out[2] = parts.values;
	return as_given(node, attend_in_groups(node, parts, NULL));
}

/* @all has the queries, keys and values side by side. The optional @past is [2, batch, heads, time, width]. */
static struct value *attend_to_itself(struct node *node, struct value *all, struct value *mask,
				      struct value *past, struct value *bias)
{
	struct list widths = list_attribute(node, "qkv_hidden_sizes");
	s64 heads = integer_attribute(node, "num_heads", 0), start = 0;
	struct graph *g = node->graph;
	struct attention parts = {};
	struct value *x[3];

	if (integer_attribute(node, "do_rotary", 0) ||
	    integer_attribute(node, "past_present_share_buffer", 0))
		return graph_unsupported(
			g,
			"its rotation, or its shared cache, is not supported; export it with GroupQueryAttention");
	if (!require_rank(node, all, 3, 3) ||
	    (past && (!require_rank(node, past, 5, 5) || dim_of(past, 0) != 2)))
		return graph_invalid(g, "its past must have keys and values");
	for (int i = 0; i < 3; i++) {
		s64 width = widths.count == 3 ? widths.item[i] : dim_of(all, 2) / 3;

		if (width < 1 || width > dim_of(all, 2) - start)
			return graph_invalid(g, "its weights do not fit its qkv_hidden_sizes");
		x[i] = by_heads(node, part_of(g, all, 2, start, width), heads);
		if (i != QUERIES && past)
			x[i] = after_past(node, item_of(g, past, 0, i - KEYS), x[i]);
		start += width;
	}
	parts.queries = x[QUERIES];
	parts.keys = x[KEYS];
	parts.values = x[VALUES];
	parts.band = band_of(-1, integer_attribute(node, "unidirectional", 0) ? 0 : -1, 0);
	parts.bias = masked_bias(node, bias, mask, parts.keys);
	parts.scale = scale_of(node, parts.queries);
	if (node->proto->n_outputs > 1)
		node->out[1] = build_concat(g,
					    INPUTS(regroup(g, x[KEYS], 0, 0, SHAPE(1)),
						   regroup(g, x[VALUES], 0, 0, SHAPE(1))),
					    0);
	return as_given(node, attend_in_groups(node, parts, NULL));
}

/* Its inputs are the rows, the weights, their bias, a mask, the past, and a bias for the scores. */
static struct value *projecting_attention(struct node *node)
{
	struct graph *g = node->graph;
	struct value *all = product_of(g, node->in[0], node->in[1]);

	if (optional_input(node, 2))
		all = apply_onto(g, VNEURON_FN_ADD, all, node->in[2]);
	if (refuse_further_inputs(node, 6))
		return NULL;
	return attend_to_itself(node, all, optional_input(node, 3), optional_input(node, 4),
				optional_input(node, 5));
}

/* After the first three come two scales, the mask, two zero points and the past. */
static struct value *quantized_attention(struct node *node)
{
	struct value **in = node->in;
	struct value *all = translate_as(node, "com.microsoft.MatMulIntegerToFloat",
					 INPUTS(in[0], in[1], in[3], in[4], optional_input(node, 6),
						optional_input(node, 7), in[2]));

	return attend_to_itself(node, all, optional_input(node, 5), optional_input(node, 8), NULL);
}

const struct onnx_operator transformer_operators[] = {
	{ "com.microsoft.Attention", projecting_attention, 2, 7, .widens = true },
	{ "com.microsoft.QAttention", quantized_attention, 5, 9 },
	{ "com.microsoft.GroupQueryAttention", grouped_attention, 1, 32, .widens = true },
	{ "com.microsoft.MultiHeadAttention", multi_head_attention, 3, 32, .widens = true },
	{ "com.microsoft.RotaryEmbedding", rotary_embedding, 4, 4, .widens = true },
	{},
};
