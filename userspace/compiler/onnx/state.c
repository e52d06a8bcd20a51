// SPDX-License-Identifier: MIT
#include "compiler/onnx/state.h"

#include "compiler/onnx/sizes.h"

#define MAX_LISTED 8

struct pairing {
	struct graph *graph;
	struct scope *scope;
	const Onnx__Graph *proto;
	const char **outputs; /* for each input, the one that renews it, or NULL */
};

/* One reading of an option, which may have several '='. */
struct sides {
	const char *input;
	const char *output;
};

static const char *find_name(Onnx__Port *const *ports, size_t count, const char *name)
{
	for (size_t i = 0; name && i < count; i++)
		if (ports[i]->name && !strcmp(ports[i]->name, name))
			return ports[i]->name;
	return NULL;
}

static const char *find_output(const struct pairing *pairing, const char *name)
{
	return find_name(pairing->proto->outputs, pairing->proto->n_outputs, name);
}

static void append_names(const char *what, Onnx__Port *const *ports, size_t count)
{
	vn_error_append(count ? "; its %s are" : "; it has no %s, so it can have no state", what);
	for (size_t i = 0; i < min_t(size_t, count, MAX_LISTED); i++)
		vn_error_append("%s '%.100s'", i ? "," : "", text_of(ports[i]->name));
	if (count > MAX_LISTED)
		vn_error_append(" and %zu more", count - MAX_LISTED);
}

/* The name of the output that @sides gives the input @name, or NULL if it is not about that one. */
static const char *partner(struct graph *graph, const struct sides *sides, bool literal,
			   const char *name)
{
	const char *star = strchr(sides->input, '*'), *other_star = strchr(sides->output, '*');
	size_t before, after, length = strlen(name);

	if (literal || !star || !other_star)
		return strcmp(sides->input, name) ? NULL : sides->output;
	before = star - sides->input;
	after = strlen(star + 1);
	if (length < before + after || strncmp(name, sides->input, before) != 0 ||
	    strcmp(name + length - after, star + 1) != 0)
		return NULL;
	return graph_printf(graph, "%.*s%.*s%s", (int)(other_star - sides->output), sides->output,
			    (int)(length - before - after), name + before, other_star + 1);
}

static void add_pair(struct pairing *pairing, size_t index, const char *wanted)
{
	const Onnx__Graph *proto = pairing->proto;
	const char *input = proto->inputs[index]->name, *output = find_output(pairing, wanted);
	struct graph *graph = pairing->graph;

	if (frozen_input(graph, input)) {
		graph_fail(graph, -EINVAL,
			   "input '%s' is frozen, and so cannot be state; drop its --const", input);
	} else if (scope_has(pairing->scope, input)) {
		graph_fail(graph, -EINVAL,
			   "'%s' is a weight, and so cannot be state; export it as a plain input",
			   input);
	} else if (!output) {
		graph_fail(graph, -EINVAL, "the model has no output '%s' to renew '%s'", wanted,
			   input);
		append_names("outputs", proto->outputs, proto->n_outputs);
	} else if (pairing->outputs[index]) {
		graph_fail(graph, -EINVAL, "the state names the input '%s' twice; keep one", input);
	}
	for (size_t i = 0; i < proto->n_inputs && !graph->err; i++)
		if (pairing->outputs[i] == output)
			graph_fail(
				graph, -EINVAL,
				"the state has the output '%s' renew both '%s' and '%s'; keep one",
				output, proto->inputs[i]->name, input);
	if (++graph->state_count > VNEFF_MAX_TENSORS)
		graph_unsupported(graph, "the model has over %d states; join some",
				  VNEFF_MAX_TENSORS);
	pairing->outputs[index] = output;
}

