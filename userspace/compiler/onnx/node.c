// SPDX-License-Identifier: MIT
#include "compiler/onnx/node.h"

#include <string.h>

#include "compiler/compiler.h"

#define MAX_ATTRIBUTES 64

enum {
	TYPE_REAL = 1,
	TYPE_INTEGER = 2,
	TYPE_TEXT = 3,
	TYPE_INTEGERS = 7
};

static const struct onnx_operator *const tables[] = { math_operators, network_operators,
						      shape_operators };

const struct onnx_operator *find_operator(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct onnx_operator *op = tables[i]; op->name; op++)
			if (!strcmp(op->name, name))
				return op;
	return NULL;
}

const char *vn_next_operator(const char *previous)
{
	const char *next = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct onnx_operator *op = tables[i]; op->name; op++)
			if (strcmp(op->name, previous) > 0 && (!next || strcmp(op->name, next) < 0))
				next = op->name;
	return next;
}

static void check_arity(const struct node *node, const struct onnx_operator *op)
{
	const Onnx__Node *proto = node->proto;
	size_t required = max_t(size_t, op->min_inputs,
				op->max_inputs == VARIADIC ? proto->n_inputs : 0);

	if (proto->n_inputs > (size_t)op->max_inputs || !proto->n_outputs ||
	    proto->n_attributes > MAX_ATTRIBUTES)
		graph_invalid(node->graph,
			      "it cannot have %zu inputs, %zu outputs and %zu attributes",
			      proto->n_inputs, proto->n_outputs, proto->n_attributes);
	for (size_t i = 0; i < required && !node->graph->err; i++)
		if (!optional_input(node, i))
			graph_invalid(node->graph, "its input %zu is missing", i);
}

void translate_node(struct node *node, const struct onnx_operator *op)
{
	const Onnx__Node *proto = node->proto;
	struct graph *graph = node->graph;

	check_arity(node, op);
	if (graph->err)
		return;
	node->variant = op->variant;
	node->out[0] = op->translate(node);

	for (size_t i = 0; i < proto->n_attributes; i++)
		if (!(node->attributes_read & BIT_ULL(i)))
			graph_unsupported(
				graph,
				"its attribute '%s' is not supported in opset %d; export without it",
				text_of(proto->attributes[i]->name), node->opset);
	for (size_t i = 0; i < proto->n_outputs; i++)
		if (*proto->outputs[i] && !node->out[i])
			graph_unsupported(
				graph, "its output %zu ('%s') is not supported; export without it",
				i, proto->outputs[i]);
}

struct value *optional_input(const struct node *node, size_t index)
{
	return index < node->proto->n_inputs ? node->in[index] : NULL;
}

const struct value *constant_input(const struct node *node, size_t index)
{
	const struct value *value = optional_input(node, index);

	if (!value || is_constant(value))
		return value;
	return graph_unsupported(node->graph,
				 "its input '%s' decides a shape but is known only at run time; "
				 "make it a constant of the model",
				 node->proto->inputs[index]);
}

static struct list empty_list(const struct node *node, s64 count)
{
	if (count > (s64)MAX_LIST) {
		graph_unsupported(
			node->graph,
			"it has a list of %lld sizes or axes, and tensors have at most %d axes; merge some",
			count, MAX_RANK);
		return (struct list){};
	}
	return (struct list){ .given = true, .count = (int)count };
}

struct list list_input(const struct node *node, size_t index)
{
	const struct value *value = constant_input(node, index);
	struct list list = {};

	if (value)
		list = empty_list(node, shape_volume(shape_of(value)));
	for (int i = 0; i < list.count; i++)
		list.item[i] = constant_integer(value, i);
	return list;
}

const Onnx__Attribute *attribute(struct node *node, const char *name)
{
	for (size_t i = 0; i < node->proto->n_attributes; i++) {
		if (!strcmp(text_of(node->proto->attributes[i]->name), name)) {
			node->attributes_read |= BIT_ULL(i);
			return node->proto->attributes[i];
		}
	}
	return NULL;
}

static const Onnx__Attribute *typed_attribute(struct node *node, const char *name, int type)
{
	const Onnx__Attribute *found = attribute(node, name);

	if (found && found->type && found->type != type)
		return graph_invalid(node->graph, "its attribute '%s' is of the wrong type", name);
	return found;
}

s64 integer_attribute(struct node *node, const char *name, s64 otherwise)
{
	const Onnx__Attribute *found = typed_attribute(node, name, TYPE_INTEGER);

	return found ? found->integer : otherwise;
}

float real_attribute(struct node *node, const char *name, float otherwise)
{
	const Onnx__Attribute *found = typed_attribute(node, name, TYPE_REAL);

	return found ? found->real : otherwise;
}

const char *text_attribute(struct node *node, const char *name, const char *otherwise)
{
	const Onnx__Attribute *found = typed_attribute(node, name, TYPE_TEXT);

	return found ? text_of(found->text) : otherwise;
}

struct list list_attribute(struct node *node, const char *name)
{
	const Onnx__Attribute *found = typed_attribute(node, name, TYPE_INTEGERS);
	struct list list = {};

	if (found)
		list = empty_list(node, (s64)found->n_integers);
	for (int i = 0; i < list.count; i++)
		list.item[i] = found->integers[i];
	return list;
}

struct list moved_list(struct node *node, const char *name, int since, size_t index)
{
	if (node->opset >= since)
		return list_input(node, index);
	if (optional_input(node, index))
		graph_invalid(node->graph, "it takes '%s' as an attribute before opset %d", name,
			      since);
	return list_attribute(node, name);
}

int checked_axis(const struct node *node, s64 axis, int rank)
{
	if (axis >= -rank && axis < rank)
		return (int)(axis < 0 ? axis + rank : axis);
	graph_invalid(node->graph, "a tensor of %d axes has no axis %lld", rank, axis);
	return 0;
}

u32 axis_mask(const struct node *node, const struct list *axes, int rank)
{
	u32 mask = 0;

	for (int i = 0; i < axes->count; i++)
		mask |= BIT(checked_axis(node, axes->item[i], rank));
	return mask;
}

struct shape shape_from(const struct list *sizes)
{
	struct shape shape = {};

	for (int i = 0; i < sizes->count; i++)
		shape_append(&shape, sizes->item[i]);
	return shape;
}
