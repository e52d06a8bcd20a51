// SPDX-License-Identifier: MIT
/*
 * An elementwise value whose operand is a product, or a layer normalisation, that
 * nothing else uses becomes that operation with one more stage at its end. It
 * keeps its own place in the order, by which its other operand has been computed.
 */
#include <string.h>

#include "compiler/graph/compose.h"
#include "compiler/graph/narrow.h"
#include "compiler/passes/passes.h"

/* @other as a vector, if it is a constant that varies along no axis of @fused but the channels. */
static struct value *channel_vector(struct graph *graph, const struct value *fused,
				    struct value *other)
{
	int axis = channel_axis(fused) - (rank_of(fused) - rank_of(other));
	s64 length = axis >= 0 ? shape_of(other)->dim[axis] : 1;

	if (!is_constant(other) || shape_volume(shape_of(other)) != length)
		return NULL;
	return build_reshape(graph, other, SHAPE(length));
}

/* Training leaves dead channels with gains near zero, which must not cost a layer its fusion. */
#define MIN_CHANNEL_FACTOR 0x1p-64f

/* Adding a large one rounds a sum to whole numbers, and scaling it may overflow. */
static bool is_small_bias(const struct value *bias)
{
	return !bias || magnitudes_of(bias).greatest <= MAX_MODERATE;
}

/* Whether the bias, if there is one, may be rounded before it meets the sum. */
static bool can_regroup(const struct value *fused)
{
	return !fused->exact && is_small_bias(fused->in[IN_BIAS]);
}

/* Takes in a factor for each channel, as batch normalisation has, by scaling the weights. */
static bool scale_weights(struct graph *graph, struct value *fused, struct value *factors)
{
	struct magnitudes range = magnitudes_of(factors);
	s64 length = shape_volume(shape_of(factors));
	struct value **in = fused->in;

	if (!is_constant(in[IN_RIGHT]) || narrow_of(in[IN_RIGHT]).bits ||
	    !is_moderate(magnitudes_of(in[IN_RIGHT]).greatest) ||
	    range.least < MIN_CHANNEL_FACTOR || range.greatest > MAX_MODERATE)
		return false;
	if (in[IN_BIAS])
		in[IN_BIAS] = build_binary(graph, VNEURON_FN_MUL, in[IN_BIAS], factors);
	if (fused->kind == VALUE_CONV)
		factors = build_reshape(graph, factors, SHAPE(length, 1, 1, 1));
	in[IN_RIGHT] = build_binary(graph, VNEURON_FN_MUL, in[IN_RIGHT], factors);
	return true;
}

/* Takes in a multiplication or a division by one number. */
static bool scale_sums(struct graph *graph, struct value *fused, u32 function, float number)
{
	float scale = function == VNEURON_FN_MUL ? fused->scale * number : fused->scale / number;

	if (!is_moderate(scale))
		return false;
	fused->scale = scale;
	if (fused->in[IN_BIAS])
		fused->in[IN_BIAS] = build_with_scalar(graph, function, fused->in[IN_BIAS], number);
	return true;
}

static bool take_addend(struct graph *graph, struct value *fused, struct value *addend)
{
	struct value **in = fused->in, *vector;

	/* Such as the mask of an attention that masks nothing. */
	if (is_all_zeroes(addend))
		return true;
	if (in[IN_RESIDUAL])
		return false;

	vector = channel_vector(graph, fused, addend);
	if (!vector)
		in[IN_RESIDUAL] = addend;
	else if (!in[IN_BIAS])
		in[IN_BIAS] = vector;
	else if (can_regroup(fused) && is_small_bias(vector))
		in[IN_BIAS] = build_binary(graph, VNEURON_FN_ADD, in[IN_BIAS], vector);
	else
		return false;
	return true;
}

static bool take_factor(struct graph *graph, struct value *fused, u32 function,
			struct value *factor)
{
	struct value *vector;
	float number;

	if (fused->in[IN_RESIDUAL] || !can_regroup(fused))
		return false;
	if (is_scalar_constant(factor, &number))
		return scale_sums(graph, fused, function, number);
	vector = channel_vector(graph, fused, factor);
	return function == VNEURON_FN_MUL && vector && scale_weights(graph, fused, vector);
}

