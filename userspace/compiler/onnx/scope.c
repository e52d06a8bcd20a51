// SPDX-License-Identifier: MIT
#include "compiler/onnx/scope.h"

#include "compiler/onnx/freezing.h"
#include "compiler/onnx/sequence.h"

/* With each call of a function counted anew. */
#define MAX_NODES (1U << 19)

struct symbol *find_symbol(const struct scope *scope, const char *name)
{
	struct symbol *found = NULL;

	for (; scope && !found; scope = scope->outer)
		found = symbols_find(&scope->symbols, name);
	return found;
}

static void define(struct scope *scope, struct symbol definition)
{
	symbols_add(scope->importer->graph, &scope->symbols, definition);
}

void scope_add_weights(struct scope *scope, const Onnx__Graph *proto)
{
	for (size_t i = 0; i < proto->n_sparse_weights; i++) {
		const Onnx__Sparse *weight = proto->sparse_weights[i];

		define(scope, (struct symbol){ weight->values ? text_of(weight->values->name) : "",
					       .sparse_weight = weight });
	}
	for (size_t i = 0; i < proto->n_weights; i++)
		define(scope, (struct symbol){ text_of(proto->weights[i]->name),
					       .weight = proto->weights[i] });
}

bool scope_has(struct scope *scope, const char *name)
{
	return find_symbol(scope, name);
}

void scope_add_input(struct scope *scope, const char *name, struct value *value)
{
	struct symbol *symbol = find_symbol(scope, name);

	if (symbol && (symbol->weight || symbol->sparse_weight))
		*symbol = (struct symbol){ name, value, .entry = symbol->entry };
	else
		define(scope, (struct symbol){ name, value });
}

static const Onnx__Attribute *argument_for(const struct scope *scope, const char *parameter)
{
	const Onnx__Attribute *given = node_attribute(scope->call, parameter);

	if (given)
		return given;
	return find_attribute(scope->function->defaults, scope->function->n_defaults, parameter);
}

