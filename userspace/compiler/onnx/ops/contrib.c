// SPDX-License-Identifier: MIT
/* What ONNX Runtime's optimisers make of ONNX's own operators. Each is taken apart again. */
#include "compiler/onnx/operators.h"
#include "compiler/onnx/ops/activation.h"

/* A convolution lists the parameters of its activation, and a product names them. */
static struct value *activated(struct node *node, struct value *x)
{
	const Onnx__Attribute *list = attribute(node, "activation_params");
	const char *name = text_attribute(node, "activation", "");
	const struct activation *activation = find_activation(name);
	float parameter[2] = {};

	if (activation)
		memcpy(parameter, activation->parameter, sizeof(parameter));
	parameter[0] = real_attribute(node, "activation_alpha", parameter[0]);
	parameter[1] = real_attribute(node, "activation_beta",
				      real_attribute(node, "activation_gamma", parameter[1]));
	for (size_t i = 0; list && i < min(list->n_reals, ARRAY_SIZE(parameter)); i++)
		parameter[i] = list->reals[i];
	if (activation)
		return activation->apply(node->graph, x, parameter);
	if (!strcmp(name, "Clip"))
		return build_clip(node->graph, x, parameter[0], parameter[1]);
	return *name ? graph_unsupported(
			       node->graph,
			       "its activation %s is not supported; save the model without optimising it",
			       name) :
		       x;
}

static struct value *fused_conv(struct node *node)
{
	struct value *y = translate_as(node, "Conv",
				       INPUTS(node->in[0], node->in[1], optional_input(node, 2)));

	return activated(node, plus_optional(node->graph, y, optional_input(node, 3)));
}

static struct value *channels_last_conv(struct node *node)
{
	struct graph *g = node->graph;
	int last = rank_of(node->in[0]) - 1;

	if (!require_rank(node, node->in[0], 3, MAX_RANK) ||
	    !require_rank(node, node->in[1], last + 1, last + 1))
		return NULL;
	return move_axis(g,
			 translate_as(node, "Conv",
				      INPUTS(move_axis(g, node->in[0], last, 1),
					     move_axis(g, node->in[1], last, 1),
					     optional_input(node, 2))),
			 1, last);
}

static struct value *fused_gemm(struct node *node)
{
	return activated(node, translate_as(node, "Gemm", node->in, (int)node->proto->n_inputs));
}

static struct value *turned_factor(struct node *node, struct value *x, const char *batch,
				   const char *matrix)
{
	int last = rank_of(x) - 1;

	if (integer_attribute(node, batch, 0) && last > 1)
		x = move_axis(node->graph, x, 0, last - 1);
	return integer_attribute(node, matrix, 0) && last > 0 ?
		       build_swap_axes(node->graph, x, last - 1, last) :
		       x;
}

static struct value *fused_matmul(struct node *node)
{
	struct value *a = turned_factor(node, node->in[0], "transBatchA", "transA");
	struct value *b = turned_factor(node, node->in[1], "transBatchB", "transB");

	return times(node->graph, product_of(node->graph, a, b), real_attribute(node, "alpha", 1));
}

static struct value *gemm_gelu(struct node *node)
{
	struct graph *g = node->graph;

	return build_unary(g, VNEURON_FN_GELU_TANH,
			   plus_optional(g, product_of(g, node->in[0], node->in[1]),
					 optional_input(node, 2)));
}

static struct value *bias_add(struct node *node)
{
	return plus_optional(node->graph, plus_optional(node->graph, node->in[0], node->in[1]),
			     node->in[2]);
}

static struct value *split_gelu(struct node *node)
{
	struct graph *g = node->graph;
	struct value *x = plus_optional(g, node->in[0], node->in[1]);

	if (!require_rank(node, x, 3, 3))
		return NULL;
	x = regroup(g, x, 2, 3, SHAPE(2, dim_of(x, 2) / 2));
	return multiply(g, item_of(g, x, 2, 0),
			build_unary(g, VNEURON_FN_GELU, item_of(g, x, 2, 1)));
}

static struct value *bias_softmax(struct node *node)
{
	attribute(node, "is_inner_broadcast");
	node->opset = 11;
	return translate_as(node, "Softmax",
			    INPUTS(plus_optional(node->graph, node->in[0], node->in[1])));
}

