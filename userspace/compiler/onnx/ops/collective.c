// SPDX-License-Identifier: MIT
/* The operators of the domain vneuron, in which ranks work together. */
#include <stdio.h>

#include "compiler/onnx/node.h"
#include "vneuron_collective.h"

/* The longest, with its comma. */
#define RANK_TEXT_SIZE sizeof("1023,")

static const char *read_ranks(struct node *node, s64 group_size)
{
	const Onnx__Attribute *list = attribute(node, "ranks");
	bool seen[VNEURON_MAX_RANKS] = {};
	char *text, *end;

	if (!list)
		return "";
	if (!list->n_integers || !group_size || list->n_integers % group_size)
		return graph_invalid(node->graph,
				     "its %zu ranks are no whole groups of its group_size, %lld",
				     list->n_integers, group_size);
	end = text = graph_alloc(node->graph, VNEURON_MAX_RANKS, RANK_TEXT_SIZE);
	for (size_t i = 0; text && i < list->n_integers; i++) {
		s64 rank = list->integers[i];

		if (rank < 0 || rank >= VNEURON_MAX_RANKS || seen[rank])
			return graph_invalid(node->graph,
					     "its ranks have %lld twice, or outside 0 to %d", rank,
					     VNEURON_MAX_RANKS - 1);
		seen[rank] = true;
		end += sprintf(end, "%s%lld", i ? "," : "", rank);
	}
	return text;
}

static struct collective *read_collective(struct node *node)
{
	static const u8 functions[] = { VNEURON_FN_ADD, VNEURON_FN_MIN, VNEURON_FN_MAX };
	struct collective *collective = graph_alloc(node->graph, 1, sizeof(*collective));
	s64 size = integer_attribute(node, "group_size", 0);

	if (size < (node->variant != VNEFF_STEP_ALL_REDUCE) || size > VNEURON_MAX_RANKS)
		return graph_invalid(node->graph, "it needs a group_size from 1 to %d",
				     VNEURON_MAX_RANKS);
	if (!collective)
		return NULL;
	collective->step = (struct vneff_step){
		node->variant, .collective = { .group_size = size, .dtype = dtype_of(node->in[0]) }
	};
	if (node->variant == VNEFF_STEP_ALL_REDUCE || node->variant == VNEFF_STEP_REDUCE_SCATTER)
		collective->step.collective.function = functions[choice_attribute(
			node, "reduction", CHOICES("sum", "min", "max"))];
	collective->ranks = read_ranks(node, size);
	return node->graph->err ? NULL : collective;
}

/* It is never folded: that this rank's input is a constant says nothing of the others'. */
static struct value *exchanged(struct graph *g, struct collective *collective, struct value *x,
			       struct shape shape, s64 blocks)
{
	s64 count = shape_volume(&shape) / blocks;
	struct value *value;

	if (!count)
		return constant_of_reals(g, dtype_of(x), &shape, NULL);
	if (count > UINT32_MAX)
		return graph_unsupported(g, "a rank's part has over 2^32 elements; split it");
	collective->step.count = count;
	value = value_new(g, VALUE_COLLECTIVE, dtype_of(x), &shape, INPUTS(x));
	if (value)
		value->collective = collective;
	return value;
}

/* With a first axis for the ranks. */
static struct value *dealt(struct node *node, const char *axis_name, s64 ranks)
{
	struct value *x = node->in[0];
	int axis = checked_axis(node, integer_attribute(node, axis_name, 0), rank_of(x));

	if (dim_of(x, axis) % ranks)
		return graph_invalid(node->graph, "its %lld ranks do not divide %lld", ranks,
				     dim_of(x, axis));
	x = regroup(node->graph, x, axis, axis + 1, SHAPE(ranks, dim_of(x, axis) / ranks));
	return move_axis(node->graph, x, axis, 0);
}

/* And without again. */
static struct value *joined(struct node *node, const char *axis_name, struct value *x)
{
	int axis = checked_axis(node, integer_attribute(node, axis_name, 0), rank_of(node->in[0]));

	return merge_axes(node->graph, move_axis(node->graph, x, 0, axis), axis, axis + 2);
}

static struct value *translate(struct node *node)
{
	struct collective *collective = read_collective(node);
	struct value *x = node->in[0];
	struct graph *g = node->graph;
	struct shape shape = {};
	s64 ranks;

	if (!collective)
		return NULL;
	if (node->variant == VNEFF_STEP_ALL_REDUCE)
		return exchanged(g, collective, x, *shape_of(x), 1);
	if (!require_rank(node, x, 1, MAX_RANK - 1))
		return NULL;
	ranks = collective->step.collective.group_size;
	switch (node->variant) {
	case VNEFF_STEP_ALL_GATHER:
		shape_append(&shape, ranks);
		shape_append_axes(&shape, shape_of(x), 0, rank_of(x));
		return joined(node, "axis",
			      graph_check_shape(g, &shape) ?
				      exchanged(g, collective, x, shape, ranks) :
				      NULL);
	case VNEFF_STEP_REDUCE_SCATTER:
		x = dealt(node, "axis", ranks);
		shape_append_axes(&shape, shape_of(x), 1, rank_of(x));
		return x ? exchanged(g, collective, x, shape, 1) : NULL;
	default:
		x = dealt(node, "split_axis", ranks);
		return joined(node, "concat_axis",
			      x ? exchanged(g, collective, x, *shape_of(x), ranks) : NULL);
	}
}

const struct onnx_operator collective_operators[] = {
	{ "vneuron.AllGather", translate, 1, 1, VNEFF_STEP_ALL_GATHER },
	{ "vneuron.AllReduce", translate, 1, 1, VNEFF_STEP_ALL_REDUCE },
	{ "vneuron.AllToAll", translate, 1, 1, VNEFF_STEP_ALL_TO_ALL },
	{ "vneuron.ReduceScatter", translate, 1, 1, VNEFF_STEP_REDUCE_SCATTER },
	{},
};
