// SPDX-License-Identifier: MIT
#include "compiler/output/tables.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/buckets.h"

#define PRODUCER "vneuron " VNEURON_VERSION
#define MAX_LABEL 1024

static void *extend(struct graph *graph, void **table, u32 *count, size_t size, u64 more)
{
	u64 first = *count;

	if (first + more > UINT32_MAX)
		graph_unsupported(graph, "the model's names come to over 4 GiB; shorten them");
	if (graph->err)
		return NULL;
	if (first + more > room_for(first)) {
		void *grown = reallocarray(*table, room_for(first + more), size);

		if (!grown)
			return graph_out_of_memory(graph);
		*table = grown;
	}
	*count += more;
	return (char *)*table + first * size;
}

#define append(graph, table, count, ...)                                                     \
	do {                                                                                 \
		__typeof__(*(table)) record = __VA_ARGS__;                                   \
		void *place = extend(graph, (void **)&(table), &(count), sizeof(record), 1); \
                                                                                             \
		if (place)                                                                   \
			memcpy(place, &record, sizeof(record));                              \
	} while (0)

static u32 add_string(struct graph *graph, struct vneff *model, const char *text, size_t limit)
{
	size_t length = text ? strnlen(text, limit) : 0;
	u32 offset = model->strings_size;
	char *place = extend(graph, (void **)&model->strings, &model->strings_size, 1, length + 1);

	if (place && text)
		*stpncpy(place, text, length) = '\0';
	return offset;
}

static struct vneff_tensor describe(const struct value *value, u32 name)
{
	struct vneff_tensor tensor = { name, dtype_of(value), rank_of(value) };

	for (u32 axis = 0; axis < tensor.rank; axis++)
		tensor.dim[axis] = shape_of(value)->dim[axis];
	return tensor;
}

static void add_info(struct graph *graph, struct vneff *model)
{
	struct vneff_info info = {
		.input_count = graph->input_count,
		.output_count = graph->port_count - graph->input_count,
	};

	info.name = add_string(graph, model, graph->options->name, MAX_LABEL);
	info.producer = add_string(graph, model, PRODUCER, MAX_LABEL);
	append(graph, model->info, model->info_count, info);

	for (const struct state_pair *state = graph->states;
	     state < graph->states + graph->state_count; state++) {
		u32 input = add_string(graph, model, state->input.name, INT32_MAX);
		u32 output = add_string(graph, model, state->output.name, INT32_MAX);

		append(graph, model->states, model->state_count,
		       { describe(state->input.value, input), output });
	}
}

static void check_states(struct graph *graph, const struct vneff *model)
{
	for (u32 i = 0; i < graph->state_count; i++) {
		const struct vneff_tensor *first = &model->states[i].tensor;
		const struct port *input = &graph->states[i].input;
		struct vneff_tensor ours = describe(input->value, 0);

		if (!vneff_same_type_and_shape(&ours, first))
			graph_fail(graph, -EINVAL,
				   "state '%s' is %s here and %s in the first bucket, but the "
				   "buckets share it; give each of its dimensions one size",
				   input->name, vn_shape_text(ours.rank, ours.dim).s,
				   vn_shape_text(first->rank, first->dim).s);
	}
}

static bool has_first_buckets_ports(const struct graph *graph, const struct vneff *model)
{
	if (graph->port_count != vneff_port_count(model))
		return false;
	for (u32 i = 0; i < graph->port_count; i++)
		if (strcmp(graph->ports[i].name, model->strings + model->tensors[i].name) != 0)
			return false;
	return true;
}

