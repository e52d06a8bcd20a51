// SPDX-License-Identifier: MIT
#include "compiler/onnx/support.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/onnx/operators.h"
#include "compiler/onnx/scope.h"

#define NEWEST_OPSET 29

#define MAX_LACKS 256
#define ALSO ". Also, "

/* An operator, a type, or an input that is no tensor. */
struct lack {
	const Onnx__Node *node; /* of an operator: the first */
	s64 type;
	const char *where;
	size_t count;
};

struct survey {
	const struct library *library;
	struct parser *parser; /* only for one that goes everywhere */
	struct function *unchecked;
	struct lack lacks[MAX_LACKS];
	size_t lack_count;
};

static bool is_standard_domain(const char *domain)
{
	return !domain || !*domain || !strcmp(domain, "ai.onnx");
}

static int by_name(const void *first, const void *second)
{
	const Onnx__Function *a = ((const struct function *)first)->proto;
	const Onnx__Function *b = ((const struct function *)second)->proto;
	int order = strcmp(text_of(a->name), text_of(b->name));

	if (!order)
		order = strcmp(text_of(a->domain), text_of(b->domain));
	if (!order)
		order = strcmp(text_of(a->overload), text_of(b->overload));
	return order;
}

struct library index_functions(struct graph *graph, const Onnx__Model *model)
{
	struct function *functions = graph_alloc(graph, model->n_functions, sizeof(*functions));

	if (!functions)
		return (struct library){};
	for (size_t i = 0; i < model->n_functions; i++)
		functions[i].proto = model->functions[i];
	qsort(functions, model->n_functions, sizeof(*functions), by_name);
	return (struct library){ functions, model->n_functions };
}

struct function *function_of(const struct library *library, const Onnx__Node *node)
{
	Onnx__Function name = { .name = node->op,
				.domain = node->domain,
				.overload = node->overload };

	if (!library->count)
		return NULL;
	return bsearch(&(struct function){ &name }, library->functions, library->count,
		       sizeof(*library->functions), by_name);
}

const struct onnx_operator *operator_of(const Onnx__Node *node)
{
	char name[128];

	if (is_standard_domain(node->domain))
		return strchr(text_of(node->op), '.') ? NULL : find_operator(text_of(node->op));
	snprintf(name, sizeof(name), "%s.%s", node->domain, text_of(node->op));
	return find_operator(name);
}

bool is_operator(const Onnx__Node *node, const char *pattern)
{
	return is_standard_domain(node->domain) && !fnmatch(pattern, text_of(node->op), 0);
}

bool knows_operators(const struct library *library, const Onnx__Graph *proto)
{
	for (size_t i = 0; i < proto->n_nodes; i++)
		if (!function_of(library, proto->nodes[i]) && !operator_of(proto->nodes[i]))
			return false;
	return true;
}

static bool is_same_lack(const struct lack *a, const struct lack *b)
{
	if (!a->node || !b->node)
		return a->node == b->node && a->type == b->type;
	return !strcmp(text_of(a->node->op), text_of(b->node->op)) &&
	       !strcmp(text_of(a->node->domain), text_of(b->node->domain));
}

static void note_lack(struct survey *survey, struct lack lack)
{
	size_t at = 0;

	while (at < survey->lack_count && !is_same_lack(&survey->lacks[at], &lack))
		at++;
	if (at == MAX_LACKS)
		return;
	if (at == survey->lack_count)
		survey->lacks[survey->lack_count++] = lack;
	survey->lacks[at].count++;
}

#define NO_TENSOR INT64_MIN

static void survey_type(struct survey *survey, s64 type, const char *where)
{
	if (type && !dtype_if_supported(type))
		note_lack(survey, (struct lack){ .type = type, text_of(where) });
}

/* NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it */
static void survey_graph(struct survey *survey, const Onnx__Graph *proto, int depth);

static void survey_attribute(struct survey *survey, const Onnx__Node *node,
			     const Onnx__Attribute *attribute, int depth)
{
	const Onnx__Graph *proto = NULL;

	if (!fnmatch("@(to|dtype|output_dtype|output_datatype)", text_of(attribute->name),
		     FNM_EXTMATCH) &&
	    operator_of(node))
		survey_type(survey, attribute->integer, node_name(node));
	if (attribute->tensor)
		survey_type(survey, attribute->tensor->element_type, node_name(node));
	if (attribute->graph.len && depth <= MAX_NESTING)
		proto = parse_graph(survey->parser, &attribute->graph);
	if (proto)
		survey_graph(survey, proto, depth + 1);
}

