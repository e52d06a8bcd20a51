// SPDX-License-Identifier: MIT
#include "compiler/onnx/freezing.h"

#include <string.h>

#define IN_PARTS \
	"'vneuron run' and vneuron.Model cut the model there, and compile for the size that they find"

/* The inputs that a translation always passes to constant_input(). */
static const struct {
	const char *op;
	u32 inputs;
} deciders[] = {
	{ "AffineGrid", BIT(1) },
	{ "CenterCropPad", BIT(1) },
	{ "Col2Im", BIT(1) | BIT(2) },
	{ "ConstantOfShape", BIT(0) },
	{ "Cum*", BIT(1) },
	{ "DFT", BIT(1) | BIT(2) },
	{ "Dropout", BIT(2) },
	{ "Expand", BIT(1) },
	{ "MaxUnpool", BIT(2) },
	{ "MelWeightMatrix", BIT(5) - 1 },
	{ "OneHot", BIT(1) },
	{ "Pad", BIT(1) | BIT(3) },
	{ "Range", BIT(0) | BIT(1) | BIT(2) },
	{ "Reduce*", BIT(1) },
	{ "Reshape", BIT(1) },
	{ "Resize", BIT(2) | BIT(3) },
	{ "STFT", BIT(1) | BIT(3) },
	{ "Slice", BIT(1) | BIT(2) | BIT(3) | BIT(4) },
	{ "Split", BIT(1) },
	{ "Squeeze", BIT(1) },
	{ "Tile", BIT(1) },
	{ "TopK", BIT(1) },
	{ "Unsqueeze", BIT(1) },
	{ "Upsample", BIT(1) },
	{ "*Window", BIT(0) },
};

bool decides_shape(const Onnx__Node *node, size_t index)
{
	/* In opset 10 these are its scales, and later they are its roi. */
	if (index == 1 && is_operator(node, "Resize")) {
		const Onnx__Attribute *mode = node_attribute(node,
							     "coordinate_transformation_mode");

		return node->n_inputs == 2 ||
		       (mode && !strcmp(text_of(mode->text), "tf_crop_and_resize"));
	}
	for (size_t i = 0; i < ARRAY_SIZE(deciders); i++)
		if (is_operator(node, deciders[i].op))
			return index < 32 && (deciders[i].inputs & BIT(index));
	return false;
}

bool reads_values(const Onnx__Node *node, size_t index)
{
	if (is_operator(node, "CastLike"))
		return index == 0;
	return !is_operator(node, "Shape") && !is_operator(node, "Size") &&
	       !is_operator(node, "EyeLike") && !is_operator(node, "Random*Like");
}

/* A graph that has failed has no more use for a value's consumer, nor for its next. */
static bool is_needed(const struct value *value)
{
	return value->consumer == value;
}

static void push_value(struct value **stack, struct value *value)
{
	if (!value || is_known(value) || is_needed(value))
		return;
	value->consumer = value;
	value->next = *stack;
	*stack = value;
}

/* Marks all that @value is computed from. Returns whether a new input, or a loop, is among that. */
static bool need_value(struct graph *graph, struct value *value)
{
	struct value *stack = NULL;
	bool found = false;

	push_value(&stack, value);
	while (stack) {
		value = stack;
		stack = value->next;
		found |= value->kind == VALUE_INPUT;
		if (value->kind == VALUE_VARIABLE && value->in[IN_INITIAL]) {
			graph->shaping_loop = value->label;
			found = true;
		}
		for (int i = 0; i < value->in_count; i++)
			push_value(&stack, value->in[i]);
	}
	return found;
}

/* What a function or a branch will read is unknown, and too few inputs are the better advice. */
static bool push_name(struct task **stack, const struct scope *scope, const char *name)
{
	const struct symbol *symbol = *name ? find_symbol(scope, name) : NULL;
	struct task *task;

	if (!symbol)
		return false;
	if (symbol->value)
		return need_value(scope->importer->graph, symbol->value);
	task = symbol->producer;
	if (task && !task->needed && operator_of(task->proto)) {
		task->needed = true;
		task->waiter = *stack;
		*stack = task;
	}
	return false;
}

/* As need_value(), for a tensor whose node may not have been translated. */
static bool need_name(const struct scope *scope, const char *name)
{
	struct task *stack = NULL;
	bool found = push_name(&stack, scope, name);

	while (stack) {
		const struct task *task = stack;

		stack = task->waiter;
		for (size_t i = 0; i < task->proto->n_inputs; i++)
			if (reads_values(task->proto, i))
				found |= push_name(&stack, task->scope, task->proto->inputs[i]);
	}
	return found;
}

