// SPDX-License-Identifier: MIT
#include "compiler/graph/graph.h"

#include <stdlib.h>
#include <string.h>

#define MAX_ELEMENTS (1LL << 36)
#define MAX_VALUES (1U << 20)

void graph_notice(struct graph *graph, enum vn_notice kind, const char *text)
{
	if (graph->options->notice && text)
		graph->options->notice(kind, text);
}

void graph_report(const struct graph *graph, const char *stage, u64 done, u64 total)
{
	if (graph->options->progress)
		graph->options->progress(stage, done, total);
}

void add_output_port(struct graph *graph, struct port port)
{
	if (graph->port_count + graph->state_count >= VNEFF_MAX_TENSORS)
		graph_unsupported(
			graph,
			"the model has over %d inputs and outputs, with those of its sequences and parts; join some",
			VNEFF_MAX_TENSORS);
	if (!graph->err)
		graph->ports[graph->port_count++] = port;
}

void add_input_port(struct graph *graph, struct port port)
{
	struct port *place = graph->ports + graph->input_count;

	add_output_port(graph, port);
	if (graph->err)
		return;
	memmove(place + 1, place, (graph->port_count - ++graph->input_count) * sizeof(*place));
	*place = port;
}

bool graph_check_shape(struct graph *graph, const struct shape *shape)
{
	s64 elements = 1;

	if (shape->rank > MAX_RANK)
		graph_unsupported(graph, "a tensor has %d axes, and the limit is %d; merge some",
				  shape->rank, MAX_RANK);
	for (int axis = 0; axis < shape->rank && !graph->err; axis++) {
		s64 dim = shape->dim[axis];

		/* Zeroes are passed over, so that no part of an empty shape overflows either. */
		if (dim < 0)
			graph_invalid(graph, "the shape %s has a negative size",
				      shape_text(shape).s);
		else if (dim > VNEURON_MAX_DIM ||
			 check_mul_overflow(elements, dim ?: 1, &elements) ||
			 elements > MAX_ELEMENTS)
			graph_unsupported(
				graph,
				"a tensor of shape %s is too large for any device; use smaller dimensions",
				shape_text(shape).s);
	}
	return !graph->err;
}

static bool set_inputs(struct graph *graph, struct value *value, struct value *const *in, int count)
{
	int room = max(count, VNEURON_MAX_SOURCES);
	struct value **copy = graph_alloc(graph, room, sizeof(void *));

	if (!copy)
		return false;
	for (int i = 0; i < count; i++)
		copy[i] = in[i];
	value->in = copy;
	value->in_count = room;
	return true;
}

struct value *value_new(struct graph *graph, enum value_kind kind, u32 dtype,
			const struct shape *shape, struct value *const *in, int in_count)
{
	struct value *value;

	if (++graph->value_count > MAX_VALUES)
		graph_unsupported(graph,
				  "the model comes to over %u tensors; split it, or use "
				  "shorter sequences",
				  MAX_VALUES);
	if (!graph_check_shape(graph, shape))
		return NULL;
	value = graph_alloc(graph, 1, sizeof(*value));
	if (!value || !set_inputs(graph, value, in, in_count))
		return NULL;
	value->kind = kind;
	value->tensor.dtype = dtype;
	value->tensor.shape = *shape;
	value->scale = 1;
	value->label = graph->label;
	return value;
}

static bool awaits_place(const struct value *value)
{
	return value && !value->uses && value->kind != VALUE_INPUT &&
	       value->kind != VALUE_SEQUENCE && !is_constant(value);
}

/*
 * The order in which values were made will not do: for nested calls, it is up to
 * the C compiler. Until count_uses(), two fields are free to hold the search:
 * uses is one more than the inputs seen, and consumer is the way back.
 */
void region_append(struct region *region, struct value *value)
{
	if (!awaits_place(value))
		return;
	value->uses = 1;
	while (value) {
		struct value *input;

		if (value->uses > (u32)value->in_count) {
			value->region = region;
			value->previous = region->last;
			*(region->last ? &region->last->next : &region->first) = value;
			region->last = value;
			value = value->consumer;
			continue;
		}
		input = value->in[value->uses++ - 1];
		if (awaits_place(input)) {
			input->uses = 1;
			input->consumer = value;
			value = input;
		}
	}
}

void region_discard(struct region *region)
{
	for (struct value *value = region ? region->first : NULL, *next; value; value = next) {
		next = value->next;
		value->next = value->consumer = NULL;
		value->uses = 0;
	}
}

void value_become(struct graph *graph, struct value *value, const struct value *model)
{
	struct value changed = *model;

	if (!set_inputs(graph, &changed, model->in, model->in_count))
		return;
	changed.tensor = value->tensor;
	changed.region = value->region;
	changed.next = value->next;
	changed.previous = value->previous;
	changed.uses = value->uses;
	changed.consumer = value->consumer;
	*value = changed;
}

struct value *value_like(struct graph *graph, const struct value *model, u32 dtype)
{
	struct value *value = value_new(graph, model->kind, dtype, shape_of(model), NULL, 0);

	if (value)
		value_become(graph, value, model);
	return graph->err ? NULL : value;
}

void value_replace(struct graph *graph, struct value *value, struct value *model)
{
	struct region fresh = {};

	if (!graph->err && !awaits_place(model))
		model = value_new(graph, VALUE_RESHAPE, dtype_of(value), shape_of(value), &model,
				  1);
	if (graph->err)
		return;
	for (int i = 0; i < model->in_count; i++)
		region_append(&fresh, model->in[i]);
	for (struct value *each = fresh.first; each; each = each->next)
		each->region = value->region;
	if (fresh.first) {
		fresh.first->previous = value->previous;
		*(value->previous ? &value->previous->next : &graph->first) = fresh.first;
		fresh.last->next = value;
		value->previous = fresh.last;
	}
	value_become(graph, value, model);
}

void graph_reorder(struct graph *graph)
{
	struct region *region = graph_alloc(graph, 1, sizeof(*region));

	if (!region)
		return;
	region_discard(&(struct region){ graph->first });
	for (u32 i = graph->input_count; i < graph->port_count; i++)
		region_append(region, graph->ports[i].value);
	for (u32 i = 0; i < graph->state_count; i++)
		region_append(region, graph->states[i].output.value);
	graph->first = region->first;
	graph->last = region->last;
	count_uses(graph);
}

void count_uses(struct graph *graph)
{
	if (graph->err)
		return;
	for (struct value *value = graph->first; value; value = value->next) {
		value->uses = value->kind == VALUE_STORE || value->kind == VALUE_MARK ||
			      value->kind == VALUE_COLLECTIVE;
		value->consumer = NULL;
	}
	for (u32 i = graph->input_count; i < graph->port_count; i++)
		graph->ports[i].value->uses++;
	for (u32 i = 0; i < graph->state_count; i++)
		graph->states[i].output.value->uses++;

	for (struct value *value = graph->last; value; value = value->previous) {
		for (int i = 0; value->uses && i < value->in_count; i++) {
			if (!value->in[i])
				continue;
			value->in[i]->uses++;
			/* What goes into a variable should lie as an output does. */
			if (value->kind != VALUE_STORE && value->kind != VALUE_VARIABLE)
				value->in[i]->consumer = value;
		}
	}
}
