// SPDX-License-Identifier: MIT
/* If. It stays a branch unless its condition is known, or has to be. */
#include "compiler/onnx/freezing.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/ops/flow.h"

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
	if (node->context.doubt != DOUBT_REFUSES &&
	    (is_sequence(yes) || is_sequence(no) || !shape_equal(shape_of(yes), shape_of(no)))) {
		graph_fail(node->graph, -EAGAIN, "its branches differ");
	} else if (is_sequence(yes) || is_sequence(no)) {
		refuse_variable(node->graph, node->in[0], node->proto->inputs[0]);
		vn_error_locate("its branches make '%s' a sequence or an optional", name);
	} else if (dtype_of(yes) != dtype_of(no)) {
		graph_invalid(node->graph, "its branches make '%s' %s and %s", name,
			      vn_dtype_name(dtype_of(yes)), vn_dtype_name(dtype_of(no)));
	} else if (!shape_equal(shape_of(yes), shape_of(no))) {
		refuse_variable(node->graph, node->in[0], node->proto->inputs[0]);
		vn_error_locate("its branches give '%s' the shapes %s and %s", name,
				shape_text(shape_of(yes)).s, shape_text(shape_of(no)).s);
	}
}

/* Returns false, and leaves no failure, if only the side that is taken might be compiled. */
static bool branch_on(struct node *node, struct value *flag)
{
	struct graph *g = node->graph;
	size_t count = node->proto->n_outputs;
	struct value **results[] = { new_values(g, count), new_values(g, count) };
	struct value **pairs = new_values(g, 2 * count), *flags[] = { is_false(g, flag), flag };
	struct region *region = node->scope->region, *sides[] = { region_new(g), region_new(g) };
	struct importer *importer = node->scope->importer;
	struct context context = node->context;
	const Onnx__Graph *protos[2];

	if (context.doubt == DOUBT_CUTS)
		context.doubt = DOUBT_UNWINDS;
	for (int side = 2; side--;)
		protos[side] = side_of(node, side);
	for (int side = 2; side-- && !g->err;) {
		context.path = path_to(node->context.path, side);
		translate_subgraph(node, protos[side], sides[side], context, NULL, 0,
				   results[side]);
		if (g->err && knows_operators(&importer->library, protos[!side]))
			importer->failed_under = flag;
	}
	for (size_t i = 0; i < count && !g->err; i++)
		require_alike(node, i, results[true][i], results[false][i]);
	if (g->err == -EAGAIN ||
	    (g->err && g->err != -ENOMEM && node->context.doubt == DOUBT_CUTS)) {
		region_discard(sides[false]);
		region_discard(sides[true]);
		importer->failed_under = NULL;
		g->err = 0;
		g->lacks = 0;
		return false;
	}
	for (size_t i = 0; i < count && !g->err; i++)
		node->out[i] = variable_like(build_chosen(g, region, results[true][i], flag),
					     results[true][i]);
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
	return true;
}

/* With a constant condition, the other branch is never looked at. */
static struct value *branch(struct node *node)
{
	struct value *flag = one_number(node->graph, node->in[0], VNEURON_DTYPE_BOOL, "condition");
	struct context context = node->context;

	attribute(node, "then_branch");
	attribute(node, "else_branch");
	if (!flag || (!is_constant(flag) && branch_on(node, flag)))
		return node->out[0];
	flag = known_value(node, 0, flag, node->proto->inputs[0]);
	if (!flag)
		return NULL;
	context.path = path_to(context.path, constant_integer(flag, 0));
	translate_subgraph(node, side_of(node, constant_integer(flag, 0)), node->scope->region,
			   context, NULL, 0, node->out);
	return node->out[0];
}

const struct onnx_operator branch_operators[] = {
	{ "If", branch, 1, 1, .types_itself = true },
	{},
};