/* @proto, with the caller's attributes in place of those that stand for them. */
static const Onnx__Node *with_arguments(const struct scope *scope, const Onnx__Node *proto)
{
	struct graph *graph = scope->importer->graph;
	Onnx__Attribute **list, *copies;
	Onnx__Node *node;

	if (proto->n_attributes > MAX_ATTRIBUTES)
		return graph_invalid(graph, "it cannot have %zu attributes", proto->n_attributes);
	if (!scope->call || !proto->n_attributes)
		return proto;
	node = graph_alloc(graph, 1, sizeof(*node));
	list = graph_alloc(graph, proto->n_attributes, sizeof(void *));
	copies = graph_alloc(graph, proto->n_attributes, sizeof(*copies));
	if (graph->err)
		return NULL;

	*node = *proto;
	node->attributes = list;
	node->n_attributes = 0;
	for (size_t i = 0; i < proto->n_attributes; i++) {
		const char *parameter = text_of(proto->attributes[i]->parameter);
		const Onnx__Attribute *given = proto->attributes[i];

		if (*parameter)
			given = argument_for(scope, parameter);
		if (!given)
			continue;
		copies[i] = *given;
		copies[i].name = proto->attributes[i]->name;
		list[node->n_attributes++] = &copies[i];
	}
	return node;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it */
static void call_function(const struct scope *caller, struct node *node,
			  const Onnx__Function *function)
{
	const Onnx__Node *call = node->proto;
	struct scope scope = {
		.importer = caller->importer,
		.region = caller->region,
		.opset = standard_opset(node->graph, function->opsets, function->n_opsets,
					caller->opset),
		.call = call,
		.function = function,
		.context = node->context,
	};

	if (call->n_inputs > function->n_inputs || call->n_outputs > function->n_outputs)
		graph_invalid(node->graph, "it has more inputs or outputs than its function");
	caller->importer->node_count += function->n_inputs;
	for (size_t i = 0; i < function->n_inputs; i++)
		define(&scope, (struct symbol){ function->inputs[i], optional_input(node, i) });
	scope_translate(&scope, function->nodes, function->n_nodes);
	for (size_t i = 0; i < call->n_outputs && !node->graph->err; i++)
		if (*call->outputs[i])
			node->out[i] = scope_value(&scope, function->outputs[i]);
}

const Onnx__Graph *subgraph_attribute(struct node *node, const char *name)
{
	const Onnx__Attribute *found = attribute(node, name);

	if (!found)
		graph_invalid(node->graph, "its %s is missing", name);
	return node->graph->err ? NULL : parse_graph(&node->scope->importer->parser, &found->graph);
}

void translate_subgraph(struct node *node, const Onnx__Graph *proto, struct region *region,
			struct context context, struct value *const *in, size_t in_count,
			struct value **out)
{
	struct importer *importer = node->scope->importer;
	struct graph *graph = node->graph;
	const char *label = graph->label;
	struct scope scope = *node->scope;

	if (graph->err)
		return;
	check_operators(graph, &importer->library, proto);
	importer->node_count++;
	scope.region = region;
	scope.context = context;
	scope.symbols = (struct symbols){};
	/* Only afterwards does it see the outer names, which an input may hide but not replace. */
	scope.outer = NULL;
	scope_add_weights(&scope, proto);
	for (size_t i = 0; i < in_count; i++) {
		/* Or else it would be computed where it is first used, which may be in a branch. */
		place_items(region, in[i]);
		scope_add_input(&scope, text_of(proto->inputs[i]->name), in[i]);
	}
	scope.outer = node->scope;

	scope_translate(&scope, proto->nodes, proto->n_nodes);
	/* An output may be a value from outside, whose own node is translated only now. */
	importer->depth++;
	for (size_t i = 0; i < proto->n_outputs && !graph->err; i++) {
		const char *name = text_of(proto->outputs[i]->name);

		out[i] = scope_value(&scope, name);
		if (!out[i])
			graph_invalid(graph, "its subgraph's output '%s' has no value", name);
	}
	importer->depth--;
	graph->label = label;
}

/* A scatter keeps its shape, which is thus known while it waits. */
static struct value *operand_of(const struct task *task, size_t index)
{
	const struct symbol *symbol = find_symbol(task->scope, task->proto->inputs[index]);
	const struct task *producer = symbol ? symbol->producer : NULL;

	if (producer && producer->waits && producer->proto->n_inputs &&
	    !reads_values(task->proto, index) && is_operator(producer->proto, "Scatter*"))
		return scope_value(producer->scope, producer->proto->inputs[0]);
	return symbol && symbol->value ? symbol->value :
					 scope_value(task->scope, task->proto->inputs[index]);
}

static void translate(const struct task *task)
{
	struct scope *scope = task->scope;
	const Onnx__Node *proto = task->proto;
	struct importer *importer = scope->importer;
	const struct function *function = function_of(&importer->library, proto);
	struct graph *graph = importer->graph;
	struct node node = { .graph = graph,
			     .scope = scope,
			     .proto = with_arguments(scope, proto),
			     .opset = scope->opset,
			     .context = scope->context };

	node.context.path = path_to(scope->context.path, task - scope->tasks);
	node.in = graph_alloc(graph, proto->n_inputs, sizeof(void *));
	node.out = graph_alloc(graph, proto->n_outputs + SPARE_OUTPUTS, sizeof(void *));
	for (size_t i = 0; i < proto->n_inputs && !graph->err; i++)
		if (*proto->inputs[i])
			node.in[i] = operand_of(task, i);
	if (graph->err)
		return;
	graph->label = graph_printf(graph, "%.256s '%.1024s'", text_of(proto->op),
				    node_name(proto));
	if (!node.proto || graph->err)
		return;

	if (function) {
		call_function(scope, &node, function->proto);
	} else {
		translate_node(&node, operator_of(proto));
		importer->operator_failed = graph->err;
	}
	for (size_t i = 0; i < proto->n_outputs && !graph->err; i++) {
		if (!*proto->outputs[i])
			continue;
		if (!node.out[i])
			graph_invalid(graph, "its output '%s' has no value", proto->outputs[i]);
		place_items(scope->region, node.out[i]);
		find_symbol(scope, proto->outputs[i])->value = node.out[i];
	}
	graph_report(graph, "importing", ++importer->nodes_done, importer->node_count);
}

static bool start(struct graph *graph, struct task *task, const char *name)
{
	if (task->started)
		graph_invalid(graph, "'%s' depends on itself", name);
	task->started = true;
	return !graph->err;
}

static bool is_due(const struct symbol *symbol)
{
	return symbol && symbol->producer && !symbol->producer->done && !symbol->producer->waits;
}

/* Only the model's own nodes wait for a later part. Any other holds up the node that it lies in. */
static void conclude(struct graph *graph, struct task *task)
{
	task->done = !graph->err;
	task->waits = graph->err == -EAGAIN && !task->scope->outer && !task->scope->call;
	if (task->waits) {
		graph->err = 0;
		task->scope->importer->operator_failed = false;
	}
	if (graph->err && graph->err != -EAGAIN)
		vn_error_locate("%s '%s'", text_of(task->proto->op), node_name(task->proto));
}

static void restart(struct task *task)
{
	*task = (struct task){ task->proto, task->scope, .needed = task->needed };
}

/* Translates a task that has been started, after all that it waits for. */
static void complete(struct graph *graph, struct task *task)
{
	while (task && !graph->err) {
		const Onnx__Node *proto = task->proto;
		const struct symbol *input;

		if (task->inputs_seen == proto->n_inputs) {
			translate(task);
			conclude(graph, task);
			task = graph->err ? task : task->waiter;
			continue;
		}
		input = find_symbol(task->scope, proto->inputs[task->inputs_seen++]);
		if (is_due(input) && start(graph, input->producer, input->name)) {
			input->producer->waiter = task;
			task = input->producer;
		}
	}
	/* A subgraph that wanted them may be tried again. */
	for (struct task *next; task; task = next) {
		next = task->waiter;
		restart(task);
	}
}

struct value *scope_value(struct scope *scope, const char *name)
{
	struct symbol *symbol = find_symbol(scope, name);
	struct graph *graph = scope->importer->graph;

	if (!symbol)
		return graph_invalid(graph, "no input, weight or node is called '%s'", name);
	/* A subgraph may use what a later node outside it computes. */
	if (is_due(symbol) && start(graph, symbol->producer, name))
		complete(graph, symbol->producer);
	/* Thousands may wait for one question, whose message stands for them all. */
	if (symbol->producer && symbol->producer->waits) {
		graph->err = graph->err ?: -EAGAIN;
		return NULL;
	}
	if (symbol->sparse_weight && !symbol->value)
		symbol->value = import_sparse_weight(graph, symbol->sparse_weight);
	if (symbol->weight && !symbol->value)
		symbol->value = import_weight(graph, symbol->weight);
	return symbol->value;
}

void scope_resume(struct scope *scope)
{
	struct graph *graph = scope->importer->graph;

	for (size_t i = 0; i < scope->task_count && !graph->err; i++)
		if (scope->tasks[i].waits)
			restart(&scope->tasks[i]);
	scope->importer->depth++;
	for (size_t i = 0; i < scope->task_count && !graph->err; i++) {
		if (scope->tasks[i].started)
			continue;
		scope->tasks[i].started = true;
		complete(graph, &scope->tasks[i]);
	}
	scope->importer->depth--;
}

void scope_translate(struct scope *scope, Onnx__Node *const *nodes, size_t count)
{
	struct importer *importer = scope->importer;
	struct graph *graph = importer->graph;
	struct task *tasks;

	importer->node_count += count;
	if (importer->node_count > MAX_NODES)
		graph_unsupported(graph, "the model comes to over %u nodes; split it", MAX_NODES);
	if (importer->depth > MAX_NESTING)
		graph_unsupported(graph, "functions and subgraphs nest over %d deep; flatten them",
				  MAX_NESTING);
	scope->tasks = tasks = graph_alloc(graph, count, sizeof(*tasks));
	scope->task_count = count;
	for (size_t i = 0; i < count && !graph->err; i++) {
		tasks[i] = (struct task){ nodes[i], scope };
		for (size_t output = 0; output < nodes[i]->n_outputs; output++)
			if (*nodes[i]->outputs[output])
				define(scope, (struct symbol){ nodes[i]->outputs[output],
							       .producer = &tasks[i] });
	}

	scope_resume(scope);
	if (graph->err == -ENODATA)
		look_ahead(scope, nodes, count);
}
/* NOLINTEND(misc-no-recursion) */
