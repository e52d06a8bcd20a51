// SPDX-License-Identifier: MIT
/*
 * A declared size of 0 is an empty tensor to ONNX, and "any" to old exporters. Only what
 * the model does with the input tells them apart. In doubt it is "any": a needless question
 * costs the user an option, and a wrong guess gives a model that computes nothing.
 */
#include "compiler/onnx/empty.h"

#include <search.h>
#include <string.h>

#include "compiler/onnx/freezing.h"
#include "compiler/onnx/sizes.h"

#define NO_AXIS (-1)
#define SEVERAL_AXES (-2)

/* What one use says of a 0. Among an input's uses, the last in this order counts. */
enum meaning {
	UNDECIDED,
	OMITTED, /* the operator wants no elements of it */
	CACHE,	 /* new data is joined to it along that axis */
	ANY_SIZE
};

/* A tensor that brings no data at run time: a constant, or an input with a 0 in any guise. */
struct hollow {
	const char *name;
	enum meaning *meaning; /* the input's, or NULL for a constant */
	int rank;
	int axis; /* of the 0 */
};

struct survey {
	struct graph *graph;
	struct parser *parser;
	bool has_zero; /* some input does */
	u32 depth;
	void *hollows; /* a tree of tsearch() */
};

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct hollow *)a)->name, ((const struct hollow *)b)->name);
}

static const struct hollow *find_hollow(const struct survey *survey, const char *name)
{
	struct hollow **found = tfind(&(struct hollow){ name }, &survey->hollows, by_name);

	return found ? *found : NULL;
}

static void add_hollow(struct survey *survey, struct hollow hollow)
{
	struct hollow *kept = graph_alloc(survey->graph, 1, sizeof(*kept));

	if (!kept)
		return;
	*kept = hollow;
	if (!tsearch(kept, &survey->hollows, by_name))
		survey->graph->err = vn_out_of_memory();
}

static void keep_hollow(void *hollow)
{
}

static int axis_of_zero(const Onnx__Port *port)
{
	const Onnx__Shape *shape = declared_shape(port);
	int found = NO_AXIS;

	for (size_t axis = 0; shape && axis < shape->n_dims; axis++)
		if (shape->dims[axis]->has_size && !shape->dims[axis]->size)
			found = found == NO_AXIS ? (int)axis : SEVERAL_AXES;
	return found;
}

static int transposed_axis(const Onnx__Node *node, const struct hollow *x)
{
	const Onnx__Attribute *order = node_attribute(node, "perm");

	if (!order)
		return x->rank - 1 - x->axis;
	for (size_t axis = 0; axis < order->n_integers; axis++)
		if (order->integers[axis] == x->axis)
			return (int)axis;
	return NO_AXIS;
}

static bool has_data(const struct survey *survey, const Onnx__Node *node)
{
	for (size_t i = 0; i < node->n_inputs; i++)
		if (*node->inputs[i] && reads_values(node, i) &&
		    !find_hollow(survey, node->inputs[i]))
			return true;
	return false;
}

static bool is_along(const Onnx__Node *concat, const struct hollow *x)
{
	const Onnx__Attribute *axis = node_attribute(concat, "axis");

	return axis && (axis->integer == x->axis || axis->integer == x->axis - x->rank);
}

/* A Resize needs one of its scales and its sizes, and its roi only to crop. */
static bool resizes_without(const struct survey *survey, const Onnx__Node *node, size_t index)
{
	size_t other = index == 2 ? 3 : 2;
	const struct hollow *hollow;

	if (index < 2)
		return index == 1 && !decides_shape(node, index);
	if (other >= node->n_inputs || !*node->inputs[other])
		return false;
	hollow = find_hollow(survey, node->inputs[other]);
	return !hollow || !hollow->meaning;
}

static enum meaning meaning_of_use(struct survey *survey, const Onnx__Node *node, size_t index,
				   struct hollow x, bool node_has_data)
{
	if (is_operator(node, "CastLike") && index == 1)
		return OMITTED;
	if (!reads_values(node, index))
		return UNDECIDED;
	if (is_operator(node, "Concat"))
		return node_has_data && is_along(node, &x) ? CACHE : ANY_SIZE;
	if (is_operator(node, "Attention"))
		return index >= 4 && x.axis == 2 ? CACHE : ANY_SIZE;
	if (is_operator(node, "Resize"))
		return resizes_without(survey, node, index) ? OMITTED : ANY_SIZE;
	if (is_operator(node, "Reduce*") || is_operator(node, "Squeeze"))
		return index == 1 ? OMITTED : ANY_SIZE;

