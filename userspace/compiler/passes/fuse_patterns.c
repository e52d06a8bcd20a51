// SPDX-License-Identifier: MIT
/*
 * Each pattern is matched at its last value, which then computes the whole from
 * the pattern's input. The values in between stay for as long as others use them.
 */
#include <math.h>

#include "compiler/graph/constant.h"
#include "compiler/passes/passes.h"

/* Exporters print irrational constants to no more than float32's digits. */
static bool is_number(const struct value *value, float number)
{
	float real;

	return is_scalar_constant(value, &real) && fabsf(real - number) <= 2e-7f * fabsf(number);
}

/* For "x function number", with the number on either side if that is the same: x. */
static struct value *operand_beside(const struct value *value, u32 function, float number)
{
	bool commutes = function == VNEURON_FN_ADD || function == VNEURON_FN_MUL;

	if (!value || !is_function(value, function))
		return NULL;
	if (is_number(value->in[1], number))
		return value->in[0];
	return commutes && is_number(value->in[0], number) ? value->in[1] : NULL;
}

/* For 1 + erf(x / sqrt(2)): x. */
static struct value *doubled_normal_cdf_of(const struct value *value)
{
	const struct value *erf = operand_beside(value, VNEURON_FN_ADD, 1);
	struct value *x;

	if (!erf || !is_function(erf, VNEURON_FN_ERF))
		return NULL;
	x = operand_beside(erf->in[0], VNEURON_FN_DIV, (float)M_SQRT2);
	if (x)
		return x;
	return operand_beside(erf->in[0], VNEURON_FN_MUL, (float)M_SQRT1_2);
}

/* For the product of x, 0.5 and 1 + erf(x / sqrt(2)), in any order: x. */
static struct value *gelu_of(const struct value *value)
{
	if (!is_function(value, VNEURON_FN_MUL))
		return NULL;
	for (int side = 0; side < 2; side++) {
		const struct value *pair = value->in[side], *factors[3];

		if (!is_function(pair, VNEURON_FN_MUL))
			continue;
		factors[0] = pair->in[0];
		factors[1] = pair->in[1];
		factors[2] = value->in[!side];
		for (int i = 0; i < 3; i++) {
			const struct value *a = factors[(i + 1) % 3], *b = factors[(i + 2) % 3];
			struct value *x = doubled_normal_cdf_of(factors[i]);

			if (x && ((a == x && is_number(b, 0.5f)) || (b == x && is_number(a, 0.5f))))
				return x;
		}
	}
	return NULL;
}

/* For the mean of each row of x: x. */
static struct value *row_mean_of(const struct value *value)
{
	const struct value *sum = is_function(value, VNEURON_FN_DIV) ? value->in[0] : NULL;
	struct shape rows;

	if (!sum || sum->kind != VALUE_REDUCE || sum->function != VNEURON_FN_ADD)
		return NULL;
	rows = *shape_of(sum->in[0]);
	if (!is_number(value->in[1], (float)shape_last(&rows)))
		return NULL;
	rows.dim[rows.rank - 1] = 1;
	return shape_equal(&rows, shape_of(sum)) ? sum->in[0] : NULL;
}

/* For d / sqrt(mean(d * d) + epsilon), where d = x - mean(x): x. */
static struct value *layer_norm_of(const struct value *value, float *epsilon)
{
	const struct value *deviation, *sum, *square;
	int side;

	if (!is_function(value, VNEURON_FN_DIV) || !is_function(value->in[1], VNEURON_FN_SQRT))
		return NULL;
	deviation = value->in[0];
	sum = value->in[1]->in[0];
	if (!is_function(deviation, VNEURON_FN_SUB) ||
	    row_mean_of(deviation->in[1]) != deviation->in[0] || !is_function(sum, VNEURON_FN_ADD))
		return NULL;

	side = is_constant(sum->in[0]);
	square = row_mean_of(sum->in[side]);
	if (!square || !is_scalar_constant(sum->in[!side], epsilon) ||
	    !is_function(square, VNEURON_FN_MUL) || square->in[0] != deviation ||
	    square->in[1] != deviation)
		return NULL;
	return deviation->in[0];
}

/* For isnan(p) ? 0 : p, where p = softmax(x), as PyTorch guards against a wholly masked row: x. */
static struct value *guarded_softmax_of(const struct value *value)
{
	const struct value *softmax, *is_itself;

	if (!is_function(value, VNEURON_FN_SELECT) || !is_number(value->in[0], 0))
		return NULL;
	softmax = value->in[1];
	is_itself = operand_beside(value->in[2], VNEURON_FN_EQUAL, 0);
	if (softmax->kind != VALUE_NORMALIZE || softmax->function != VNEURON_NORM_SOFTMAX ||
	    !is_itself || !is_function(is_itself, VNEURON_FN_EQUAL) ||
	    is_itself->in[0] != softmax || is_itself->in[1] != softmax)
		return NULL;
	return softmax->in[IN_ROWS];
}

/* A number that multiplies one side of a matrix product can multiply the result instead. */
static void absorb_factor(struct value *product, int side)
{
	const struct value *scaled = product->in[side];
	struct value *x;
	float factor;

	if (!is_function(scaled, VNEURON_FN_MUL) || scaled->uses != 1)
		return;
	x = scaled->in[is_constant(scaled->in[0])];
	if (is_scalar_constant(scaled->in[!is_constant(scaled->in[0])], &factor) &&
	    is_moderate(factor) && is_moderate(product->scale * factor) &&
	    shape_equal(shape_of(x), shape_of(scaled))) {
		product->in[side] = x;
		product->scale *= factor;
	}
}

static void replace(struct graph *graph, struct value *value, struct value *x, struct value model)
{
	/* A one-element constant of a higher rank would have changed the shape. */
	if (!x || dtype_of(x) != VNEURON_DTYPE_FLOAT32 ||
	    !shape_equal(shape_of(x), shape_of(value)))
		return;
	model.in = &x;
	model.in_count = 1;
	model.label = value->label;
	value_become(graph, value, &model);
}

void fuse_patterns(struct graph *graph)
{
	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		struct value gelu = { .kind = VALUE_ELEMENTWISE, .function = VNEURON_FN_GELU };
		struct value norm = { .kind = VALUE_NORMALIZE, .function = VNEURON_NORM_LAYER };
		struct value softmax = { .kind = VALUE_NORMALIZE,
					 .function = VNEURON_NORM_SOFTMAX_OR_ZERO };
		struct value *rows = layer_norm_of(value, &norm.alpha);

		replace(graph, value, guarded_softmax_of(value), softmax);
		/* The rest round otherwise than what they stand for. */
		if (value->exact)
			continue;
		replace(graph, value, rows, norm);
		replace(graph, value, gelu_of(value), gelu);
		if (value->kind == VALUE_MATMUL) {
			absorb_factor(value, IN_LEFT);
			absorb_factor(value, IN_RIGHT);
		}
	}
}
