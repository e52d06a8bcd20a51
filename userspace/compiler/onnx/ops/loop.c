// SPDX-License-Identifier: MIT
/* Loop and Scan. A Loop is unrolled if its shapes change, or if its turns fold to constants. */
#include "compiler/onnx/freezing.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/ops/flow.h"

/* Short of VARIADIC, which would make every input a required one. */
#define MAX_LOOP_INPUTS (VARIADIC - 1)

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
 * @context: of the body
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
	struct context context;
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

/* It takes @inputs, and has @own_outputs before those that stand for the node's. */
static const Onnx__Graph *checked_body(struct node *node, size_t inputs, size_t own_outputs,
				       size_t carried)
{
	const Onnx__Graph *body = subgraph_attribute(node, "body");
	size_t outputs = node->proto->n_outputs;

	if (body && (body->n_inputs < inputs || body->n_outputs != own_outputs + outputs ||
		     outputs < carried))
		return graph_invalid(
			node->graph,
			"its body has %zu inputs and %zu outputs, which do not fit its own",
			body->n_inputs, body->n_outputs);
	return body;
}

static bool open_loop(struct loop *loop, struct value *condition)
{
	struct node *node = loop->node;
	struct region *region = node->scope->region;
	size_t outputs = node->proto->n_outputs;
	struct graph *g = node->graph;

	if (g->err)
		return false;
	loop->body = region_new(g);
	loop->stores = new_values(g, 2 * (outputs + 2));
	loop->start = goes_on(loop, condition ?: constant_scalar(g, VNEURON_DTYPE_BOOL, 1),
			      integer(g, 0));
	loop->turn = build_carried(g, region, integer(g, 0));
	for (size_t i = 0; i < loop->carried_count; i++)
		loop->carried[i] = variable_like(build_carried(g, region, loop->initial[i]),
						 loop->initial[i]);
	loop->context.path = node->context.path;
	loop->context.turn = node->context.turn ?
				     add(g, multiply(g, node->context.turn, integer(g, INT32_MAX)),
					 loop->turn) :
				     loop->turn;
	region_append(loop->body, loop->context.turn);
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
	if (is_sequence(next))
		return graph_invalid(g, "'%s' enters a turn as a tensor, and leaves it as none",
				     name);
	if (dtype_of(variable) != dtype_of(next))
		return graph_invalid(g, "'%s' enters a turn as %s and leaves it as %s", name,
				     vn_dtype_name(dtype_of(variable)),
				     vn_dtype_name(dtype_of(next)));
	if (!g->err && !shape_equal(shape_of(variable), shape_of(next))) {
		graph_unsupported(
			g,
			"'%s' enters a turn as %s and leaves it as %s, but shapes are fixed; "
			"give it its final shape before the loop, and fill it in with ScatterND",
			name, shape_text(shape_of(variable)).s, shape_text(shape_of(next)).s);
		advise_parts(g);
		return NULL;
	}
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
	if (is_sequence(item))
		return graph_invalid(g, "it cannot stack sequences");
	if (is_never(loop->start))
		return typed_as(g, build_filled(g, dtype_of(item), shape, 0), type_of(item), false);
	rows = build_carried(g, loop->node->scope->region,
			     build_filled(g, dtype_of(item), SHAPE(shape.dim[0], width), 0));
	store(loop, rows,
	      build_scatter(g, VNEURON_FN_IDENTITY, rows, loop->turn,
			    build_reshape(g, item, SHAPE(1, width)), 0));
	return typed_as(g, build_reshape(g, rows, shape), type_of(item), true);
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
		advise_parts(g);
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

static bool keeps_its_shapes(const struct loop *loop)
{
	for (size_t i = 0; i < loop->carried_count; i++)
		if (!shape_equal(shape_of(loop->carried[i]), shape_of(loop->results[i])))
			return false;
	return true;
}

static bool has_known_length(const struct loop *loop, struct value *again)
{
	return is_constant(loop->limit) && is_constant(loop->start) &&
	       is_always(loop->node->graph, again);
}

/* Whether the turns must, and can, be translated one by one. */
static bool needs_unrolling(const struct loop *loop, struct value *again)
{
	if (loop->node->graph->err || is_never(loop->start))
		return loop->node->graph->err == -EAGAIN;
	if (has_known_length(loop, again))
		return !keeps_its_shapes(loop);
	return loop->node->context.doubt != DOUBT_REFUSES &&
	       (!keeps_its_shapes(loop) || first_stacked(loop));
}

/* Its inputs are the turn, the condition and what is carried; its outputs start with a condition. */
struct turns {
	struct node *node;
	const Onnx__Graph *body;
	struct value *limit;
	struct value *condition;
	size_t carried_count;
	struct value **in;
	struct value **out;
};

/* As in ONNX Runtime, the body's condition counts even if the node is given none. */
static bool roll(const struct turns *turns)
{
	struct node *node = turns->node;
	struct graph *g = node->graph;
	size_t count = turns->carried_count;
	struct value **in = turns->in, *again;
	struct loop loop = {
		node,	turns->body, .limit = turns->limit, .initial = count ? node->in + 2 : NULL,
		in + 2, count,	     turns->out + 1
	};

	if (!open_loop(&loop, turns->condition))
		return true;
	if (node->context.doubt != DOUBT_REFUSES ||
	    (is_constant(loop.limit) && constant_integer(loop.limit, 0) <= MAX_ITEMS))
		loop.context.doubt = DOUBT_UNWINDS;
	in[0] = as_declared(g, loop.turn, loop.proto->inputs[0]);
	in[1] = as_declared(g, constant_scalar(g, VNEURON_DTYPE_BOOL, 1), loop.proto->inputs[1]);
	/* With no turn, the body can only tell the shape of what would be stacked. */
	if (!is_never(loop.start) || first_stacked(&loop))
		translate_subgraph(node, loop.proto, loop.body, loop.context, in, 2 + count,
				   turns->out);
	again = one_number(g, turns->out[0], VNEURON_DTYPE_BOOL, "body's condition");
	if (needs_unrolling(&loop, again)) {
		region_discard(loop.body);
		g->err = 0;
		return false;
	}
	require_known_length(&loop, again);
	close_loop(&loop, again);
	return true;
}

/* The node's first outputs hold what is carried, before and after. */
static void translate_turn(const struct turns *turns, struct region *region, struct context context,
			   s64 turn)
{
	struct node *node = turns->node;
	struct graph *g = node->graph;
	const Onnx__Graph *body = turns->body;

	turns->in[0] = as_declared(g, integer(g, turn), body->inputs[0]);
	turns->in[1] = as_declared(g, constant_scalar(g, VNEURON_DTYPE_BOOL, 1), body->inputs[1]);
	for (size_t i = 0; i < turns->carried_count; i++)
		turns->in[2 + i] = turn ? turns->out[1 + i] : node->in[2 + i];
	context.path = path_to(context.path, turn);
	translate_subgraph(node, body, region, context, turns->in, 2 + turns->carried_count,
			   turns->out);
}

/* Then all the others are likely to, and the result may go on to decide a shape. */
static bool first_turn_folds(const struct turns *turns)
{
	struct node *node = turns->node;
	struct graph *g = node->graph;
	struct region trial = {};
	bool folds = is_constant(turns->limit) && constant_integer(turns->limit, 0) > 0 &&
		     constant_integer(turns->limit, 0) <= MAX_ITEMS;

	for (size_t i = 1; i < node->proto->n_inputs; i++)
		folds &= !node->in[i] || is_constant(node->in[i]);
	if (!folds || g->err)
		return false;
	translate_turn(turns, &trial, (struct context){ node->context.path, DOUBT_UNWINDS }, 0);
	for (size_t i = 0; i <= node->proto->n_outputs; i++)
		folds &= !g->err && is_constant(turns->out[i]);
	region_discard(&trial);
	g->err = g->err == -ENOMEM ? g->err : 0;
	return folds;
}

static bool has_turn(struct turns *turns, s64 turn)
{
	struct node *node = turns->node;

	if (turn)
		turns->condition = one_number(node->graph, turns->out[0], VNEURON_DTYPE_BOOL,
					      "body's condition");
	if (node->graph->err || (turns->limit && turn >= constant_integer(turns->limit, 0)))
		return false;
	if (turns->condition)
		turns->condition = known_value(node, 1 + turn, turns->condition,
					       text_of(turns->body->outputs[0]->name));
	return !node->graph->err && !is_never(turns->condition);
}

static void unroll(struct turns *turns)
{
	struct node *node = turns->node;
	struct graph *g = node->graph;
	size_t outputs = node->proto->n_outputs;
	s64 turn = 0;

	if (turns->limit)
		turns->limit = known_value(node, 0, turns->limit, node->proto->inputs[0]);
	for (size_t i = 0; i < outputs; i++)
		node->out[i] = i < turns->carried_count ? node->in[2 + i] :
							  new_sequence(g, NULL, 0);
	for (; has_turn(turns, turn); turn++) {
		translate_turn(turns, node->scope->region, node->context, turn);
		for (size_t i = 0; i < outputs && !g->err; i++)
			node->out[i] = i < turns->carried_count ?
					       turns->out[1 + i] :
					       with_item(g, node->out[i], turn, turns->out[1 + i]);
	}
	/* The body still tells what the rows would be like. */
	if (!turn && outputs > turns->carried_count && !g->err)
		translate_turn(turns, node->scope->region, node->context, 0);
	for (size_t i = turns->carried_count; i < outputs && !g->err; i++)
		node->out[i] = turn ? stacked_items(g, node->out[i], 0) :
				      part_of(g,
					      stacked_items(g,
							    with_item(g, node->out[i], 0,
								      turns->out[1 + i]),
							    0),
					      0, 0, 0);
}

static struct value *loop(struct node *node)
{
	struct graph *g = node->graph;
	size_t count = max_t(size_t, node->proto->n_inputs, 2) - 2,
	       outputs = node->proto->n_outputs;
	struct turns turns = { node, .carried_count = count };
	bool carries_sequence = false;

	turns.body = checked_body(node, 2 + count, 1, count);
	turns.limit = one_number(g, optional_input(node, 0), VNEURON_DTYPE_INT64, "trip count");
	turns.condition = one_number(g, optional_input(node, 1), VNEURON_DTYPE_BOOL, "condition");
	turns.in = new_values(g, 2 + count);
	turns.out = new_values(g, 1 + outputs);
	for (size_t i = 0; i < count && !g->err; i++) {
		if (!node->in[2 + i])
			graph_invalid(g, "the first value of '%s' is missing",
				      node->proto->outputs[i]);
		carries_sequence |= is_sequence(node->in[2 + i]);
	}
	if (!g->err && (carries_sequence || first_turn_folds(&turns) || !roll(&turns)))
		unroll(&turns);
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
	if (scan_setting(node, node->opset < 9 ? "directions" : "scan_input_directions", index,
			 count))
		return reversed(node->graph, x, 0);
	return x;
}

static void arrange_scan_outputs(struct node *node, struct value **stacked, size_t count)
{
	attribute(node, "scan_output_axes");
	attribute(node, "scan_output_directions");
	for (size_t i = 0; i < count && !node->graph->err; i++) {
		s64 axis = scan_setting(node, "scan_output_axes", i, count);
		struct value *rows = stacked[i];

		if (!rows)
			continue;
		if (scan_setting(node, "scan_output_directions", i, count))
			stacked[i] = reversed(node->graph, stacked[i], 0);
		stacked[i] = move_axis(node->graph, stacked[i], 0,
				       checked_axis(node, axis, rank_of(stacked[i])));
		stacked[i] = typed_as(node->graph, stacked[i], type_of(rows), true);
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
	loop.proto = checked_body(node, inputs, 0, loop.carried_count);
	if (!open_loop(&loop, NULL))
		return NULL;

	for (size_t i = loop.carried_count; i < inputs && !g->err; i++)
		in[i] = typed_as(g, item_of_turn(&loop, in[i]), type_of(node->in[i]), true);
	translate_subgraph(node, loop.proto, loop.body, loop.context, in, inputs, loop.results);
	close_loop(&loop, loop.start);
	arrange_scan_outputs(node, node->out + loop.carried_count, outputs - loop.carried_count);
	return node->out[0];
}

/* In opset 8, each tensor has a batch axis too, and the first input is the lengths. */
static struct value *scan_batches(struct node *node)
{
	Onnx__Node proto = *node->proto;
	struct node one = *node;
	struct graph *g = node->graph;

	if (optional_input(node, 0))
		return graph_unsupported(
			g,
			"its sequence_lens are not supported; export it with opset 9 or a later one");
	if (!proto.n_inputs-- || !require_rank(node, optional_input(node, 1), 1, MAX_RANK) ||
	    !dim_of(optional_input(node, 1), 0))
		return graph_invalid(g, "it has no batch");
	one.proto = &proto;
	one.in = new_values(g, proto.n_inputs);
	one.out = new_values(g, proto.n_outputs);
	for (s64 batch = 0; batch < dim_of(optional_input(node, 1), 0) && !g->err; batch++) {
		for (size_t i = 0; i < proto.n_inputs; i++) {
			struct value *x = node->in[1 + i];

			if (!rank_of(x) || dim_of(x, 0) != dim_of(node->in[1], 0))
				return graph_invalid(g, "its inputs differ in their batches");
			one.in[i] = typed_as(g, item_of(g, x, 0, batch), type_of(x), true);
		}
		one.context.path = path_to(node->context.path, batch);
		scan(&one);
		for (size_t i = 0; i < proto.n_outputs; i++)
			node->out[i] = one.out[i] ? with_item(g, node->out[i], batch, one.out[i]) :
						    NULL;
	}
	for (size_t i = 0; i < proto.n_outputs && !g->err; i++)
		node->out[i] = node->out[i] ? stacked_items(g, node->out[i], 0) : NULL;
	node->attributes_read = one.attributes_read;
	return node->out[0];
}

static struct value *any_scan(struct node *node)
{
	for (size_t i = node->opset < 9; i < node->proto->n_inputs; i++)
		if (!node->in[i])
			return graph_invalid(node->graph, "its input %zu is missing", i);
	return node->opset < 9 ? scan_batches(node) : scan(node);
}

const struct onnx_operator loop_operators[] = {
	{ "Loop", loop, 0, MAX_LOOP_INPUTS, .types_itself = true, .takes_sequences = true },
	{ "Scan", any_scan, 0, MAX_LOOP_INPUTS, .types_itself = true },
	{},
};
