// SPDX-License-Identifier: MIT
/*
 * A random number is a hash of its position and a key, so it needs no state, and is the same on
 * any number of threads. The key comes of the seed, the node, the loop's turn and the call's draw.
 */
#include "compiler/onnx/operators.h"
#include "compiler/onnx/scope.h"

static struct value *stirred(struct graph *g, struct value *x, int shift, u64 factor)
{
	x = build_binary(g, VNEURON_FN_XOR, x,
			 build_binary(g, VNEURON_FN_SHIFT_RIGHT, x, integer(g, shift)));
	return multiply(g, x, integer(g, (s64)factor));
}

/* The rounds of SplitMix64, whose upper bits are the good ones. */
static struct value *hashed(struct graph *g, struct value *x)
{
	x = multiply(g, x, integer(g, (s64)0x9e3779b97f4a7c15));
	return stirred(g, stirred(g, x, 30, 0xbf58476d1ce4e5b9), 27, 0x94d049bb133111eb);
}

static struct value *key_of(struct node *node)
{
	struct importer *importer = node->scope->importer;
	float seed = real_attribute(node, "seed", 0);
	struct graph *g = node->graph;
	u64 number = path_to(node->context.path, g->options->seed);
	struct value *key;

	if (attribute(node, "seed")) {
		number = 0;
		memcpy(&number, &seed, sizeof(seed));
	}
	key = integer(g, (s64)path_to(number, 0));
	if (node->context.turn)
		key = hashed(g, add(g, key, node->context.turn));
	if (!g->options->findings || g->decoder) {
		graph_notice(
			g, VN_NOTICE_RANDOM,
			"the model has random numbers, which are the same in every execution of a .vneff; vneuron.Model draws new ones");
		return add(g, key, hashed(g, integer(g, 0)));
	}
	if (!importer->draw)
		importer->draw = value_new(g, VALUE_INPUT, VNEURON_DTYPE_INT64, &(struct shape){},
					   NULL, 0);
	return add(g, key, hashed(g, importer->draw));
}

#define UNIFORM_BITS 23

/* Two tensors of numbers between 0 and 1, which are neither. */
static void draw_uniform(struct node *node, struct shape shape, struct value *uniform[2])
{
	struct graph *g = node->graph;
	struct value *bits = key_of(node);

	if (!graph_check_shape(g, &shape))
		return;
	for (int axis = 0; axis < shape.rank; axis++)
		bits = add(g, bits,
			   along_axis(g,
				      counting(g, shape.dim[axis], 0,
					       shape_span(&shape, axis + 1, shape.rank)),
				      axis, shape.rank));
	bits = hashed(g, bits);
	for (int i = 0; i < 2; i++) {
		struct value *field = build_binary(g, VNEURON_FN_SHIFT_RIGHT, bits,
						   integer(g, 64 - (i + 1) * UNIFORM_BITS));

		field = build_binary(g, VNEURON_FN_AND, field, integer(g, BIT(UNIFORM_BITS) - 1));
		uniform[i] = times(g, plus(g, as_float32(g, field), 0.5f),
				   1.0f / BIT(UNIFORM_BITS));
	}
}

static struct shape shape_wanted(struct node *node)
{
	struct list sizes;

	if (optional_input(node, 0))
		return *shape_of(node->in[0]);
	sizes = list_attribute(node, "shape");
	return shape_from(&sizes);
}

static struct value *as_wanted(struct node *node, struct value *x)
{
	return cast_to(node->graph, x,
		       integer_attribute(node, "dtype", type_of(optional_input(node, 0))));
}

static struct value *uniform(struct node *node)
{
	float low = real_attribute(node, "low", 0), high = real_attribute(node, "high", 1);
	struct graph *g = node->graph;
	struct value *drawn[2] = {};

	draw_uniform(node, shape_wanted(node), drawn);
	return as_wanted(node, plus(g, times(g, drawn[0], high - low), low));
}

/* By Box and Muller's method. */
static struct value *normal(struct node *node)
{
	float mean = real_attribute(node, "mean", 0), scale = real_attribute(node, "scale", 1);
	struct graph *g = node->graph;
	struct value *drawn[2] = {}, *radius, *cosine;

	draw_uniform(node, shape_wanted(node), drawn);
	radius = square_root(g, times(g, logarithm(g, drawn[0]), -2));
	cosine = build_unary(g, VNEURON_FN_COS, times(g, drawn[1], (float)(2 * M_PI)));
	return as_wanted(node, plus(g, times(g, multiply(g, radius, cosine), scale), mean));
}

static struct value *bernoulli(struct node *node)
{
	struct value *drawn[2] = {};

	draw_uniform(node, shape_wanted(node), drawn);
	return as_wanted(node, less(node->graph, drawn[0], as_float32(node->graph, node->in[0])));
}

/* With Gumbel's noise on the logits, the greatest is a draw from their softmax. */
static struct value *multinomial(struct node *node)
{
	s64 samples = integer_attribute(node, "sample_size", 1);
	struct value *logits = node->in[0], *drawn[2] = {}, *noise;
	struct graph *g = node->graph;

	if (!require_rank(node, logits, 2, 2) || !dim_of(logits, 1))
		return graph_invalid(g, "it has no classes to draw from");
	draw_uniform(node, SHAPE(dim_of(logits, 0), samples, dim_of(logits, 1)), drawn);
	noise = logarithm(g, negative(g, logarithm(g, drawn[0])));
	logits = subtract(g, regroup(g, as_float32(g, logits), 1, 1, SHAPE(1)), noise);
	return cast_to(g, item_of(g, top_positions(g, logits, 2, 1, true), 2, 0),
		       integer_attribute(node, "dtype", TYPE_INT32));
}

const struct onnx_operator random_operators[] = {
	{ "Bernoulli", bernoulli, 1, 1, .types_itself = true },
	{ "Multinomial", multinomial, 1, 1, .types_itself = true },
	{ "RandomNormal", normal, 0, 0, .types_itself = true },
	{ "RandomNormalLike", normal, 1, 1, .types_itself = true },
	{ "RandomUniform", uniform, 0, 0, .types_itself = true },
	{ "RandomUniformLike", uniform, 1, 1, .types_itself = true },
	{},
};
