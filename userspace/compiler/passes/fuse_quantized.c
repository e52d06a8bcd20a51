// SPDX-License-Identifier: MIT
/*
 * A file in QDQ form has products of floating point, between dequantisations and quantisations.
 * They become products of the bytes themselves. Then, as in fuse_epilogues.c, each product of
 * bytes takes in what follows it, for as long as that comes in the order of the chip's stages.
 */
#include <string.h>

#include "compiler/graph/bytes.h"
#include "compiler/graph/narrow.h"
#include "compiler/passes/passes.h"

/* Reshapes and views between a dequantisation and its product. */
#define MAX_MOVES 4

struct factor {
	struct bytes bytes;
	struct value *scale; /* one number, or on the right one for each output */
};

static bool are_bytes(const struct value *value)
{
	return dtype_of(value) == VNEURON_DTYPE_INT8 || dtype_of(value) == VNEURON_DTYPE_UINT8;
}

static s64 count_of(const struct value *value)
{
	return shape_volume(shape_of(value));
}

static struct factor factor_of(const struct value *dequantization)
{
	struct value *const *in = dequantization->in;

	return (struct factor){ { in[IN_CODES], in[IN_ZERO] }, in[IN_FACTOR] };
}

static struct factor activations_under(struct graph *g, const struct value *x)
{
	const struct value *moves[MAX_MOVES];
	struct factor factor;
	int count = 0;

	for (; count < MAX_MOVES && (x->kind == VALUE_RESHAPE || x->kind == VALUE_VIEW);
	     x = x->in[0])
		moves[count++] = x;
	if (!is_function(x, VNEURON_FN_DEQUANTIZE) || !are_bytes(x->in[IN_CODES]) ||
	    count_of(x->in[IN_FACTOR]) != 1 || count_of(x->in[IN_ZERO]) != 1)
		return (struct factor){};
	factor = factor_of(x);
	while (count--) {
		const struct value *move = moves[count];

		factor.bytes.codes = move->kind == VALUE_VIEW ?
					     build_view(g, factor.bytes.codes, shape_of(move),
							move->map) :
					     build_reshape(g, factor.bytes.codes, *shape_of(move));
	}
	return factor;
}

static struct factor matrix_under(struct graph *g, const struct value *matrix)
{
	struct narrow narrow = narrow_of(matrix);
	struct factor factor;

	if (!is_quantized(&narrow) || narrow.bits != 8 || narrow.scales.shape.dim[0] != 1 ||
	    (narrow.scales.shape.dim[1] != 1 && narrow.block[1] != 1))
		return (struct factor){};
	factor.bytes.codes = constant_viewing(g, &narrow.codes);
	factor.bytes.zero = narrow.zero_points.storage ? constant_viewing(g, &narrow.zero_points) :
							 constant_scalar(g, VNEURON_DTYPE_FLOAT32,
									 (float)narrow.zero_point);
	factor.scale = as_float32(g, constant_viewing(g, &narrow.scales));
	return factor;
}

static bool is_for_each_filter(const struct value *parameter, const struct value *filters)
{
	return count_of(parameter) == 1 || (rank_of(parameter) == rank_of(filters) &&
					    count_of(parameter) == dim_of(parameter, 0));
}

static struct factor filters_under(struct graph *g, const struct value *filters)
{
	const struct value *x = filters->folded_from == VALUE_RESHAPE ? filters->in[0] : filters;
	struct factor factor;

	if (x->folded_from != VALUE_ELEMENTWISE || x->function != VNEURON_FN_DEQUANTIZE ||
	    !are_bytes(x->in[IN_CODES]) || !rank_of(x) || dim_of(x, 0) != dim_of(filters, 0) ||
	    !is_for_each_filter(x->in[IN_FACTOR], x) || !is_for_each_filter(x->in[IN_ZERO], x))
		return (struct factor){};
	factor = factor_of(x);
	factor.bytes.codes = build_reshape(g, factor.bytes.codes, *shape_of(filters));
	return factor;
}

