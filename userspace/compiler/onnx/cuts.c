// SPDX-License-Identifier: MIT
#include "compiler/onnx/cuts.h"

#include <string.h>

#include "compiler/graph/control.h"
#include "compiler/onnx/freezing.h"
#include "compiler/onnx/sequence.h"

/* Any further nodes ask in the next part. */
#define MAX_OPEN_QUESTIONS 256

/* An output of a part. Until its part has been passed, the twin of @asked is itself. */
struct question {
	u64 path;
	enum vn_question kind;
	const char *name; /* NULL if an earlier one asks the same */
	struct value *asked;
	struct value *answer;
	struct question *next;
};

/* In the order of asking. */
struct questions {
	struct question *first;
	struct question *last;
	u32 count;
};

struct cuts {
	struct questions asked;
	struct questions kept;
	struct question *open[2]; /* the first of each that belong to this part */
	u32 open_count;
	size_t findings_used;
};

static struct question *add_question(struct graph *graph, struct questions *list,
				     struct question model)
{
	struct question *question = graph_alloc(graph, 1, sizeof(*question));

	if (!question)
		return NULL;
	*question = model;
	question->name = graph_printf(graph, "%s%u", vn_question_name(model.kind), list->count++);
	*(list->last ? &list->last->next : &list->first) = question;
	list->last = question;
	return question;
}

static void pose(const struct node *node, struct question model)
{
	struct cuts *cuts = node->scope->importer->cuts;
	struct graph *graph = node->graph;
	struct question *question;

	if (cuts->open_count == MAX_OPEN_QUESTIONS)
		return;
	question = add_question(graph, &cuts->asked, model);
	cuts->open[0] = cuts->open[0] ?: question;
	cuts->open_count++;
	region_append(node->scope->region, model.asked);
	for (const struct question *other = cuts->open[0]; question && other != question;
	     other = other->next)
		if (other->asked == model.asked && other->kind == model.kind)
			question->name = NULL;
	graph_notice(
		graph, VN_NOTICE_PARTS,
		graph_printf(
			graph,
			"a size depends on the data, first in %s, so the model runs in parts. The host works out the steps between them, and each new size is compiled",
			graph->label));
}

/* A node goes on after a question, and may have others. */
static struct value *ask(const struct node *node, struct question model)
{
	struct importer *importer = node->scope->importer;
	struct graph *graph = node->graph;
	const struct question *question;

	if (graph->err && graph->err != -EAGAIN)
		return NULL;
	if (node->context.doubt == DOUBT_CUTS) {
		importer->cuts = importer->cuts ?: graph_alloc(graph, 1, sizeof(struct cuts));
		question = importer->cuts ? importer->cuts->asked.first : NULL;
		while (question && question->path != model.path)
			question = question->next;
		if (question && question->answer)
			return question->answer;
		graph->err = importer->cuts ? 0 : -ENOMEM;
		if (!question && importer->cuts)
			pose(node, model);
	}
	return graph_fail(graph, -EAGAIN, "it needs a value that is known only at run time");
}

struct value *known_value(const struct node *node, u64 slot, struct value *value, const char *name)
{
	if (!value || is_known(value))
		return value;
	if (node->context.doubt != DOUBT_REFUSES)
		return ask(node, (struct question){ path_to(~node->context.path, slot), VN_SIZE,
						    .asked = value });
	if (!node->graph->err)
		refuse_variable(node->graph, value, name);
	return NULL;
}

static struct value *answer_now(struct graph *graph, enum vn_question kind,
				const struct value *question)
{
	s64 count = shape_volume(shape_of(question)), length, *answer;
	size_t size = vneuron_dtype_size(dtype_of(question));
	char *data = graph_alloc_constant(graph, count, size);
	u32 dim[MAX_RANK];

	answer = graph_alloc_constant(graph, VN_ANSWER_ROOM * count, sizeof(*answer));
	if (!graph_count_folding(
		    graph, kind == VN_SUPPRESS ? count * dim_of(question, 2) / VN_SCORES : count))
		return NULL;
	for (int axis = 0; axis < rank_of(question); axis++)
		dim[axis] = dim_of(question, axis);
	for (s64 i = 0; i < count; i++)
		memcpy(data + i * size, &(u64){ constant_bits(question, i) }, size);
	length = count ? vn_answer(kind, dim, data, answer) : 0;
	if (length < 0)
		return graph_out_of_memory(graph);
	return constant_over(graph, VNEURON_DTYPE_INT64, &SHAPE(length), answer);
}

