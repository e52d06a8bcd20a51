// SPDX-License-Identifier: MIT
#include "compiler/graph/control.h"

struct region *region_new(struct graph *graph)
{
	return graph_alloc(graph, 1, sizeof(struct region));
}

static struct value *build_variable(struct graph *graph, struct region *region,
				    const struct value *model, struct value *const *in, int count)
{
	struct value *variable;

	if (!shape_volume(shape_of(model)))
		return constant_of_reals(graph, dtype_of(model), shape_of(model), NULL);
	variable = value_new(graph, VALUE_VARIABLE, dtype_of(model), shape_of(model), in, count);
	region_append(region, variable);
	return variable;
}

struct value *build_carried(struct graph *graph, struct region *region, struct value *initial)
{
	return build_variable(graph, region, initial, INPUTS(initial));
}

struct value *build_chosen(struct graph *graph, struct region *region, const struct value *model,
			   struct value *flag)
{
	return build_variable(graph, region, model, INPUTS(NULL, flag));
}

static struct value *new_effect(struct graph *graph, enum value_kind kind, struct value *const *in,
				int count)
{
	return value_new(graph, kind, VNEURON_DTYPE_BOOL, &(struct shape){}, in, count);
}

void append_stores(struct graph *graph, struct region *region, struct value *const *pairs,
		   size_t count)
{
	region_append(region, new_effect(graph, VALUE_STORE, pairs, 2 * (int)count));
}

static void append_mark(struct graph *graph, struct region *region, enum mark mark,
			struct value *flag)
{
	struct value *value = new_effect(graph, VALUE_MARK, INPUTS(flag));

	if (value)
		value->function = mark;
	region_append(region, value);
}

static void open_region(struct graph *graph, struct region *region, const struct region *body,
			struct value *flag)
{
	append_mark(graph, region, MARK_SKIP, flag);
	if (graph->err || !body->first)
		return;
	region->last->next = body->first;
	body->first->previous = region->last;
	region->last = body->last;
}

void append_branch(struct graph *graph, struct region *region, struct region *body,
		   struct value *flag)
{
	open_region(graph, region, body, flag);
	append_mark(graph, region, MARK_END, NULL);
}

void append_loop(struct graph *graph, struct region *region, struct region *body,
		 struct value *flag)
{
	open_region(graph, region, body, flag);
	append_mark(graph, region, MARK_REPEAT, flag);
}
