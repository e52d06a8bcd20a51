// SPDX-License-Identifier: MIT
/* The operators that have subgraphs: If, Loop and Scan. */
#include "compiler/graph/control.h"
#include "compiler/onnx/freezing.h"
#include "compiler/onnx/operators.h"

/* Short of VARIADIC, which would make every input a required one. */
#define MAX_LOOP_INPUTS (VARIADIC - 1)

static struct value **new_values(struct graph *g, size_t count)
{
	return graph_alloc(g, count, sizeof(struct value *));
}

static struct value *one_number(struct graph *g, struct value *x, u32 dtype, const char *what)
{
	if (!x || g->err)
		return NULL;
	if (shape_volume(shape_of(x)) != 1)
		return graph_invalid(g, "its %s must be one number, and has the shape %s", what,
				     shape_text(shape_of(x)).s);
	return build_cast(g, as_scalar(g, x), dtype);
}

static const Onnx__Graph *side_of(struct node *node, bool side)
{
	const Onnx__Graph *proto = subgraph_attribute(node, side ? "then_branch" : "else_branch");

	if (proto && proto->n_outputs != node->proto->n_outputs)
		return graph_invalid(node->graph, "its branch has %zu outputs", proto->n_outputs);
	return proto;
}

static void require_alike(struct node *node, size_t index, const struct value *yes,
			  const struct value *no)
{
	const char *name = node->proto->outputs[index];

	if (node->graph->err)
		return;
	if (dtype_of(yes) != dtype_of(no)) {
		graph_invalid(node->graph, "its branches make '%s' %s and %s", name,
			      vn_dtype_name(dtype_of(yes)), vn_dtype_name(dtype_of(no)));
	} else if (!shape_equal(shape_of(yes), shape_of(no))) {
		refuse_variable(node->graph, node->in[0], node->proto->inputs[0]);
		vn_error_locate("its branches give '%s' the shapes %s and %s", name,
				shape_text(shape_of(yes)).s, shape_text(shape_of(no)).s);
	}
}

static void branch_on(struct node *node, struct value *flag)
{
	struct graph *g = node->graph;
	size_t count = node->proto->n_outputs;
	struct value **results[] = { new_values(g, count), new_values(g, count) };
	struct value **pairs = new_values(g, 2 * count), *flags[] = { is_false(g, flag), flag };
	struct region *region = node->scope->region, *sides[] = { region_new(g), region_new(g) };
	struct importer *importer = node->scope->importer;
	const Onnx__Graph *protos[2];

	for (int side = 2; side--;)
		protos[side] = side_of(node, side);
	for (int side = 2; side-- && !g->err;) {
		translate_subgraph(node, protos[side], sides[side], NULL, 0, results[side]);
		if (g->err && knows_operators(&importer->library, protos[!side]))
			importer->failed_under = flag;
	}
	for (size_t i = 0; i < count && !g->err; i++) {
		require_alike(node, i, results[true][i], results[false][i]);
		node->out[i] = build_chosen(g, region, results[true][i], flag);
	}
	/* Between the two sides, it would be a program of its own. */
	region_append(region, flags[false]);
	for (int side = 2; side-- && !g->err;) {
		for (size_t i = 0; i < count; i++) {
			pairs[2 * i] = node->out[i];
			pairs[2 * i + 1] = results[side][i];
		}
		append_stores(g, sides[side], pairs, count);
		append_branch(g, region, sides[side], flags[side]);
	}
}

/* With a constant condition, the other branch is never looked at. */
static struct value *branch(struct node *node)
{
	struct value *flag = one_number(node->graph, node->in[0], VNEURON_DTYPE_BOOL, "condition");

	attribute(node, "then_branch");
	attribute(node, "else_branch");
	if (is_constant(flag))
		translate_subgraph(node, side_of(node, constant_integer(flag, 0)),
				   node->scope->region, NULL, 0, node->out);
	else
		branch_on(node, flag);
	return node->out[0];
}

