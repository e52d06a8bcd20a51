// SPDX-License-Identifier: MIT
#include "compiler/onnx/node.h"

#include <string.h>

#include "compiler/onnx/cuts.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/sequence.h"
#include "compiler/onnx/typing.h"

enum { TYPE_REAL = 1, TYPE_INTEGER = 2, TYPE_TEXT = 3, TYPE_INTEGERS = 7 };

static void check_arity(const struct node *node, const struct onnx_operator *op)
{
	const Onnx__Node *proto = node->proto;
	size_t required = max_t(size_t, op->min_inputs,
				op->max_inputs == VARIADIC ? proto->n_inputs : 0);

	if (proto->n_inputs > (size_t)op->max_inputs || !proto->n_outputs)
		graph_invalid(node->graph, "it cannot have %zu inputs and %zu outputs",
			      proto->n_inputs, proto->n_outputs);
	for (size_t i = 0; i < required && !node->graph->err; i++)
		if (!optional_input(node, i))
			graph_invalid(node->graph, "its input %zu is missing", i);
	for (size_t i = 0; i < proto->n_inputs && !op->takes_sequences; i++)
		if (is_sequence(node->in[i]))
			graph_invalid(node->graph, "its input '%s' is no tensor", proto->inputs[i]);
}

static void translate_widened(struct node *node, const struct onnx_operator *op)
{
	u32 dtype = dtype_of(node->in[0]);

	for (size_t i = 0; i < node->proto->n_inputs; i++)
		if (node->in[i] && is_real(node->in[i]))
			node->in[i] = as_float32(node->graph, node->in[i]);
	if (node->graph->err)
		return;
	node->out[0] = op->translate(node);
	for (size_t i = 0; i < node->proto->n_outputs && vneuron_dtype_is_float(dtype); i++)
		if (node->out[i] && is_real(node->out[i]))
			node->out[i] = build_cast(node->graph, node->out[i], dtype);
}

static void translate_typed(struct node *node, const struct onnx_operator *op)
{
	size_t count = node->proto->n_inputs;
	struct value **operands = graph_alloc(node->graph, count, sizeof(void *));

	for (size_t i = 0; operands && i < count; i++)
		operands[i] = node->in[i];
	if (operands)
		prepare_operands(node);
	if (node->graph->err)
		return;
	node->variant = op->variant;
	if (op->widens)
		translate_widened(node, op);
	else
		node->out[0] = op->translate(node);
	if (!op->types_itself && !node->graph->err)
		type_results(node, operands);
}

struct value *translate_as(struct node *node, const char *name, struct value **in, int count)
{
	const struct onnx_operator *op = find_operator(name);
	Onnx__Node proto = *node->proto;
	struct node inner = *node;
	struct value *y;

	if (node->graph->err)
		return NULL;
	proto.op = (char *)name;
	proto.n_inputs = count;
	inner.proto = &proto;
	inner.in = in;
	inner.variant = op->variant;
	y = op->translate(&inner);
	node->attributes_read = inner.attributes_read;
	return y;
}

void translate_node(struct node *node, const struct onnx_operator *op)
{
	const Onnx__Node *proto = node->proto;
	struct graph *graph = node->graph;

	check_arity(node, op);
	translate_typed(node, op);
	/* The first opsets had a hint on what may be overwritten. */
	attribute(node, "consumed_inputs");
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
	struct value *value = optional_input(node, index);

	if (value && value->rounded)
		return refuse_rounded(node->graph);
	if (value && !is_known(value)) {
		value = known_value(node, index, value, node->proto->inputs[index]);
		node->in[index] = value ?: node->in[index];
	}
	return node->graph->err ? NULL : value;
}

s64 integer_input(const struct node *node, size_t index)
{
	const struct value *value = constant_input(node, index);

	if (value && shape_volume(shape_of(value)) == 1)
		return constant_integer(value, 0);
	graph_invalid(node->graph, "its input %zu must be one number", index);
	return 0;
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

int choice_attribute(struct node *node, const char *name, const char *const *names)
{
	const char *text = text_attribute(node, name, names[0]);

	for (int i = 0; names[i]; i++)
		if (!strcmp(text, names[i]))
			return i;
	graph_invalid(node->graph, "'%s' is no kind of %s", text, name);
	return 0;
}

int axis_attribute(struct node *node, s64 otherwise)
{
	return checked_axis(node, integer_attribute(node, "axis", otherwise), rank_of(node->in[0]));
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

bool require_rank(const struct node *node, const struct value *x, int least, int most)
{
	if (rank_of(x) < least || rank_of(x) > most)
		graph_invalid(node->graph, "it has an operand of shape %s, which has too %s axes",
			      shape_text(shape_of(x)).s, rank_of(x) < least ? "few" : "many");
	return !node->graph->err;
}

struct shape shape_from(const struct list *sizes)
{
	struct shape shape = {};

	for (int i = 0; i < sizes->count; i++)
		shape_append(&shape, sizes->item[i]);
	return shape;
}
