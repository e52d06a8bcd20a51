// SPDX-License-Identifier: MIT
/*
 * Each pattern is matched at its last value, which then computes the whole from
 * the pattern's input. The values in between stay for as long as others use them.
 */
#include <math.h>

#include "chip/kernels/kernels.h"
#include "compiler/graph/attention.h"
#include "compiler/passes/passes.h"

/* Exporters print irrational constants to no more than the digits of the model's type. */
static bool is_number(const struct value *value, float number)
{
	const struct value *halves = halves_of(value);
	float real;
	u16 half;

	if (halves && number != floorf(number)) {
		vn_store_floats(&half, dtype_of(halves), 1, &number, 1);
		vn_load_floats(&number, &half, dtype_of(halves), 1, 1);
	}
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

/* For "x function other", on either side: other. */
static struct value *partner_of(const struct value *value, u32 function, const struct value *x)
{
	if (!value || !is_function(value, function))
		return NULL;
	return value->in[0] == x ? value->in[1] : value->in[1] == x ? value->in[0] : NULL;
}

/* For sqrt(2 / pi) * (x + 0.044715 * x^3): x. */
static struct value *gelu_cubic_of(const struct value *value)
{
	const struct value *sum = operand_beside(value, VNEURON_FN_MUL,
						 (float)(M_2_SQRTPI * M_SQRT1_2));

	for (int side = 0; sum && is_function(sum, VNEURON_FN_ADD) && side < 2; side++) {
		const struct value *cube = operand_beside(sum->in[!side], VNEURON_FN_MUL,
							  0.044715f);
		struct value *x = sum->in[side];

		if (partner_of(partner_of(cube, VNEURON_FN_MUL, x), VNEURON_FN_MUL, x) == x)
			return x;
	}
	return NULL;
}

/* For 1 + erf(x / sqrt(2)), or its likeness with tanh: x, and which GELU that makes. */
static struct value *doubled_normal_cdf_of(const struct value *value, u32 *function)
{
	const struct value *odd = operand_beside(value, VNEURON_FN_ADD, 1);

	*function = odd && is_function(odd, VNEURON_FN_TANH) ? VNEURON_FN_GELU_TANH :
							       VNEURON_FN_GELU;
	if (*function == VNEURON_FN_GELU_TANH)
		return gelu_cubic_of(odd->in[0]);
	if (!odd || !is_function(odd, VNEURON_FN_ERF))
		return NULL;
	return operand_beside(odd->in[0], VNEURON_FN_DIV, (float)M_SQRT2) ?:
		       operand_beside(odd->in[0], VNEURON_FN_MUL, (float)M_SQRT1_2);
}

/* For min(max(x / 6 + 0.5, 0), 1), as HardSigmoid has it: x. */
static struct value *hard_sigmoid_of(const struct value *value)
{
	if (!is_function(value, VNEURON_FN_CLIP) || value->alpha != 0 || value->beta != 1)
		return NULL;
	return operand_beside(operand_beside(value->in[0], VNEURON_FN_ADD, 0.5f), VNEURON_FN_MUL,
			      1 / 6.0f);
}

/* For x times its sigmoid, hard or not, or the product of x, 0.5 and that sum, in any order: x. */
static struct value *activation_of(const struct value *value, u32 *function)
{
	if (!is_function(value, VNEURON_FN_MUL))
		return NULL;
	for (int side = 0; side < 2; side++) {
		const struct value *pair = value->in[side], *factors[3];

		*function = VNEURON_FN_HARD_SWISH;
		if (hard_sigmoid_of(pair) == value->in[!side])
			return value->in[!side];
		*function = VNEURON_FN_SILU;
		if (is_function(pair, VNEURON_FN_SIGMOID) && pair->in[0] == value->in[!side])
			return pair->in[0];
		if (!is_function(pair, VNEURON_FN_MUL))
			continue;
		factors[0] = pair->in[0];
		factors[1] = pair->in[1];
		factors[2] = value->in[!side];
		for (int i = 0; i < 3; i++) {
			const struct value *a = factors[(i + 1) % 3], *b = factors[(i + 2) % 3];
			struct value *x = doubled_normal_cdf_of(factors[i], function);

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

/* For sqrt(mean(x * x) + epsilon): x. */
static struct value *root_mean_square_of(const struct value *value, float *epsilon)
{
	const struct value *sum = value && is_function(value, VNEURON_FN_SQRT) ? value->in[0] :
										 NULL,
			   *square;
	int side;

	if (!sum || !is_function(sum, VNEURON_FN_ADD))
		return NULL;
	side = is_constant(sum->in[0]);
	square = row_mean_of(sum->in[side]);
	if (!square || !is_scalar_constant(sum->in[!side], epsilon) ||
	    !is_function(square, VNEURON_FN_MUL) || square->in[0] != square->in[1])
		return NULL;
	return square->in[0];
}

/* For x over that root, or times its reciprocal: x. Where x is y - mean(y): y. */
static struct value *normalization_of(const struct value *value, struct value *norm)
{
	struct value *x = NULL;

	if (is_function(value, VNEURON_FN_DIV) &&
	    root_mean_square_of(value->in[1], &norm->alpha) == value->in[0])
		x = value->in[0];
	for (int side = 0; is_function(value, VNEURON_FN_MUL) && side < 2; side++) {
		const struct value *factor = value->in[!side];

		if (is_function(factor, VNEURON_FN_DIV) && is_number(factor->in[0], 1) &&
		    root_mean_square_of(factor->in[1], &norm->alpha) == value->in[side]) {
			x = value->in[side];
			break;
		}
	}
	norm->function = VNEURON_NORM_RMS;
	if (!x || !is_function(x, VNEURON_FN_SUB) || row_mean_of(x->in[1]) != x->in[0])
		return x;
	norm->function = VNEURON_NORM_LAYER;
	return x->in[0];
}

/* Whether @view is that half of the last axis of @x. */
static bool is_half_of(const struct value *view, const struct value *x, int half)
{
	int last = rank_of(x) - 1;

	if (view->kind != VALUE_VIEW || view->in[0] != x || rank_of(view) != rank_of(x))
		return false;
	for (int axis = 0; axis <= last; axis++)
		if (view->map.from[axis] != axis || view->map.step[axis] != 1 ||
		    dim_of(view, axis) * (axis == last ? 2 : 1) != dim_of(x, axis))
			return false;
	return view->map.start[last] == half * dim_of(view, last);
}

/* For the concatenation of minus the second half of x, and the first: x. */
static struct value *quarter_turn_of(const struct value *value)
{
	struct value *x;

	if (value->kind != VALUE_CONCAT || value->axis != rank_of(value) - 1 || !value->in[1] ||
	    value->in[2] || value->in[1]->kind != VALUE_VIEW ||
	    !is_function(value->in[0], VNEURON_FN_NEG))
		return NULL;
	x = value->in[1]->in[0];
	return is_half_of(value->in[1], x, 0) && is_half_of(value->in[0]->in[0], x, 1) ? x : NULL;
}

static struct value *in_halves(struct graph *graph, struct value *x)
{
	return regroup(graph, x, rank_of(x) - 1, rank_of(x), SHAPE(2, dim_of(x, -1) / 2));
}

/* x * cosines + that * sines, which rounds just as its steps do. */
static void fuse_rotation(struct graph *graph, struct value *value)
{
	if (!is_function(value, VNEURON_FN_ADD) || dtype_of(value) != VNEURON_DTYPE_FLOAT32 ||
	    rank_of(value) == MAX_RANK)
		return;
	for (int i = 0; i < 4; i++) {
		const struct value *turned = value->in[i / 2];
		struct value *x = is_function(turned, VNEURON_FN_MUL) ?
					  quarter_turn_of(turned->in[i % 2]) :
					  NULL;
		struct value *cosines = x ? partner_of(value->in[!(i / 2)], VNEURON_FN_MUL, x) :
					    NULL;
		struct value *sines = cosines ? turned->in[!(i % 2)] : NULL;

		if (!cosines || !shape_equal(shape_of(x), shape_of(value)) || !rank_of(sines) ||
		    !rank_of(cosines) || dim_of(sines, -1) != dim_of(x, -1) ||
		    dim_of(cosines, -1) != dim_of(x, -1))
			continue;
		x = rotated(graph, in_halves(graph, x), rank_of(x) - 1, in_halves(graph, cosines),
			    in_halves(graph, sines));
		value_replace(graph, value, build_reshape(graph, x, *shape_of(value)));
		return;
	}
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
		struct value activation = { .kind = VALUE_ELEMENTWISE },
			     norm = { .kind = VALUE_NORMALIZE };
		struct value softmax = { .kind = VALUE_NORMALIZE,
					 .function = VNEURON_NORM_SOFTMAX_OR_ZERO };
		struct value *rows = normalization_of(value, &norm), *x;

		graph->label = value->label;
		replace(graph, value, guarded_softmax_of(value), softmax);
		if (value->uses)
			fuse_rotation(graph, value);
		/* The rest round otherwise than what they stand for. */
		if (value->exact)
			continue;
		if (!rank_of(value) || dim_of(value, -1) <= VNEURON_MAX_DEPTH)
			replace(graph, value, rows, norm);
		x = activation_of(value, &activation.function);
		replace(graph, value, x, activation);
		if (value->kind == VALUE_MATMUL && !value->flags) {
			absorb_factor(value, IN_LEFT);
			absorb_factor(value, IN_RIGHT);
		}
	}
}