/**
 * struct loop - a Loop or a Scan, as it is put together
 * @node: whose outputs are the carried values, and then the stacked ones
 * @proto: its body
 * @body: and that body's values
 * @limit: the most turns, or NULL
 * @start: whether there is a first turn
 * @turn: counts them from 0
 * @initial: what is carried into the first
 * @carried: the variables for that
 * @carried_count: their number
 * @results: of a turn, one for each of the node's outputs
 * @stores: each variable, and what it is in the next turn
 * @store_count: of such pairs
 */
struct loop {
	struct node *node;
	const Onnx__Graph *proto;
	struct region *body;
	struct value *limit;
	struct value *start;
	struct value *turn;
	struct value **initial;
	struct value **carried;
	size_t carried_count;
	struct value **results;
	struct value **stores;
	size_t store_count;
};

static bool is_never(const struct value *flag)
{
	return is_constant(flag) && !constant_integer(flag, 0);
}

/* @flag, unless @turn is past the limit. */
static struct value *goes_on(const struct loop *loop, struct value *flag, struct value *turn)
{
	struct graph *g = loop->node->graph;
	struct value *within;

	if (!loop->limit || is_never(flag))
		return flag;
	within = less(g, turn, loop->limit);
	return is_constant(flag) || is_never(within) ? within : both(g, flag, within);
}

/* The body takes @inputs, and has @own_outputs before those that stand for the node's. */
static bool open_loop(struct loop *loop, struct value *condition, size_t inputs, size_t own_outputs)
{
	struct node *node = loop->node;
	struct region *region = node->scope->region;
	size_t outputs = node->proto->n_outputs;
	struct graph *g = node->graph;

	loop->proto = subgraph_attribute(node, "body");
	if (!loop->proto)
		return false;
	if (loop->proto->n_inputs < inputs || loop->proto->n_outputs != own_outputs + outputs ||
	    outputs < loop->carried_count)
		graph_invalid(g,
			      "its body has %zu inputs and %zu outputs, which do not fit its own",
			      loop->proto->n_inputs, loop->proto->n_outputs);
	loop->body = region_new(g);
	loop->stores = new_values(g, 2 * (outputs + 2));
	loop->start = goes_on(loop, condition ?: constant_scalar(g, VNEURON_DTYPE_BOOL, 1),
			      integer(g, 0));
	loop->turn = build_carried(g, region, integer(g, 0));
	for (size_t i = 0; i < loop->carried_count && !g->err; i++) {
		if (!loop->initial[i])
			graph_invalid(g, "the first value of '%s' is missing",
				      node->proto->outputs[i]);
		loop->carried[i] = build_carried(g, region, loop->initial[i]);
	}
	return !g->err;
}

static void store(struct loop *loop, struct value *variable, struct value *value)
{
	loop->stores[2 * loop->store_count] = variable;
	loop->stores[2 * loop->store_count++ + 1] = value;
}

static struct value *carry(struct loop *loop, size_t index)
{
	struct value *variable = loop->carried[index], *next = loop->results[index];
	const char *name = loop->node->proto->outputs[index];
	struct graph *g = loop->node->graph;

	if (is_never(loop->start))
		return loop->initial[index];
	if (dtype_of(variable) != dtype_of(next))
		return graph_invalid(g, "'%s' enters a turn as %s and leaves it as %s", name,
				     vn_dtype_name(dtype_of(variable)),
				     vn_dtype_name(dtype_of(next)));
	if (!shape_equal(shape_of(variable), shape_of(next)))
		return graph_unsupported(
			g,
			"'%s' enters a turn as %s and leaves it as %s, but shapes are fixed; "
			"give it its final shape before the loop, and fill it in with ScatterND",
			name, shape_text(shape_of(variable)).s, shape_text(shape_of(next)).s);
	store(loop, variable, next);
	return variable;
}

/* What each turn gives for an output, along a new first axis. The limit must be a constant. */
static struct value *stack(struct loop *loop, size_t index)
{
	struct value *item = loop->results[index], *rows;
	struct shape shape = SHAPE(is_never(loop->start) ? 0 : constant_integer(loop->limit, 0));
	s64 width = shape_volume(shape_of(item));
	struct graph *g = loop->node->graph;