/* As a gated layer multiplies two products. */
static bool take_gate(struct value *fused, struct value *gate)
{
	if (fused->kind != VALUE_MATMUL || fused->in[IN_RESIDUAL] || is_constant(gate))
		return false;
	fused->function = VNEURON_FN_MUL;
	fused->in[IN_RESIDUAL] = gate;
	return true;
}

/* @other is the operand of @next on the side that @fused is not. */
static bool extend_product(struct graph *graph, struct value *fused, const struct value *next,
			   int side, struct value *other)
{
	if (fused->function != VNEURON_FN_IDENTITY)
		return false;
	if (!other) {
		fused->function = next->function;
		fused->alpha = next->alpha;
		fused->beta = next->beta;
		return true;
	}
	if (next->function == VNEURON_FN_ADD)
		return take_addend(graph, fused, other);
	if (next->function == VNEURON_FN_MUL && shape_equal(shape_of(other), shape_of(fused)) &&
	    take_gate(fused, other))
		return true;
	if (next->function == VNEURON_FN_MUL ||
	    (next->function == VNEURON_FN_DIV && side == 0 && !next->before_jump))
		return take_factor(graph, fused, next->function, other);
	return false;
}

static bool extend_layer_norm(struct graph *graph, struct value *fused, const struct value *next,
			      struct value *other)
{
	struct value **in = fused->in, *vector = other ? channel_vector(graph, fused, other) : NULL;

	if (!vector || in[IN_OFFSET])
		return false;
	if (next->function == VNEURON_FN_ADD)
		in[IN_OFFSET] = vector;
	else if (next->function == VNEURON_FN_MUL && !in[IN_GAIN])
		in[IN_GAIN] = vector;
	else
		return false;
	return true;
}

/* A convolution along one axis is that of an image one pixel high, reshaped. */
static bool is_line_conv(const struct value *value)
{
	const struct value *conv = value->in[0];

	return value->kind == VALUE_RESHAPE && conv->kind == VALUE_CONV && conv->uses == 1 &&
	       conv->region == value->region &&
	       shape_equal(shape_of(value),
			   &SHAPE(dim_of(conv, 0), dim_of(conv, 1), dim_of(conv, 3)));
}

static struct value *as_image(struct graph *graph, struct value *line)
{
	int last = rank_of(line) - 1;

	return line && last >= 0 ? regroup(graph, line, last, last, SHAPE(1)) : line;
}

static void become_line(struct graph *graph, struct value *value, const struct value *model)
{
	struct value *conv = value_like(graph, model, dtype_of(model));

	value_replace(graph, value, build_reshape(graph, conv, *shape_of(value)));
	if (conv)
		conv->uses = 1;
}

static bool try_to_fuse(struct graph *graph, struct value *value, int side)
{
	struct value *producer = value->in[side], *other = value->in[!side];
	struct value *in[VNEURON_MAX_SOURCES], fused;
	bool extended = false, is_line;

	if (!producer || producer->uses != 1 || dtype_of(producer) != dtype_of(value) ||
	    !shape_equal(shape_of(producer), shape_of(value)))
		return false;
	is_line = is_line_conv(producer);
	if (is_line) {
		producer = producer->in[0];
		other = as_image(graph, other);
	}
	/* A product from before a loop would be computed in every turn. */
	if (producer->region != value->region || is_byte_product(producer) || graph->err)
		return false;

	fused = *producer;
	memcpy(in, producer->in, sizeof(in));
	fused.in = in;
	if (fused.kind == VALUE_MATMUL || fused.kind == VALUE_CONV)
		extended = extend_product(graph, &fused, value, side, other);
	else if (fused.kind == VALUE_NORMALIZE && fused.function >= VNEURON_NORM_LAYER)
		extended = extend_layer_norm(graph, &fused, value, other);
	if (extended)
		(is_line ? become_line : value_become)(graph, value, &fused);
	return extended;
}

void fuse_epilogues(struct graph *graph)
{
	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		graph->label = value->label;
		if (value->uses && value->kind == VALUE_ELEMENTWISE &&
		    vneuron_function_arity(value->function) <= 2 && !try_to_fuse(graph, value, 0))
			try_to_fuse(graph, value, 1);
	}
}