/* With a skip, the sum before the normalisation is a result too. */
static struct value *group_norm(struct node *node)
{
	bool channels_last = integer_attribute(node, "channels_last", 1);
	struct value *x = node->in[0], *skip = optional_input(node, 3),
		     *bias = optional_input(node, 4);
	struct graph *g = node->graph;

	if (!require_rank(node, x, 4, 4))
		return NULL;
	if (skip && rank_of(skip) == 2)
		skip = regroup(g, skip, 1, 1, SHAPE(1, 1));
	node->out[1] = x = plus_optional(g, plus_optional(g, x, skip), bias);
	node->opset = 21;
	x = translate_as(node, "GroupNormalization",
			 INPUTS(move_axis(g, x, channels_last ? 3 : 1, 1), node->in[1],
				node->in[2]));
	x = move_axis(g, x, 1, channels_last ? 3 : 1);
	return integer_attribute(node, "activation", 0) ? multiply(g, x, sigmoid(g, x)) : x;
}

enum { WORDS, SEGMENTS, WORD_TABLE, POSITION_TABLE, SEGMENT_TABLE, GAIN, OFFSET, MASK, POSITIONS };

static struct value *embed(struct node *node)
{
	struct value **in = node->in, *places = optional_input(node, POSITIONS),
		     *mask = optional_input(node, MASK), *x;
	struct graph *g = node->graph;

	if (!optional_input(node, OFFSET) || !in[WORD_TABLE] || !in[POSITION_TABLE] || !in[GAIN] ||
	    !require_rank(node, in[WORDS], 2, 2))
		return graph_invalid(g, "one of its tables is missing");
	for (int table = WORD_TABLE; table <= SEGMENT_TABLE; table++)
		if (in[table] && require_rank(node, in[table], 2, 2))
			in[table] = as_float32(g, in[table]);
	attribute(node, "mask_index_type");
	x = add(g, build_gather(g, in[WORD_TABLE], in[WORDS], 0),
		build_gather(g, in[POSITION_TABLE], places ?: positions(g, in[WORDS], 1), 0));
	if (in[SEGMENTS] && in[SEGMENT_TABLE])
		x = add(g, x, build_gather(g, in[SEGMENT_TABLE], in[SEGMENTS], 0));
	mask = mask ?: build_filled(g, VNEURON_DTYPE_INT32, *shape_of(in[WORDS]), 0);
	node->out[1] = build_reshape(g, sum_over(g, mask, BIT(1)), SHAPE(dim_of(in[WORDS], 0)));
	node->out[2] = build_cast(g, x, dtype_of(in[GAIN]));
	x = build_normalize(g, VNEURON_NORM_LAYER, x, real_attribute(node, "epsilon", 1e-12f));
	x = plus_optional(g, apply_onto(g, VNEURON_FN_MUL, x, as_float32(g, in[GAIN])),
			  as_float32(g, in[OFFSET]));
	return build_cast(g, x, dtype_of(in[GAIN]));
}

static struct value *trilu(struct node *node)
{
	return translate_as(node, "Trilu", node->in, (int)node->proto->n_inputs);
}

const struct onnx_operator contrib_operators[] = {
	{ "com.microsoft.BiasAdd", bias_add, 3, 3 },
	{ "com.microsoft.BiasSoftmax", bias_softmax, 2, 2, .widens = true },
	{ "com.microsoft.BiasSplitGelu", split_gelu, 2, 2, .widens = true },
	{ "com.microsoft.EmbedLayerNormalization", embed, 1, 9 },
	{ "com.microsoft.FusedConv", fused_conv, 2, 4, .widens = true },
	{ "com.microsoft.FusedGemm", fused_gemm, 2, 3, .widens = true },
	{ "com.microsoft.FusedMatMul", fused_matmul, 2, 2, .widens = true },
	{ "com.microsoft.GemmFastGelu", gemm_gelu, 2, 3, .widens = true },
	{ "com.microsoft.GroupNorm", group_norm, 3, 3, .widens = true },
	{ "com.microsoft.NhwcConv", channels_last_conv, 2, 3, .widens = true },
	{ "com.microsoft.SkipGroupNorm", group_norm, 4, 5, .widens = true },
	{ "com.microsoft.TransposeMatMul", fused_matmul, 2, 2, .widens = true },
	{ "com.microsoft.Trilu", trilu, 1, 2 },
	{},
};