	if (index == 0 && is_operator(node, "Transpose"))
		x.axis = transposed_axis(node, &x);
	else if (!is_operator(node, "Identity") && !is_operator(node, "Cast*"))
		return ANY_SIZE;
	x.name = node->outputs[0];
	add_hollow(survey, x);
	return UNDECIDED;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it */
static bool survey_graph(struct survey *survey, const Onnx__Graph *proto);

/* These use the outer names as they are, without the node's listing them. */
static void survey_subgraphs(struct survey *survey, const Onnx__Node *node)
{
	if (!survey->has_zero || survey->depth > MAX_NESTING)
		return;
	survey->depth++;
	for (size_t i = 0; i < node->n_attributes && !survey->graph->err; i++) {
		const ProtobufCBinaryData *bytes = &node->attributes[i]->graph;
		const Onnx__Graph *proto = bytes->len ? parse_graph(survey->parser, bytes) : NULL;

		if (proto)
			survey_graph(survey, proto);
	}
	survey->depth--;
}

static void survey_node(struct survey *survey, const Onnx__Node *node)
{
	bool node_has_data = has_data(survey, node);

	/* It is refused later, and searching its attributes for each input could take hours. */
	if (!node->n_outputs || node->n_attributes > MAX_ATTRIBUTES)
		return;
	survey_subgraphs(survey, node);
	for (size_t i = 0; i < node->n_inputs; i++) {
		const struct hollow *x = find_hollow(survey, node->inputs[i]);
		enum meaning meaning = ANY_SIZE;

		if (!x || !x->meaning)
			continue;
		if (x->axis >= 0)
			meaning = meaning_of_use(survey, node, i, *x, node_has_data);
		*x->meaning = max(*x->meaning, meaning);
	}
	/* These are constants, but for an input in a new guise, which keeps its entry. */
	for (size_t i = 0; !node_has_data && i < node->n_outputs; i++)
		add_hollow(survey, (struct hollow){ node->outputs[i] });
}

/* Returns whether an output declares a 0. */
static bool survey_graph(struct survey *survey, const Onnx__Graph *proto)
{
	bool declares_zero = false;

	for (size_t i = 0; i < proto->n_weights; i++)
		add_hollow(survey, (struct hollow){ text_of(proto->weights[i]->name) });
	for (size_t i = 0; i < proto->n_nodes; i++)
		survey_node(survey, proto->nodes[i]);
	for (size_t i = 0; i < proto->n_outputs; i++) {
		const struct hollow *x = find_hollow(survey, text_of(proto->outputs[i]->name));

		if (x && x->meaning)
			*x->meaning = ANY_SIZE;
		declares_zero |= axis_of_zero(proto->outputs[i]) != NO_AXIS;
	}
	return declares_zero;
}
/* NOLINTEND(misc-no-recursion) */

const bool *find_empty_inputs(struct parser *parser, const Onnx__Graph *proto,
			      const Onnx__Port *const *inputs, u32 count)
{
	struct graph *graph = parser->graph;
	enum meaning *meanings = graph_alloc(graph, count, sizeof(*meanings));
	bool *empty = graph_alloc(graph, count, sizeof(*empty));
	struct survey survey = { graph, parser };
	bool zero_means_any, takes_data = false;

	for (u32 i = 0; i < count && !graph->err; i++) {
		const char *name = text_of(inputs[i]->name);

		survey.has_zero |= axis_of_zero(inputs[i]) != NO_AXIS;
		if (axis_of_zero(inputs[i]) != NO_AXIS)
			add_hollow(&survey, (struct hollow){ name, &meanings[i],
							     (int)declared_shape(inputs[i])->n_dims,
							     axis_of_zero(inputs[i]) });
		else if (frozen_input(graph, name))
			add_hollow(&survey, (struct hollow){ name });
		else
			takes_data = true;
	}
	if (!survey.hollows)
		return empty;
	zero_means_any = survey_graph(&survey, proto) || !takes_data;
	tdestroy(survey.hollows, keep_hollow);

	/* A cache works at any length, so an exporter that writes 0 for "any" did so there too. */
	for (u32 i = 0; i < count; i++)
		zero_means_any |= meanings[i] == ANY_SIZE;
	for (u32 i = 0; i < count; i++)
		empty[i] = meanings[i] == OMITTED || (meanings[i] == CACHE && !zero_means_any);
	return empty;
}