static void add_ports(struct graph *graph, struct vneff *model)
{
	if (graph->bucket && !graph->err && !has_first_buckets_ports(graph, model))
		graph_unsupported(
			graph,
			"it has other inputs or outputs than the first bucket, as when a sequence grows; compile each size by itself");
	for (u32 i = 0; i < graph->port_count && !graph->err; i++) {
		const struct port *port = &graph->ports[i];
		u32 name = graph->bucket ? model->tensors[i].name :
					   add_string(graph, model, port->name, INT32_MAX);

		if (graph->bucket && dtype_of(port->value) != model->tensors[i].dtype)
			graph_unsupported(graph,
					  "'%s' has another type than in the first bucket; compile "
					  "each size by itself",
					  port->name);
		append(graph, model->tensors, model->tensor_count, describe(port->value, name));
	}
}

static void add_step(struct graph *graph, struct vneff *model, struct vneff_step step)
{
	if (model->step_count == VNEFF_MAX_STEPS)
		graph_unsupported(
			graph,
			"the model's branches, loops and collectives come to over %d steps; split it, "
			"or list fewer sizes",
			VNEFF_MAX_STEPS);
	append(graph, model->steps, model->step_count, step);
}

static void start_program(struct graph *graph, struct vneff *model)
{
	add_step(graph, model,
		 (struct vneff_step){ VNEFF_STEP_RUN, .where = model->instruction_count });
}

static void add_collective(struct graph *graph, struct vneff *model, const struct instruction *code)
{
	struct vneff_step step = code->collective->step;

	step.where = code->insn.src[0].offset;
	step.collective.result = code->insn.dst.offset;
	step.collective.ranks = add_string(graph, model, code->collective->ranks, INT32_MAX);
	add_step(graph, model, step);
}

/* While a region is open, its step holds the number of the one whose region it lies in. */
static void add_mark(struct graph *graph, struct vneff *model, const struct instruction *code,
		     u32 *open)
{
	u64 flag = code->insn.src[0].offset;
	u32 skip = *open;

	if (code->mark == MARK_PASS) {
		add_step(graph, model, *code->pass);
		return;
	}
	if (code->mark == MARK_COLLECTIVE) {
		add_collective(graph, model, code);
		return;
	}
	if (code->mark == MARK_SKIP) {
		*open = model->step_count;
		add_step(graph, model, (struct vneff_step){ VNEFF_STEP_SKIP, skip, flag });
		return;
	}
	if (code->mark == MARK_REPEAT)
		add_step(graph, model,
			 (struct vneff_step){ VNEFF_STEP_REPEAT, model->step_count - skip - 1,
					      flag });
	*open = model->steps[skip].count;
	model->steps[skip].count = model->step_count - skip - 1;
}

/* Each turn and each stage must start with a program, if only an empty one. */
static bool needs_program(const struct instruction *code)
{
	return code->mark == MARK_PASS ||
	       (code->mark == MARK_SKIP && code->closer->mark == MARK_REPEAT);
}

static void add_plan(struct graph *graph, struct vneff *model)
{
	bool in_program = true;
	u32 open = 0;

	start_program(graph, model);
	for (const struct instruction *code = graph->code; code && !graph->err; code = code->next) {
		if (code->mark)
			add_mark(graph, model, code, &open);
		if (code->mark ? needs_program(code) : !in_program)
			start_program(graph, model);
		in_program = !code->mark || needs_program(code);
		if (code->mark || graph->err)
			continue;
		model->steps[model->step_count - 1].count++;
		append(graph, model->instructions, model->instruction_count, code->insn);
		append(graph, model->labels, model->label_count,
		       add_string(graph, model, code->label, MAX_LABEL));
	}
}

void add_bucket(struct graph *graph, struct vneff *model)
{
	struct vneff_bucket bucket = { graph->scratch_size, .first_step = model->step_count };

	if (graph->err)
		return;
	if (graph->bucket)
		check_states(graph, model);
	else
		add_info(graph, model);
	add_ports(graph, model);
	add_plan(graph, model);
	bucket.name = add_string(graph, model, bucket_name(graph), MAX_LABEL);
	bucket.step_count = model->step_count - bucket.first_step;
	append(graph, model->buckets, model->bucket_count, bucket);
}