static void survey_nodes(struct survey *survey, Onnx__Node *const *nodes, size_t count, int depth)
{
	for (size_t at = 0; at < count; at++) {
		const Onnx__Node *node = nodes[at];
		struct function *function = function_of(survey->library, node);

		if (function && !function->checked) {
			function->checked = true;
			function->next_to_check = survey->unchecked;
			survey->unchecked = function;
		}
		if (!function && !operator_of(node))
			note_lack(survey, (struct lack){ node, .where = node_name(node) });
		for (size_t i = 0; survey->parser && i < node->n_attributes; i++)
			survey_attribute(survey, node, node->attributes[i], depth);
	}
}

static void survey_graph(struct survey *survey, const Onnx__Graph *proto, int depth)
{
	for (size_t i = 0; survey->parser && !depth && i < proto->n_inputs; i++) {
		const Onnx__Type *type = proto->inputs[i]->type;

		survey_type(survey, type && type->tensor ? type->tensor->element_type : NO_TENSOR,
			    proto->inputs[i]->name);
	}
	for (size_t i = 0; survey->parser && i < proto->n_weights; i++)
		survey_type(survey, proto->weights[i]->element_type, proto->weights[i]->name);
	survey_nodes(survey, proto->nodes, proto->n_nodes, depth);
	while (survey->unchecked && !depth) {
		const Onnx__Function *function = survey->unchecked->proto;

		survey->unchecked = survey->unchecked->next_to_check;
		survey_nodes(survey, function->nodes, function->n_nodes, depth);
	}
}
/* NOLINTEND(misc-no-recursion) */

static void append_operators(const struct survey *survey, const char *separator)
{
	size_t total = 0, listed = 0;

	for (size_t i = 0; i < survey->lack_count; i++)
		total += survey->lacks[i].node != NULL;
	if (!total)
		return;
	vn_error_append("%sunsupported operator%s:", separator, total > 1 ? "s" : "");
	for (const struct lack *lack = survey->lacks; listed < total; lack++) {
		bool standard = lack->node && is_standard_domain(lack->node->domain);

		if (lack->node)
			vn_error_append("%s %s%s%s (%zu node%s '%.60s')", listed++ ? "," : "",
					standard ? "" : lack->node->domain, standard ? "" : ".",
					text_of(lack->node->op), lack->count,
					lack->count > 1 ? "s, first" : ",", lack->where);
	}
	vn_error_append(
		"; rewrite those with the operators that 'vneuron compile --operators' lists");
}

void check_operators(struct graph *graph, const struct library *library, const Onnx__Graph *proto)
{
	struct survey survey = { library };

	survey_graph(&survey, proto, 0);
	if (!survey.lack_count || graph->err)
		return;
	graph->lacks = survey.lack_count;
	graph_unsupported(graph, "%s", "");
	append_operators(&survey, "");
}

static void append_type(const struct lack *lack, const char *separator)
{
	const struct onnx_type *type = onnx_type(lack->type);

	if (lack->type == NO_TENSOR)
		vn_error_append("%sinput '%.60s' is not a tensor; export with tensors as inputs",
				separator, lack->where);
	else if (type->name)
		vn_error_append("%sthe type %s, first in '%.60s', is not supported; %s", separator,
				type->name, lack->where, type->remedy);
	else
		vn_error_append(
			"%sthe type with ONNX's number %lld, first in '%.60s', is not supported; %s",
			separator, lack->type, lack->where, type->remedy);
}

void list_lacks(struct parser *parser, const struct library *library, const Onnx__Model *model)
{
	struct survey survey = { library, parser };
	struct graph *graph = parser->graph;
	const char *separator = ALSO;

	if (graph->err != -ENOTSUP)
		return;
	for (size_t i = 0; i < library->count; i++)
		library->functions[i].checked = false;
	/* A graph that has failed parses nothing. */
	graph->err = 0;
	survey_graph(&survey, model->graph, 0);
	if (graph->err)
		return;
	graph->err = -ENOTSUP;
	if (survey.lack_count <= graph->lacks)
		return;
	if (graph->lacks) {
		vn_error_set("the model needs %zu things that vneuron lacks", survey.lack_count);
		separator = ": ";
	}
	for (const struct lack *lack = survey.lacks; lack < survey.lacks + survey.lack_count;
	     lack++) {
		if (lack->node)
			continue;
		append_type(lack, separator);
		separator = ALSO;
	}
	append_operators(&survey, separator);
}

int standard_opset(struct graph *graph, Onnx__Opset *const *opsets, size_t count, int otherwise)
{
	for (size_t i = 0; i < count; i++) {
		if (!is_standard_domain(opsets[i]->domain))
			continue;
		if (opsets[i]->version < 1)
			break;
		if (opsets[i]->version <= NEWEST_OPSET)
			return (int)opsets[i]->version;
		graph_unsupported(graph,
				  "the model has opset %lld, which is not supported; export it "
				  "with opset %d or an older one",
				  (s64)opsets[i]->version, NEWEST_OPSET);
	}
	return otherwise;
}