struct value *host_answer(const struct node *node, enum vn_question kind, struct value *question)
{
	if (node->graph->err)
		return NULL;
	if (is_constant(question))
		return answer_now(node->graph, kind, question);
	if (node->context.doubt != DOUBT_REFUSES)
		return ask(node, (struct question){ ~node->context.path, kind, .asked = question });
	refuse_data_size(node->graph, question);
	return NULL;
}

static void keep_value(struct importer *importer, struct value *value)
{
	struct cuts *cuts = importer->cuts;
	struct question *kept;

	if (!value || value->twin || value->kind == VALUE_INPUT || is_sequence(value) ||
	    is_constant(value))
		return;
	value->twin = value;
	kept = add_question(importer->graph, &cuts->kept,
			    (struct question){ .kind = VN_KEPT, .asked = value });
	cuts->open[1] = cuts->open[1] ?: kept;
}

static void keep_name(struct scope *scope, const char *name)
{
	const struct symbol *symbol = find_symbol(scope, name);
	struct value *value = symbol ? symbol->value : NULL;

	keep_value(scope->importer, value);
	for (s64 i = 0; value && is_sequence(value) && i < length_of(value); i++)
		keep_value(scope->importer, value->in[i]);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it */
static void keep_operands(struct scope *scope, const Onnx__Node *node, int depth)
{
	for (size_t i = 0; i < node->n_inputs; i++)
		if (reads_values(node, i))
			keep_name(scope, node->inputs[i]);
	for (size_t i = 0;
	     i < node->n_attributes && depth <= MAX_NESTING && !scope->importer->graph->err; i++) {
		const ProtobufCBinaryData *bytes = &node->attributes[i]->graph;
		const Onnx__Graph *proto = bytes->len ?
						   parse_graph(&scope->importer->parser, bytes) :
						   NULL;

		for (size_t inner = 0; proto && inner < proto->n_nodes; inner++)
			keep_operands(scope, proto->nodes[inner], depth + 1);
		for (size_t output = 0; proto && output < proto->n_outputs; output++)
			keep_name(scope, text_of(proto->outputs[output]->name));
	}
}

static void keep_what_is_needed(struct scope *scope, const Onnx__Graph *proto)
{
	for (size_t i = 0; i < scope->task_count; i++)
		if (scope->tasks[i].waits)
			keep_operands(scope, scope->tasks[i].proto, 0);
	for (size_t i = 0; i < proto->n_outputs; i++)
		keep_name(scope, text_of(proto->outputs[i]->name));
}

static u64 finding_size(const struct question *question)
{
	if (question->kind != VN_SIZE)
		return sizeof(s64);
	return shape_volume(shape_of(question->asked)) *
	       vneuron_dtype_size(dtype_of(question->asked));
}

/* Whether the findings go on past this part. */
static bool has_run(struct graph *graph, const struct cuts *cuts)
{
	u64 end = cuts->findings_used, given = graph->options->findings->size;

	for (const struct question *question = cuts->open[0]; question; question = question->next)
		end += question->name ? finding_size(question) : 0;
	if (end > VN_MAX_FINDINGS)
		graph_unsupported(
			graph,
			"over %d bytes of its data decide sizes, which is not supported; fix them in the model",
			VN_MAX_FINDINGS);
	else if (given > cuts->findings_used && given < end)
		graph_fail(graph, -EINVAL,
			   "the findings end within a part; pass all that it has asked for");
	return !graph->err && given >= end;
}

static bool gets_more_findings(struct graph *graph)
{
	int (*await)(void) = graph->options->await_findings;
	int result = await && !graph->err ? await() : 0;

	if (result < 0)
		graph->err = result;
	return result > 0;
}

static struct value *read_finding(struct graph *graph, struct cuts *cuts,
				  const struct question *question)
{
	const char *bytes = (const char *)graph->options->findings->data + cuts->findings_used;
	const struct value *asked = question->asked;
	s64 length;

	cuts->findings_used += finding_size(question);
	if (question->kind == VN_SIZE)
		return typed_as(graph,
				constant_over(graph, dtype_of(asked), shape_of(asked), bytes),
				type_of(asked), false);
	memcpy(&length, bytes, sizeof(length));
	if (!length)
		return counting(graph, 0, 0, 1);
	return value_new(graph, VALUE_INPUT, VNEURON_DTYPE_INT64, &SHAPE(length), NULL, 0);
}

/* Each value of the part that has run gets a twin, which stands for it from now on. */
static void find_answers(struct graph *graph, struct cuts *cuts)
{
	for (struct question *kept = cuts->open[1]; kept && !graph->err; kept = kept->next) {
		struct value *old = kept->asked;

		old->twin = kept->answer = value_new(graph, VALUE_INPUT, dtype_of(old),
						     shape_of(old), NULL, 0);
		if (old->twin) {
			old->twin->stands_for = old->stands_for;
			old->twin->rounded = old->rounded;
		}
	}
	for (struct question *question = cuts->open[0]; question; question = question->next) {
		const struct question *same = cuts->open[0];

		while (same->asked != question->asked || same->kind != question->kind)
			same = same->next;
		question->answer = same->answer ?: read_finding(graph, cuts, question);
		if (question->kind == VN_SIZE && question->asked->kind != VALUE_INPUT)
			question->asked->twin = question->answer;
	}
}

static void pass_part(struct scope *scope)
{
	struct importer *importer = scope->importer;
	struct cuts *cuts = importer->cuts;

	find_answers(importer->graph, cuts);
	for (const struct task *task = scope->tasks; task < scope->tasks + scope->task_count;
	     task++) {
		for (size_t i = 0; task->done && i < task->proto->n_outputs; i++) {
			struct symbol *symbol = find_symbol(scope, task->proto->outputs[i]);
			struct value *value = symbol ? symbol->value : NULL;

			if (value && value->twin)
				symbol->value = value->twin;
			for (s64 item = 0; is_sequence(value) && item < length_of(value); item++)
				value->in[item] = value->in[item]->twin ?: value->in[item];
		}
	}
	cuts->open[0] = cuts->open[1] = NULL;
	cuts->open_count = 0;
	scope->region = region_new(importer->graph);
}

static void end_part(struct graph *graph, const struct cuts *cuts)
{
	for (size_t list = 0; list < ARRAY_SIZE(cuts->open); list++) {
		for (const struct question *question = cuts->open[list]; question;
		     question = question->next) {
			question->asked->twin = NULL;
			if (question->name)
				add_output_port(graph,
						(struct port){ question->name, question->asked });
		}
	}
}

bool cut_parts(struct scope *scope, const Onnx__Graph *proto)
{
	struct importer *importer = scope->importer;
	struct graph *graph = importer->graph;
	const struct vn_blob *findings = graph->options->findings;

	for (u32 part = 1; importer->cuts && importer->cuts->open[0] && !graph->err; part++) {
		if (part == VN_MAX_PARTS)
			graph_unsupported(
				graph,
				"its sizes depend on its data in over %d steps, one after the other, which is not supported; give its loops fixed shapes",
				VN_MAX_PARTS);
		keep_what_is_needed(scope, proto);
		while (!has_run(graph, importer->cuts)) {
			if (!gets_more_findings(graph)) {
				end_part(graph, importer->cuts);
				return true;
			}
		}
		pass_part(scope);
		scope_resume(scope);
	}
	if (findings && findings->size > (importer->cuts ? importer->cuts->findings_used : 0))
		graph_fail(graph, -EINVAL,
			   "there are more findings than the model has asked for; drop the rest");
	return false;
}

static void add_if_used(struct graph *graph, const char *name, struct value *value)
{
	if (name && value && value->kind == VALUE_INPUT && value->uses)
		add_input_port(graph, (struct port){ name, value });
}

void add_part_inputs(struct importer *importer)
{
	struct graph *graph = importer->graph;
	const struct cuts *cuts = importer->cuts;

	if (cuts || importer->draw)
		count_uses(graph);
	add_if_used(graph, VN_DRAW_PORT, importer->draw);
	for (const struct question *each = cuts ? cuts->asked.first : NULL; each; each = each->next)
		add_if_used(graph, each->name, each->answer);
	for (const struct question *each = cuts ? cuts->kept.first : NULL; each; each = each->next)
		add_if_used(graph, each->name, each->answer);
}