static void multiply_codes(struct graph *g, struct value *value)
{
	const struct value *weights = value->in[IN_RIGHT];
	bool is_conv = value->kind == VALUE_CONV;
	struct factor left = activations_under(g, value->in[IN_LEFT]), right;
	struct value *sums, *factor;

	if (!left.scale || !is_constant(weights) || (is_conv && are_thin(weights, value->groups)))
		return;
	right = is_conv ? filters_under(g, weights) : matrix_under(g, weights);
	if (!right.scale)
		return;
	if (is_conv)
		sums = convolve_bytes(g, dtype_of(value), left.bytes, right.bytes, NULL,
				      value->groups,
				      (struct slide[]){ { value->window[0], dim_of(value, 2) },
							{ value->window[1], dim_of(value, 3) } });
	else
		sums = multiply_bytes(g, dtype_of(value), left.bytes, right.bytes, NULL);
	if (sums)
		sums->loose = true;
	factor = multiply(g, as_scalar(g, left.scale),
			  along_axis(g, right.scale, channel_axis(value), rank_of(value)));
	value_replace(g, value, multiply(g, sums, times(g, factor, value->scale)));
}

/* @other as a vector, if it varies along no axis of @fused but the channels. */
static struct value *channel_vector(struct graph *g, const struct value *fused, struct value *other)
{
	int axis = channel_axis(fused) - (rank_of(fused) - rank_of(other));

	if (count_of(other) != (axis >= 0 ? dim_of(other, axis) : 1))
		return NULL;
	return along_axis(g, other, 0, 1);
}

static bool is_exact(const struct value *fused)
{
	return fused->exact && !fused->loose;
}

static bool has_steps(const struct value *fused)
{
	return fused->steps.low != fused->steps.high;
}

/* Whether all that it does so far is sum * gain + bias. */
static bool is_linear(const struct value *fused)
{
	return !has_steps(fused) && !fused->in[IN_RESIDUAL] && !fused->function;
}

static void scale_terms(struct graph *g, struct value *fused, u32 function, struct value *number)
{
	struct value **in = fused->in;

	in[IN_GAINS] = !in[IN_GAINS] && function == VNEURON_FN_MUL ?
			       number :
			       build_binary(g, function, in[IN_GAINS] ?: like(g, number, 1),
					    number);
	if (in[IN_BIAS])
		in[IN_BIAS] = build_binary(g, function, in[IN_BIAS], number);
}

static bool take_factor(struct graph *g, struct value *fused, struct value *factor)
{
	factor = channel_vector(g, fused, factor);
	if (!factor || !is_linear(fused) ||
	    (is_exact(fused) && (fused->in[IN_GAINS] || fused->in[IN_BIAS])))
		return false;
	scale_terms(g, fused, VNEURON_FN_MUL, factor);
	return true;
}

/* For uint8 with one scale and zero point, as a dequantisation or a cast has them. */
static struct value *codes_of(const struct value *value, float *scale, float *zero)
{
	*scale = 1;
	*zero = 0;
	if (dtype_of(value) != VNEURON_DTYPE_FLOAT32)
		return NULL;
	if (is_function(value, VNEURON_FN_IDENTITY))
		return dtype_of(value->in[0]) == VNEURON_DTYPE_UINT8 ? value->in[0] : NULL;
	if (!is_function(value, VNEURON_FN_DEQUANTIZE) ||
	    dtype_of(value->in[IN_CODES]) != VNEURON_DTYPE_UINT8 ||
	    !is_scalar_constant(value->in[IN_FACTOR], scale) ||
	    !is_scalar_constant(value->in[IN_ZERO], zero))
		return NULL;
	return value->in[IN_CODES];
}

static bool take_addend(struct graph *g, struct value *fused, struct value *addend)
{
	struct value *vector = channel_vector(g, fused, addend), *codes;
	float scale, zero;

	/* The product with the gain is then not rounded by itself. */
	if (vector && is_linear(fused) && !fused->in[IN_BIAS] &&
	    (!is_exact(fused) || !fused->in[IN_GAINS])) {
		fused->in[IN_BIAS] = vector;
		return true;
	}
	if (fused->in[IN_RESIDUAL] || fused->function)
		return false;
	codes = codes_of(addend, &scale, &zero);
	fused->in[IN_RESIDUAL] = codes ?: addend;
	fused->steps.residual_scale = codes ? scale : 1;
	fused->steps.residual_zero = codes ? zero : 0;
	return true;
}