/* Returns whether it is about any input. A '*' alone takes those that have such an output. */
static bool apply_sides(struct pairing *pairing, const struct sides *sides, bool literal)
{
	bool matched = false, takes_any = !literal && !strcmp(sides->input, "*");

	for (size_t i = 0; i < pairing->proto->n_inputs && !pairing->graph->err; i++) {
		const char *input = pairing->proto->inputs[i]->name;
		const char *output = input ? partner(pairing->graph, sides, literal, input) : NULL;

		if (!output || (takes_any && !find_output(pairing, output)))
			continue;
		add_pair(pairing, i, output);
		matched = true;
	}
	return matched;
}

static struct sides split(struct graph *graph, const char *option, const char *equals)
{
	const char *input = graph_printf(graph, "%.*s", (int)(equals - option), option);

	return (struct sides){ text_of(input), equals + 1 };
}

/* Names may hold '=' and '*' too, so a reading that gives two of the model's own comes first. */
static void apply_option(struct pairing *pairing, const char *option)
{
	const Onnx__Graph *proto = pairing->proto;
	struct graph *graph = pairing->graph;

	for (const char *at = strchr(option, '='); at; at = strchr(at + 1, '=')) {
		struct sides sides = split(graph, option, at);

		if (find_output(pairing, sides.output) && apply_sides(pairing, &sides, true))
			return;
	}
	for (const char *at = strchr(option, '='); at; at = strchr(at + 1, '=')) {
		struct sides sides = split(graph, option, at);

		if (apply_sides(pairing, &sides, false))
			return;
	}
	if (graph->err)
		return;
	graph_fail(graph, -EINVAL, "the state '%s' matches no input of the model%s", option,
		   strchr(option, '*') ? ", with one '*' for the same text on both sides" : "");
	append_names("inputs", proto->inputs, proto->n_inputs);
}

void pair_states(struct scope *scope, const Onnx__Graph *proto)
{
	struct graph *graph = scope->importer->graph;
	struct pairing pairing = { graph, scope, proto,
				   graph_alloc(graph, proto->n_inputs, sizeof(char *)) };

	for (size_t i = 0; i < graph->options->state_count && !graph->err; i++)
		apply_option(&pairing, graph->options->states[i]);
	graph->states = graph_alloc(graph, graph->state_count, sizeof(*graph->states));
	graph->state_count = 0;
	for (size_t i = 0; i < proto->n_inputs && !graph->err; i++)
		if (pairing.outputs[i])
			graph->states[graph->state_count++] = (struct state_pair){
				{ proto->inputs[i]->name }, { pairing.outputs[i] }
			};
}

struct state_pair *state_of(const struct graph *graph, const Onnx__Port *port)
{
	for (u32 i = 0; i < graph->state_count; i++)
		if (graph->states[i].input.name == port->name ||
		    graph->states[i].output.name == port->name)
			return &graph->states[i];
	return NULL;
}

static bool has_grown(const struct value *before, const struct value *after)
{
	for (int axis = 0; axis < rank_of(before); axis++)
		if (dim_of(after, axis) < dim_of(before, axis))
			return false;
	return rank_of(before) == rank_of(after);
}

void check_state(struct graph *graph, const struct state_pair *state)
{
	const struct value *before = state->input.value, *after = state->output.value;

	if (graph->err)
		return;
	if (dtype_of(before) != dtype_of(after)) {
		graph_fail(graph, -EINVAL,
			   "state '%s' is %s, and '%s', which renews it, is %s; cast that, or pair "
			   "two of one type",
			   state->input.name, vn_dtype_name(dtype_of(before)), state->output.name,
			   vn_dtype_name(dtype_of(after)));
		return;
	}
	if (shape_equal(shape_of(before), shape_of(after)))
		return;
	graph_fail(graph, -EINVAL, "state '%s' is %s, and '%s', which renews it, is %s",
		   state->input.name, shape_text(shape_of(before)).s, state->output.name,
		   shape_text(shape_of(after)).s);
	if (has_grown(before, after))
		vn_error_append(", as a cache is that grows by Concat; export it with a fixed "
				"length, written by ScatterND or TensorScatter, or pass it in "
				"and out, and not as state");
	else
		vn_error_append("; pair two of one shape");
}