	shape_append_axes(&shape, shape_of(item), 0, rank_of(item));
	if (is_never(loop->start))
		return build_filled(g, dtype_of(item), shape, 0);
	rows = build_carried(g, loop->node->scope->region,
			     build_filled(g, dtype_of(item), SHAPE(shape.dim[0], width), 0));
	store(loop, rows,
	      build_scatter(g, VNEURON_FN_IDENTITY, rows, loop->turn,
			    build_reshape(g, item, SHAPE(1, width)), 0));
	return build_reshape(g, rows, shape);
}

/* @again is whether the body asks for another turn. */
static void close_loop(struct loop *loop, struct value *again)
{
	struct node *node = loop->node;
	struct region *region = node->scope->region;
	struct graph *g = node->graph;
	struct value *flag, *next;

	for (size_t i = 0; i < node->proto->n_outputs && !g->err; i++) {
		if (i < loop->carried_count)
			node->out[i] = carry(loop, i);
		else if (*node->proto->outputs[i])
			node->out[i] = stack(loop, i);
	}
	if (g->err || is_never(loop->start))
		return;
	flag = build_carried(g, region, loop->start);
	next = plus(g, loop->turn, 1);
	store(loop, loop->turn, next);
	store(loop, flag, goes_on(loop, again, next));
	append_stores(g, loop->body, loop->stores, loop->store_count);
	append_loop(g, region, loop->body, flag);
}

static const char *first_stacked(const struct loop *loop)
{
	const Onnx__Node *proto = loop->node->proto;

	for (size_t i = loop->carried_count; i < proto->n_outputs; i++)
		if (*proto->outputs[i])
			return proto->outputs[i];
	return NULL;
}

static void require_known_length(const struct loop *loop, struct value *again)
{
	const char *name = first_stacked(loop);
	struct node *node = loop->node;
	struct graph *g = node->graph;

	if (!name || is_never(loop->start) || g->err)
		return;
	if (!loop->limit || !is_always(g, again)) {
		graph_unsupported(g,
				  "'%s' has a row for each turn, and how many there are is known "
				  "only at run time; carry a tensor of the greatest length "
				  "instead, and fill it in with ScatterND",
				  name);
		return;
	}
	for (size_t i = 0; i < 2; i++)
		if (optional_input(node, i) && !is_known(node->in[i]))
			refuse_variable(g, node->in[i], node->proto->inputs[i]);
	if (g->err)
		vn_error_locate("'%s' has a row for each turn", name);
}

/* A body may take the turn and the condition as vectors of one element. */
static struct value *as_declared(struct graph *g, struct value *scalar, const Onnx__Port *port)
{
	const Onnx__Shape *shape = declared_shape(port);

	return shape && shape->n_dims == 1 ? build_reshape(g, scalar, SHAPE(1)) : scalar;
}

/* As in ONNX Runtime, the body's condition counts even if the node is given none. */
static struct value *loop(struct node *node)
{
	struct graph *g = node->graph;
	size_t count = max_t(size_t, node->proto->n_inputs, 2) - 2;
	struct value **in = new_values(g, 2 + count), *again, *condition;
	struct value **out = new_values(g, 1 + node->proto->n_outputs);
	struct loop loop = { node, .carried_count = count };

	loop.limit = one_number(g, optional_input(node, 0), VNEURON_DTYPE_INT64, "trip count");
	condition = one_number(g, optional_input(node, 1), VNEURON_DTYPE_BOOL, "condition");
	if (g->err)
		return NULL;
	loop.initial = count ? node->in + 2 : NULL;
	loop.carried = in + 2;
	loop.results = out + 1;
	if (!open_loop(&loop, condition, 2 + count, 1))
		return NULL;

	in[0] = as_declared(g, loop.turn, loop.proto->inputs[0]);
	in[1] = as_declared(g, constant_scalar(g, VNEURON_DTYPE_BOOL, 1), loop.proto->inputs[1]);
	/* With no turn, the body can only tell the shape of what would be stacked. */
	if (!is_never(loop.start) || first_stacked(&loop))
		translate_subgraph(node, loop.proto, loop.body, in, 2 + count, out);
	again = one_number(g, out[0], VNEURON_DTYPE_BOOL, "body's condition");
	require_known_length(&loop, again);
	close_loop(&loop, again);
	return node->out[0];
}