/*
 * The division moves into the earlier stages, which may move a half to its other side. No two
 * runtimes agree on that after a product in QDQ form, nor after a sum of quantised tensors.
 */
static bool take_quantization(struct graph *g, struct value *fused, const struct value *next)
{
	float scale, zero;

	if (!is_plain_quantization(next, &scale, &zero) ||
	    (fused->function && fused->function != VNEURON_FN_CLIP) ||
	    (scale != 1 && is_exact(fused) && !(has_steps(fused) && fused->in[IN_RESIDUAL])))
		return false;
	if (has_steps(fused))
		fused->scale /= scale;
	else if (scale != 1)
		scale_terms(g, fused, VNEURON_FN_DIV, as_scalar(g, next->in[IN_DIVISOR]));
	fused->steps.residual_scale /= scale;
	fused->alpha /= scale;
	fused->beta /= scale;
	fused->steps.zero_point = zero;
	return true;
}

/* The bytes are then never stored, but their rounding and their bounds stay. */
static bool take_dequantization(struct value *fused, const struct value *next)
{
	float scale, zero, low, high;

	if (!codes_of(next, &scale, &zero) || zero != fused->steps.zero_point || has_steps(fused) ||
	    fused->in[IN_RESIDUAL])
		return false;
	low = fused->function ? fmaxf(-zero, rintf(fused->alpha)) : -zero;
	high = fused->function ? fminf(UINT8_MAX - zero, rintf(fused->beta)) : UINT8_MAX - zero;
	if (low >= high)
		return false;
	fused->steps = (struct steps){ low, high, .residual_scale = 1 };
	fused->scale = scale;
	fused->function = VNEURON_FN_IDENTITY;
	fused->alpha = fused->beta = 0;
	return true;
}

static bool extend(struct graph *g, struct value *fused, const struct value *next, int side)
{
	if (dtype_of(fused) == VNEURON_DTYPE_UINT8)
		return take_dequantization(fused, next);
	if (dtype_of(fused) != VNEURON_DTYPE_FLOAT32)
		return false;
	if (next->function == VNEURON_FN_QUANTIZE)
		return side == IN_REALS && take_quantization(g, fused, next);
	if (dtype_of(next) != VNEURON_DTYPE_FLOAT32)
		return false;
	if (next->function == VNEURON_FN_MUL)
		return take_factor(g, fused, next->in[!side]);
	if (next->function == VNEURON_FN_ADD)
		return take_addend(g, fused, next->in[!side]);
	if (fused->function || vneuron_function_arity(next->function) > 1)
		return false;
	fused->function = next->function;
	fused->alpha = next->alpha;
	fused->beta = next->beta;
	return true;
}

static bool try_to_fuse(struct graph *g, struct value *value, int side)
{
	struct value *producer = value->in[side], *in[PRODUCT_INPUTS], fused;

	if (!producer || !is_byte_product(producer) || is_constant(producer) ||
	    producer->uses != 1 || producer->region != value->region ||
	    !shape_equal(shape_of(producer), shape_of(value)))
		return false;
	fused = *producer;
	fused.in = memcpy(in, producer->in, sizeof(in));
	if (!extend(g, &fused, value, side))
		return false;
	fused.exact = value->exact;
	/* Its vectors may be new values, which must come before it. */
	value_replace(g, value, value_like(g, &fused, dtype_of(value)));
	return true;
}

void fuse_quantized(struct graph *graph)
{
	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		graph->label = value->label;
		if ((value->kind == VALUE_MATMUL || value->kind == VALUE_CONV) && value->uses &&
		    !value->flags)
			multiply_codes(graph, value);
	}
	count_uses(graph);
	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		graph->label = value->label;
		if (value->kind == VALUE_ELEMENTWISE && value->uses &&
		    !try_to_fuse(graph, value, 0))
			try_to_fuse(graph, value, 1);
	}
}