/* As opposed to a setting, which is one number or a short list of integers. */
static bool is_data(const struct value *input)
{
	s64 count = shape_volume(shape_of(input));

	return count > 1 && (is_real(input) || rank_of(input) > 1 || count > (s64)MAX_LIST);
}

static const struct state_pair *needed_state(const struct graph *graph)
{
	for (u32 i = 0; i < graph->state_count; i++)
		if (is_needed(graph->states[i].input.value))
			return &graph->states[i];
	return NULL;
}

/* With all of its data frozen, a model would compile, and give the same answer for ever. */
static bool freezing_helps(const struct graph *graph)
{
	bool takes_data = false;

	if (graph->shaping_loop || needed_state(graph))
		return false;
	for (u32 i = 0; i < graph->input_count; i++) {
		if (!is_data(graph->ports[i].value))
			continue;
		if (!is_needed(graph->ports[i].value))
			return true;
		takes_data = true;
	}
	return !takes_data;
}

void refuse_variable(struct graph *graph, struct value *value, const char *name)
{
	graph_fail(graph, -ENODATA,
		   "its input '%s' decides a shape or a branch but is known only at run time",
		   name);
	need_value(graph, value);
}

void refuse_data_size(struct graph *graph, struct value *value)
{
	graph_fail(graph, -ENODATA, "the size of its result is known only at run time");
	need_value(graph, value);
}

void look_ahead(const struct scope *scope, Onnx__Node *const *nodes, size_t count)
{
	const struct graph *graph = scope->importer->graph;

	if (!freezing_helps(graph))
		return;
	for (Onnx__Node *const *node = nodes; node < nodes + count; node++) {
		for (size_t i = 0; i < (*node)->n_inputs; i++) {
			const char *name = (*node)->inputs[i];

			if (decides_shape(*node, i) && need_name(scope, name) &&
			    !freezing_helps(graph)) {
				vn_error_append(", as is '%s' in %s '%s'", name, (*node)->op,
						node_name(*node));
				return;
			}
		}
	}
}

/* As it would, if it were not being compiled into one file. */
static bool could_run_in_parts(const struct graph *graph)
{
	return !graph->options->findings && may_have_parts(graph);
}

void advise_parts(const struct graph *graph)
{
	if (could_run_in_parts(graph))
		vn_error_append("; " IN_PARTS);
}

static void advise_rewriting(const struct graph *graph)
{
	const struct state_pair *state = needed_state(graph);
	const char *separator = "";

	if (graph->shaping_loop) {
		vn_error_append(
			"; that depends on the turns of %s, which is not supported; "
			"index with Gather or ScatterND, whose shapes are fixed, or unroll the loop",
			graph->shaping_loop);
		advise_parts(graph);
		return;
	}
	if (state) {
		vn_error_append("; that depends on the state '%s', so index with Gather or "
				"ScatterND, whose shapes are fixed",
				state->input.name);
		return;
	}
	vn_error_append("; that depends on the data in");
	for (u32 i = 0; i < graph->input_count; i++) {
		if (is_data(graph->ports[i].value)) {
			vn_error_append("%s '%s'", separator, graph->ports[i].name);
			separator = ",";
		}
	}
	if (could_run_in_parts(graph))
		vn_error_append(", which the device does not run; " IN_PARTS);
	else
		vn_error_append(", so make it a constant of the model, or split the model there");
}

static void ask_for_needed(const struct graph *graph)
{
	u32 count = 0;

	for (u32 i = 0; i < graph->input_count; i++)
		count += is_needed(graph->ports[i].value);
	vn_error_start_advice();
	advise_parts(graph);
	if (count == 1)
		vn_error_append("; make it a constant of the model, or freeze it with");
	else
		vn_error_append("; %u inputs decide shapes or branches, so make them constants of "
				"the model, or freeze them with",
				count);
	for (u32 i = 0; i < graph->input_count; i++) {
		if (!is_needed(graph->ports[i].value))
			continue;
		vn_advise_option("--const", graph->ports[i].name, "FILE.npy");
		if (graph->options->needs_frozen)
			graph->options->needs_frozen(graph->ports[i].name);
	}
}

void advise_freezing(struct graph *graph)
{
	graph->err = -ENOTSUP;
	if (freezing_helps(graph))
		ask_for_needed(graph);
	else
		advise_rewriting(graph);
}

void advise_leaving_out(struct graph *graph, struct value *condition)
{
	if (!need_value(graph, condition) || !freezing_helps(graph))
		return;
	vn_error_append("; a branch that is not needed is left out if its condition is known");
	ask_for_needed(graph);
}
