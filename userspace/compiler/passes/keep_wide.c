// SPDX-License-Identifier: MIT
/*
 * Each operator of a 16-bit model computes in float32 and rounds its result. From a sum over
 * learned weights on, nobody can count on those last bits (see last_bits.c), and so the rounding
 * is left out. The other passes then find what they find in the model's float32 twin.
 *
 * A value's twin is the same in float32. The value itself stays, as a cast of its twin, for an
 * output or whatever else needs its type.
 */
#include "compiler/graph/compose.h"
#include "compiler/passes/passes.h"

static bool is_widening(const struct value *value)
{
	return is_function(value, VNEURON_FN_IDENTITY) && has_halves(value->in[0]) &&
	       dtype_of(value) == VNEURON_DTYPE_FLOAT32;
}

/* How many of its inputs, at most, have the type of its result. */
static int inputs_alike(const struct value *value)
{
	switch (value->kind) {
	case VALUE_RESHAPE:
	case VALUE_VIEW:
	case VALUE_GATHER:
	case VALUE_PICK:
	case VALUE_REDUCE:
		return 1;
	case VALUE_CONCAT:
	case VALUE_ELEMENTWISE:
		return value->in_count;
	default:
		return 0;
	}
}

/* All that lie in the same region share one cast, which patterns rely on. */
static struct value *wide(struct graph *graph, struct value *x, const struct value *user)
{
	struct value *cast;

	if (!x || !has_halves(x))
		return x;
	if (x->twin)
		return x->twin;
	cast = as_float32(graph, x);
	if (x->region == user->region)
		x->twin = cast;
	return cast;
}

static bool reads_halves(const struct value *value)
{
	for (int i = 0; i < inputs_alike(value); i++)
		if (has_halves(value->in[i]))
			return true;
	return false;
}

static struct value *in_float32(struct graph *graph, const struct value *value)
{
	struct value *twin;

	if (is_function(value, VNEURON_FN_IDENTITY) && is_real(value->in[0]) && is_real(value)) {
		twin = wide(graph, value->in[0], value);
		return value->stated && has_halves(value) ?
			       build_rounding(graph, twin, dtype_of(value)) :
			       twin;
	}
	twin = value_like(graph, value,
			  has_halves(value) ? VNEURON_DTYPE_FLOAT32 : dtype_of(value));
	for (int i = 0; i < inputs_alike(value) && !graph->err; i++)
		twin->in[i] = wide(graph, value->in[i], value);
	return twin;
}

static void visit(struct graph *graph, struct value *value)
{
	struct value *twin;

	value->loose = value->digits == DIGITS_OPEN;
	for (int i = 0; i < value->in_count; i++) {
		struct value *input = value->in[i];

		if (!input || !is_real(input))
			continue;
		value->loose |= input->loose;
		if (input->twin && !has_halves(input))
			value->in[i] = input->twin;
	}
	if (is_widening(value)) {
		if (value->in[0]->twin)
			value->twin = value->in[0]->twin;
		else if (value->in[0]->region == value->region)
			value->in[0]->twin = value;
		return;
	}
	if (!value->loose || !inputs_alike(value) || (!has_halves(value) && !reads_halves(value)))
		return;

	twin = in_float32(graph, value);
	if (twin && !twin->uses) {
		twin->loose = true;
		twin->exact = value->exact;
	}
	value_replace(graph, value, build_cast(graph, twin, dtype_of(value)));
	value->loose = true;
	value->twin = has_halves(value) ? twin : NULL;
}

void keep_wide(struct graph *graph)
{
	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		graph->label = value->label;
		if (value->uses)
			visit(graph, value);
	}
	for (struct value *value = graph->first; value; value = value->next)
		value->twin = NULL;
}
