// SPDX-License-Identifier: MIT
#include "compiler/lowering/lower.h"
#include "compiler/lowering/packing.h"

/* Each tile of about a hundred rows makes panels of the keys and values for itself. */
#define ROWS_THAT_REPAY_PANELS 193

/* @tensor with @leading for all but its last @kept axes. */
static struct tensor under(const struct tensor *tensor, struct shape leading, int kept)
{
	shape_append_axes(&leading, &tensor->shape, tensor->shape.rank - kept, tensor->shape.rank);
	return tensor_broadcast(tensor, &leading);
}

/* The heads of a group are the last leading axis, if they share their keys, values and length. */
static bool has_groups(const struct value *value)
{
	int axis = rank_of(value) - 3;

	for (int i = IN_KEYS; i <= IN_LIMIT && axis >= 0; i++) {
		const struct value *shared = value->in[i];
		int kept = value->in_panels && i != IN_LIMIT ? 3 : 2;

		if (shared && (i != IN_LIMIT || !is_real(shared)) && rank_of(shared) > kept &&
		    dim_of(shared, -1 - kept) > 1)
			return false;
	}
	return axis >= 0;
}

/* For what has a row for each head and query. */
static struct operand of_heads(struct graph *graph, struct tensor tensor, bool grouped)
{
	struct operand operand;

	tensor = tensor_packed(graph, &tensor);
	operand = looped_operand(&tensor, grouped ? 3 : 2);
	if (!grouped) {
		operand.inner_stride[2] = operand.inner_stride[1];
		operand.inner_stride[1] = operand.inner_stride[0];
		operand.inner_rank = 3;
	}
	return operand;
}

/* For what a group shares. The stride of its heads is left beyond the loops. */
static struct operand of_group(const struct value *value, int input, const struct shape *leading)
{
	bool is_packed = value->in_panels && input != IN_LIMIT;
	struct tensor view = under(&value->in[input]->tensor, *leading, is_packed ? 3 : 2);
	struct operand operand = looped_operand(&view, is_packed ? 3 : 2);

	if (is_packed || input == IN_LIMIT)
		operand.inner_rank = 0;
	return is_packed ? in_panels(operand) : operand;
}

/* Likewise, but packed once for all the tiles. */
static struct operand packed_for_group(struct graph *graph, const struct value *matrices,
				       const struct shape *leading)
{
	struct tensor panels = pack_panels(graph, &matrices->tensor);

	panels = tensor_broadcast(&panels, leading);
	return in_panels(looped_operand(&panels, 0));
}

/* The chip does not round panels, and may be told to read only a few of the keys. */
static bool repays_panels(const struct value *value, s64 rows)
{
	return rows >= ROWS_THAT_REPAY_PANELS && !value->in_panels && !value->flags &&
	       (!value->in[IN_LIMIT] || is_real(value->in[IN_LIMIT]));
}

static struct tensor bias_of(struct graph *graph, const struct value *bias, struct shape scores)
{
	struct shape rows = rank_of(bias) ? *shape_of(bias) : SHAPE(1);
	struct tensor view;

	/* Only now to the other axes, which a copy would repeat. */
	rows.dim[rows.rank - 1] = shape_last(&scores);
	view = tensor_broadcast(&bias->tensor, &rows);
	view = tensor_packed(graph, &view);
	return tensor_broadcast(&view, &scores);
}

/* Whatever follows will want the heads of a query side by side, once it has merged their groups. */
static const struct tensor *place_result(struct graph *graph, struct value *value)
{
	const struct tensor by_queries = { .shape = *shape_of(value), .stride = { 5, 3, 2, 4, 1 } };

	if (rank_of(value) == 5 && value->consumer && value->consumer->kind == VALUE_RESHAPE)
		return place_value(graph, value, &by_queries);
	return place_for_consumer(graph, value);
}

void lower_attention(struct graph *graph, struct value *value)
{
	struct value *const *in = value->in;
	struct shape leading = shape_prefix(*shape_of(value), rank_of(value) - 2),
		     scores = *shape_of(value);
	s64 keys = dim_of(in[IN_VALUES], -2);
	bool grouped = has_groups(value);
	struct nest nest = {
		.insn.opcode = VNEURON_OP_ATTENTION,
		.insn.function = value->function,
		.insn.flags = value->flags,
		.insn.param.attention = { bits_of(value->scale), bits_of(value->alpha),
					  dim_of(value, -1), value->band.first, value->band.last },
		.loops = shape_prefix(leading, leading.rank - grouped),
		.inner = SHAPE(grouped ? shape_last(&leading) : 1, dim_of(value, -2), keys,
			       dim_of(in[IN_QUERIES], -1)),
		.fixed_loops = 2,
	};

	nest.operand[0] = of_heads(graph, *place_result(graph, value), grouped);
	nest.operand[1 + IN_QUERIES] = of_heads(graph, under(&in[IN_QUERIES]->tensor, leading, 2),
						grouped);
	for (int i = IN_KEYS; i <= IN_VALUES; i++)
		nest.operand[1 + i] = repays_panels(value, shape_span(&nest.inner, 0, 2)) ?
					      packed_for_group(graph, in[i], &leading) :
					      of_group(value, i, &leading);
	scores.dim[scores.rank - 1] = keys;
	if (in[IN_LIMIT] && is_real(in[IN_LIMIT]))
		nest.operand[1 + IN_LIMIT] = of_heads(graph, bias_of(graph, in[IN_LIMIT], scores),
						      grouped);
	else if (in[IN_LIMIT])
		nest.operand[1 + IN_LIMIT] = of_group(value, IN_LIMIT, &leading);
	emit(graph, &nest);
}
