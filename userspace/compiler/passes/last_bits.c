// SPDX-License-Identifier: MIT
/*
 * Most rewrites round otherwise than the model does, which moves a last bit. Before
 * a jump, that is a wrong answer: 82 / 41 is 2, but 82 * (1 / 41) has a floor of 1.
 * So whatever leads to a jump is marked as exact, and keeps the model's own steps.
 *
 * The marks stop at a value whose last bit is open anyway. A sum over learned
 * weights rounds at every term, in an order that each runtime chooses for itself.
 * That is why a network keeps its fusions although it ends in ArgMax, or is quantised.
 *
 * That is a guess, since a sum may only select: its other terms can be zeroes. So a
 * division that leads straight to a jump stays one, whatever it divides.
 *
 * A decoder has no marks. Its positions are constants by now, and all else comes of embeddings.
 */
#include <math.h>

#include "compiler/graph/narrow.h"
#include "compiler/passes/passes.h"

#define MIN_SAMPLES 16
#define MAX_SAMPLES 32
/* Half of a float32's digits, which leaves room for a product and its sum. */
#define FIXED_POINT_DIGITS 12
/* Fewer have only one order. */
#define MIN_OPEN_TERMS 3

static bool has_fraction(float real)
{
	return real != floorf(real);
}

/*
 * Unlike whole numbers, one number over and over, or short fixed-point numbers.
 * Weights that were trained in 16 bits pass too, as their exponents vary.
 */
static bool looks_learned(const struct value *constant)
{
	s64 volume = shape_volume(shape_of(constant));
	int count = (int)min_t(s64, volume, MAX_SAMPLES), varied = 0, exponent = 0;
	float samples[MAX_SAMPLES], greatest = 0;

	if (count < MIN_SAMPLES)
		return false;
	for (int i = 0; i < count; i++) {
		samples[i] = sample_real(constant, i * volume / count);
		greatest = fmaxf(greatest, fabsf(samples[i]));
		varied += i && has_fraction(samples[i]) && samples[i] != samples[i - 1];
	}
	contents_forget(constant->tensor.storage->contents);
	if (2 * varied <= count || !isfinite(greatest))
		return false;

	frexpf(greatest, &exponent);
	for (int i = 0; i < count; i++)
		if (has_fraction(ldexpf(samples[i], FIXED_POINT_DIGITS - exponent)))
			return true;
	return false;
}

/* The same numbers in the file's order, which spares putting them in the new one. */
static const struct value *before_rearranging(const struct value *constant)
{
	while ((constant->folded_from == VALUE_RESHAPE || constant->folded_from == VALUE_VIEW) &&
	       shape_volume(shape_of(constant)) == shape_volume(shape_of(constant->in[0])))
		constant = constant->in[0];
	return constant;
}

static enum digits digits_of(const struct value *value)
{
	if (is_constant(value) && is_real(value) && looks_learned(before_rearranging(value)))
		return DIGITS_FULL;
	return is_constant(value) ? DIGITS_FEW : value->digits;
}

static bool sums(const struct value *value)
{
	if (value->kind == VALUE_REDUCE || value->kind == VALUE_POOL)
		return value->function == VNEURON_FN_ADD;
	return value->kind == VALUE_MATMUL || value->kind == VALUE_CONV;
}

static s64 terms_of(const struct value *sum)
{
	if (sum->kind == VALUE_MATMUL)
		return dim_of(sum->in[IN_LEFT], -1);
	if (sum->kind == VALUE_CONV)
		return shape_span(shape_of(sum->in[IN_RIGHT]), 1, 4);
	if (sum->kind == VALUE_POOL)
		return (s64)sum->window[0].size * sum->window[1].size;
	return shape_volume(shape_of(sum->in[0])) / shape_volume(shape_of(sum));
}

/* No two runtimes have the same series. */
static bool approximates(const struct value *value)
{
	return value->kind == VALUE_NORMALIZE || value->kind == VALUE_ATTENTION ||
	       is_function(value, VNEURON_FN_GELU_TANH) || is_function(value, VNEURON_FN_EXP) ||
	       is_function(value, VNEURON_FN_TANH) || is_function(value, VNEURON_FN_SIGMOID) ||
	       is_function(value, VNEURON_FN_ERF) || is_function(value, VNEURON_FN_GELU);
}

static bool rounds_freely(const struct value *value)
{
	return approximates(value) || (sums(value) && terms_of(value) >= MIN_OPEN_TERMS);
}

/* Whether every operand has a part in each element, where others only choose among them. */
static bool mixes(const struct value *value)
{
	return sums(value) || value->kind == VALUE_ATTENTION ||
	       is_function(value, VNEURON_FN_ROTATE) || is_function(value, VNEURON_FN_ADD) ||
	       is_function(value, VNEURON_FN_SUB) || is_function(value, VNEURON_FN_MUL) ||
	       is_function(value, VNEURON_FN_DIV) || is_function(value, VNEURON_FN_DEQUANTIZE);
}

static bool makes_whole(const struct value *value)
{
	return !is_real(value) || !is_real(value->in[0]) || is_function(value, VNEURON_FN_FLOOR) ||
	       is_function(value, VNEURON_FN_ROUND) || is_function(value, VNEURON_FN_QUANTIZE);
}

static enum digits infer_digits(const struct value *value)
{
	enum digits digits;

	if (value->kind == VALUE_VARIABLE || makes_whole(value))
		return DIGITS_FEW;
	digits = digits_of(value->in[0]);
	for (int i = 1; i < value->in_count; i++) {
		if (value->in[i] && is_real(value->in[i])) {
			enum digits other = digits_of(value->in[i]);

			digits = mixes(value) ? max(digits, other) : min(digits, other);
		}
	}
	if (digits == DIGITS_FULL && rounds_freely(value))
		return DIGITS_OPEN;
	return digits == DIGITS_FEW && approximates(value) ? DIGITS_FULL : digits;
}

/* Whether a last bit of that input can move @value by a step, or to a NaN or an infinity. */
static bool jumps_with(const struct value *value, int input)
{
	/* A comparison, or a cast to integers. A store too, whose readers may come before it. */
	if (!is_real(value))
		return true;
	if (value->kind != VALUE_ELEMENTWISE)
		return false;
	switch (value->function) {
	case VNEURON_FN_FLOOR:
	case VNEURON_FN_ROUND:
	case VNEURON_FN_REMAINDER:
	case VNEURON_FN_SQRT:
	case VNEURON_FN_LOG:
	case VNEURON_FN_LOG1P:
	case VNEURON_FN_POW:
		return true;
	default:
		return value->function == VNEURON_FN_DIV && input == 1;
	}
}

void mark_exact_values(struct graph *graph)
{
	if (graph->err)
		return;
	for (struct value *value = graph->first; value; value = value->next)
		value->digits = infer_digits(value);
	for (const struct value *value = graph->last; value; value = value->previous) {
		for (int i = 0; value->uses && i < value->in_count; i++) {
			struct value *input = value->in[i];

			if (!input || !is_real(input))
				continue;
			if (jumps_with(value, i) || (value->before_jump && !rounds_freely(value)))
				input->before_jump = true;
			if (input->digits != DIGITS_OPEN && !graph->decoder &&
			    (value->exact || jumps_with(value, i)))
				input->exact = true;
		}
	}
}
