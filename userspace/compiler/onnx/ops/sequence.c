// SPDX-License-Identifier: MIT
/* Sequences and optionals, whose lengths are known when the model is compiled. */
#include "compiler/onnx/sequence.h"

#include "compiler/onnx/operators.h"
#include "compiler/onnx/scope.h"

/* In the place of a sequence's function. */
#define ABSENT 1

/* The caller gives it an array for its items. */
static struct value *bare_sequence(struct graph *graph, s64 count)
{
	struct value *sequence;

	if (count > MAX_ITEMS)
		return graph_unsupported(
			graph,
			"a sequence, or a loop that must be unrolled, of over %d items is not supported; use one tensor",
			MAX_ITEMS);
	sequence = value_new(graph, VALUE_SEQUENCE, VNEURON_DTYPE_FLOAT32, &(struct shape){}, NULL,
			     0);
	if (!sequence)
		return NULL;
	sequence->in_count = 0;
	sequence->extent = count;
	return sequence;
}

struct value *new_sequence(struct graph *graph, struct value *const *items, s64 count)
{
	struct value *sequence = bare_sequence(graph, count);

	if (!sequence)
		return NULL;
	sequence->in = graph_alloc_constant(graph, room_for(count), sizeof(void *));
	for (s64 i = 0; items && i < count && !graph->err; i++)
		sequence->in[i] = items[i];
	return graph->err ? NULL : sequence;
}

/* Whether its array has a place after its last item, which no longer sequence has taken. */
static bool has_room(const struct value *sequence)
{
	u64 length = length_of(sequence);

	return length < room_for(length) && !sequence->in[length];
}

struct value *with_item(struct graph *graph, const struct value *sequence, s64 position,
			struct value *item)
{
	s64 length = length_of(sequence);
	struct value *longer;

	if (is_sequence(item))
		return graph_invalid(graph, "a sequence cannot hold another");
	/* They share the array, or a loop that appends would leave a copy at every turn. */
	if (item && position == length && has_room(sequence)) {
		longer = bare_sequence(graph, length + 1);
		if (longer) {
			longer->in = sequence->in;
			longer->in[length] = item;
		}
		return longer;
	}
	longer = new_sequence(graph, NULL, length + 1);
	for (s64 i = 0; i < length_of(longer); i++)
		longer->in[i] = i == position ? item : sequence->in[i - (i > position)];
	return longer;
}

static struct value *joined(struct graph *graph, const struct value *sequence, int axis)
{
	const struct value *first = sequence->in[0];
	bool rounded = false;

	for (s64 i = 0; i < length_of(sequence); i++)
		rounded |= sequence->in[i] && sequence->in[i]->rounded;
	return typed_as(graph, build_concat(graph, sequence->in, (int)length_of(sequence), axis),
			type_of(first), rounded);
}

struct value *stacked_items(struct graph *graph, const struct value *sequence, int axis)
{
	struct value *rows = new_sequence(graph, NULL, length_of(sequence));

	for (s64 i = 0; i < length_of(rows) && !graph->err; i++) {
		struct value *item = sequence->in[i];

		if (axis > rank_of(item))
			return graph_invalid(graph, "its items differ in their number of axes");
		rows->in[i] = typed_as(graph, regroup(graph, item, axis, axis, SHAPE(1)),
				       type_of(item), item->rounded);
	}
	return graph->err ? NULL : joined(graph, rows, axis);
}

/* Input 0 is a sequence, and the others are tensors. */
static struct value *sequence_input(const struct node *node)
{
	for (size_t i = 0; i < node->proto->n_inputs; i++)
		if (is_sequence(node->in[i]) != !i)
			return graph_invalid(node->graph, "its input '%s' is no %s",
					     node->proto->inputs[i], i ? "tensor" : "sequence");
	return node->in[0];
}

/* The last of @count places, unless input @index names another. */
static s64 position_input(const struct node *node, size_t index, s64 count)
{
	s64 position = optional_input(node, index) ? integer_input(node, index) : count - 1;
	s64 length = length_of(node->in[0]);

	if (position >= -length && position < count && count)
		return position < 0 ? position + length : position;
	graph_invalid(node->graph, "a sequence of %lld has no position %lld", length, position);
	return 0;
}

static struct value *construct(struct node *node)
{
	attribute(node, "dtype");
	return new_sequence(node->graph, node->in, (s64)node->proto->n_inputs);
}

static struct value *length(struct node *node)
{
	return integer(node->graph, length_of(sequence_input(node)));
}

static struct value *item_at(struct node *node)
{
	const struct value *sequence = sequence_input(node);
	s64 position = position_input(node, 1, length_of(sequence));

	return node->graph->err ? NULL : sequence->in[position];
}

static struct value *insert(struct node *node)
{
	const struct value *sequence = sequence_input(node);

	return with_item(node->graph, sequence, position_input(node, 2, length_of(sequence) + 1),
			 node->in[1]);
}

static struct value *erase(struct node *node)
{
	const struct value *sequence = sequence_input(node);
	s64 position = position_input(node, 1, length_of(sequence));
	struct value *shorter = new_sequence(node->graph, NULL, length_of(sequence) - 1);

	for (s64 i = 0; i < length_of(shorter); i++)
		shorter->in[i] = sequence->in[i + (i >= position)];
	return shorter;
}

