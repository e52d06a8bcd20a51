// SPDX-License-Identifier: MIT
/* Fewer and cheaper passes over what no product has taken in. No bit of a result changes. */
#include "compiler/graph/compose.h"
#include "compiler/passes/passes.h"

/* A smaller operand is computed once for many elements, and one from before a loop for all turns. */
static bool is_only_for(const struct value *operand, const struct value *value)
{
	return operand->kind == VALUE_ELEMENTWISE && operand->uses == 1 &&
	       operand->region == value->region && shape_equal(shape_of(operand), shape_of(value));
}

static bool is_own_product(const struct value *term, const struct value *sum)
{
	return is_only_for(term, sum) && term->function == VNEURON_FN_MUL;
}

/* a * b + c * d, or a * b + c. */
static void fuse_sum_of_products(struct graph *graph, struct value *sum)
{
	int side = !is_own_product(sum->in[0], sum);
	struct value *product = sum->in[side], *other = sum->in[!side];
	struct value *in[] = { product->in[0], product->in[1], other, NULL };
	struct value model = { .kind = VALUE_ELEMENTWISE,
			       .function = VNEURON_FN_AFFINE,
			       .in = in,
			       .in_count = ARRAY_SIZE(in),
			       .alpha = -INFINITY,
			       .beta = INFINITY,
			       .label = sum->label };

	if (!is_own_product(product, sum))
		return;
	if (is_own_product(other, sum)) {
		model.function = VNEURON_FN_ROTATE;
		model.alpha = model.beta = 0;
		in[2] = other->in[0];
		in[3] = other->in[1];
	}
	value_become(graph, sum, &model);
}

static void fuse_bounds(struct graph *graph, struct value *clip)
{
	struct value model = *clip->in[0];

	if (!is_only_for(clip->in[0], clip) || model.function != VNEURON_FN_AFFINE ||
	    model.alpha != -INFINITY || model.beta != INFINITY)
		return;
	model.alpha = clip->alpha;
	model.beta = clip->beta;
	value_become(graph, clip, &model);
}

/* The chip compares and selects in float32, and converts to and from bool an element at a time. */
static void keep_condition_real(const struct value *select)
{
	struct value *condition = select->in[2];

	if (is_only_for(condition, select) && condition->function >= VNEURON_FN_EQUAL &&
	    condition->function <= VNEURON_FN_LESS_EQUAL && is_real(condition->in[0]))
		condition->tensor.dtype = VNEURON_DTYPE_FLOAT32;
}

void fuse_elementwise(struct graph *graph)
{
	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		if (!value->uses || dtype_of(value) != VNEURON_DTYPE_FLOAT32)
			continue;
		if (is_function(value, VNEURON_FN_ADD))
			fuse_sum_of_products(graph, value);
		else if (is_function(value, VNEURON_FN_CLIP))
			fuse_bounds(graph, value);
		else if (is_function(value, VNEURON_FN_SELECT))
			keep_condition_real(value);
	}
}