/* Entry @index of an attribute that has one for each of @count tensors, or else is all zeroes. */
static s64 scan_setting(struct node *node, const char *name, size_t index, size_t count)
{
	const Onnx__Attribute *list = attribute(node, name);

	if (list && list->n_integers != count)
		graph_invalid(node->graph, "its attribute '%s' must have %zu numbers", name, count);
	return list && index < count && !node->graph->err ? list->integers[index] : 0;
}

/* With its turns along the first axis, in their order. */
static struct value *scanned_input(struct node *node, size_t index, size_t count)
{
	struct value *x = node->in[node->proto->n_inputs - count + index];
	int axis = checked_axis(node, scan_setting(node, "scan_input_axes", index, count),
				rank_of(x));

	x = move_axis(node->graph, x, axis, 0);
	if (scan_setting(node, "scan_input_directions", index, count))
		return reversed(node->graph, x, 0);
	return x;
}

static void arrange_scan_outputs(struct node *node, struct value **stacked, size_t count)
{
	attribute(node, "scan_output_axes");
	attribute(node, "scan_output_directions");
	for (size_t i = 0; i < count && !node->graph->err; i++) {
		s64 axis = scan_setting(node, "scan_output_axes", i, count);

		if (!stacked[i])
			continue;
		if (scan_setting(node, "scan_output_directions", i, count))
			stacked[i] = reversed(node->graph, stacked[i], 0);
		stacked[i] = move_axis(node->graph, stacked[i], 0,
				       checked_axis(node, axis, rank_of(stacked[i])));
	}
}

static struct value *item_of_turn(const struct loop *loop, struct value *rows)
{
	struct graph *g = loop->node->graph;
	struct shape shape = {};

	if (dim_of(rows, 0) != constant_integer(loop->limit, 0))
		return graph_invalid(g, "it scans inputs of the lengths %lld and %lld",
				     constant_integer(loop->limit, 0), dim_of(rows, 0));
	if (dim_of(rows, 0))
		return build_gather(g, rows, loop->turn, 0);
	shape_append_axes(&shape, shape_of(rows), 1, rank_of(rows));
	return build_carried(g, loop->body, build_filled(g, dtype_of(rows), shape, 0));
}

static struct value *scan(struct node *node)
{
	size_t inputs = node->proto->n_inputs, outputs = node->proto->n_outputs;
	s64 scanned = integer_attribute(node, "num_scan_inputs", 0);
	struct graph *g = node->graph;
	struct value **in = new_values(g, inputs);
	struct loop loop = { node, .initial = node->in, .carried = in,
			     .results = new_values(g, outputs) };

	if (scanned < 1 || (u64)scanned > inputs)
		graph_invalid(g, "it cannot scan %lld of its %zu inputs", scanned, inputs);
	if (g->err)
		return NULL;
	loop.carried_count = inputs - scanned;
	for (size_t i = loop.carried_count; i < inputs; i++)
		in[i] = scanned_input(node, i - loop.carried_count, scanned);
	loop.limit = integer(g, dim_of(in[loop.carried_count], 0));
	if (!open_loop(&loop, NULL, inputs, 0))
		return NULL;

	for (size_t i = loop.carried_count; i < inputs && !g->err; i++)
		in[i] = item_of_turn(&loop, in[i]);
	translate_subgraph(node, loop.proto, loop.body, in, inputs, loop.results);
	close_loop(&loop, loop.start);
	arrange_scan_outputs(node, node->out + loop.carried_count, outputs - loop.carried_count);
	return node->out[0];
}

static struct value *scan_since_opset_9(struct node *node)
{
	if (node->opset < 9)
		return graph_unsupported(node->graph,
					 "its form in opset 8, with a batch axis, is not "
					 "supported; export it with opset 9 or a later one");
	for (size_t i = 0; i < node->proto->n_inputs; i++)
		if (!node->in[i])
			return graph_invalid(node->graph, "its input %zu is missing", i);
	return scan(node);
}

const struct onnx_operator flow_operators[] = {
	{ "If", branch, 1, 1 },
	{ "Loop", loop, 0, MAX_LOOP_INPUTS },
	{ "Scan", scan_since_opset_9, 0, MAX_LOOP_INPUTS },
	{},
};