static struct value *concatenate(struct node *node)
{
	bool stacks = integer_attribute(node, "new_axis", 0);
	const struct value *sequence = sequence_input(node);
	int axis;

	if (!length_of(sequence))
		return graph_invalid(node->graph, "it joins an empty sequence");
	axis = checked_axis(node, integer_attribute(node, "axis", 0),
			    rank_of(sequence->in[0]) + stacks);
	return (stacks ? stacked_items : joined)(node->graph, sequence, axis);
}

/* Input 1 has the size of each item, or that of all but the last. */
static struct value *split(struct node *node)
{
	const struct value *sizes = constant_input(node, 1);
	bool keeps = integer_attribute(node, "keepdims", 1) || sizes,
	     even = !sizes || !rank_of(sizes);
	int axis = axis_attribute(node, 0);
	struct value *x = node->in[0], *sequence;
	s64 left = dim_of(x, axis), most = sizes && even ? constant_integer(sizes, 0) : 1;
	struct graph *g = node->graph;

	if (most < 1)
		return graph_invalid(g, "it cannot split into pieces of %lld", most);
	sequence = new_sequence(g, NULL,
				even ? left / most + (left % most > 0) :
				       shape_volume(shape_of(sizes)));
	for (s64 i = 0; i < length_of(sequence); i++) {
		s64 count = even ? min(most, left) : constant_integer(sizes, i);
		struct value *item;

		if (count < 0 || count > left)
			break;
		item = keeps ? part_of(g, x, axis, dim_of(x, axis) - left, count) :
			       item_of(g, x, axis, i);
		sequence->in[i] = typed_as(g, item, type_of(x), x->rounded);
		left -= count;
		if (!left && i == length_of(sequence) - 1)
			return sequence;
	}
	if (left || length_of(sequence))
		return graph_invalid(g, "its sizes do not add up to %lld", dim_of(x, axis));
	return sequence;
}

static struct value *map(struct node *node)
{
	const Onnx__Graph *body = subgraph_attribute(node, "body");
	size_t inputs = node->proto->n_inputs, outputs = node->proto->n_outputs;
	struct graph *g = node->graph;
	struct value **in = graph_alloc(g, inputs + outputs, sizeof(void *));
	s64 count = length_of(node->in[0]);

	for (size_t i = 0; i < inputs; i++)
		if (is_sequence(node->in[i]) ? length_of(node->in[i]) != count : !i)
			graph_invalid(g, "its input '%s' is no sequence of %lld",
				      node->proto->inputs[i], count);
	if (body && (body->n_inputs != inputs || body->n_outputs != outputs))
		graph_invalid(g,
			      "its body has %zu inputs and %zu outputs, which do not fit its own",
			      body->n_inputs, body->n_outputs);
	for (size_t i = 0; i < outputs; i++)
		node->out[i] = new_sequence(g, NULL, 0);
	for (s64 item = 0; item < count && !g->err; item++) {
		struct context context = node->context;

		context.path = path_to(context.path, item);
		for (size_t i = 0; i < inputs; i++)
			in[i] = is_sequence(node->in[i]) ? node->in[i]->in[item] : node->in[i];
		translate_subgraph(node, body, node->scope->region, context, in, inputs,
				   in + inputs);
		for (size_t i = 0; i < outputs; i++)
			node->out[i] = with_item(g, node->out[i], item, in[inputs + i]);
	}
	return node->out[0];
}

static bool is_present(const struct value *optional)
{
	return optional && !(is_sequence(optional) && optional->function == ABSENT);
}

static struct value *optional(struct node *node)
{
	struct value *absent;

	attribute(node, "type");
	if (optional_input(node, 0))
		return node->in[0];
	absent = new_sequence(node->graph, NULL, 0);
	if (absent)
		absent->function = ABSENT;
	return absent;
}

static struct value *has_element(struct node *node)
{
	return constant_scalar(node->graph, VNEURON_DTYPE_BOOL,
			       is_present(optional_input(node, 0)));
}

static struct value *element(struct node *node)
{
	return is_present(node->in[0]) ? node->in[0] :
					 graph_invalid(node->graph, "its optional is empty");
}

#define OF_SEQUENCES .types_itself = true, .takes_sequences = true

const struct onnx_operator sequence_operators[] = {
	{ "ConcatFromSequence", concatenate, 1, 1, OF_SEQUENCES },
	{ "Optional", optional, 0, 1, OF_SEQUENCES },
	{ "OptionalGetElement", element, 1, 1, OF_SEQUENCES },
	{ "OptionalHasElement", has_element, 0, 1, OF_SEQUENCES },
	{ "SequenceAt", item_at, 2, 2, OF_SEQUENCES },
	{ "SequenceConstruct", construct, 1, VARIADIC, .types_itself = true },
	{ "SequenceEmpty", construct, 0, 0, .types_itself = true },
	{ "SequenceErase", erase, 1, 2, OF_SEQUENCES },
	{ "SequenceInsert", insert, 2, 3, OF_SEQUENCES },
	{ "SequenceLength", length, 1, 1, OF_SEQUENCES },
	{ "SequenceMap", map, 1, VARIADIC, OF_SEQUENCES },
	{ "SplitToSequence", split, 1, 2, .types_itself = true },
	{},
};
