// SPDX-License-Identifier: MIT
#include "compiler/onnx/support.h"
#include "compiler/onnx/operators.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define NEWEST_OPSET 29

struct survey {
	const struct library *library;
	struct function *unchecked;
	struct {
		const Onnx__Node *first;
		size_t count;
	} kinds[256];
	size_t kind_count;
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

static bool same_operator(const Onnx__Node *a, const Onnx__Node *b)
{
	return !strcmp(text_of(a->op), text_of(b->op)) &&
	       !strcmp(text_of(a->domain), text_of(b->domain));
}

static void survey_node(struct survey *survey, const Onnx__Node *node)
{
	struct function *function = function_of(survey->library, node);
	size_t kind = 0;

	if (function && !function->checked) {
		function->checked = true;
		function->next_to_check = survey->unchecked;
		survey->unchecked = function;
	}
	if (function || operator_of(node))
		return;

	while (kind < survey->kind_count && !same_operator(survey->kinds[kind].first, node))
		kind++;
	if (kind == ARRAY_SIZE(survey->kinds))
		return;
	if (kind == survey->kind_count)
		survey->kinds[survey->kind_count++].first = node;
	survey->kinds[kind].count++;
}

/* Why no later version will take it either, if that is so. */
static const char *obstacle(const Onnx__Node *node)
{
	static const char *const shapeless[] = { "Compress", "NonMaxSuppression", "NonZero",
						 "Unique" };

	for (size_t i = 0; i < ARRAY_SIZE(shapeless); i++)
		if (!strcmp(text_of(node->op), shapeless[i]))
			return ": its shape depends on the data";
	return "";
}

void check_operators(struct graph *graph, const struct library *library, const Onnx__Graph *proto)
{
	struct survey survey = { library };

	for (size_t i = 0; i < proto->n_nodes; i++)
		survey_node(&survey, proto->nodes[i]);
	while (survey.unchecked) {
		const Onnx__Function *function = survey.unchecked->proto;

		survey.unchecked = survey.unchecked->next_to_check;
		for (size_t i = 0; i < function->n_nodes; i++)
			survey_node(&survey, function->nodes[i]);
	}
	if (!survey.kind_count || graph->err)
		return;

	graph_unsupported(graph, "unsupported operator%s:", survey.kind_count > 1 ? "s" : "");
	for (size_t kind = 0; kind < survey.kind_count; kind++) {
		const Onnx__Node *node = survey.kinds[kind].first;
		bool standard = is_standard_domain(node->domain);
		size_t count = survey.kinds[kind].count;

		vn_error_append("%s %s%s%s (%zu node%s '%.60s'%s)", kind ? "," : "",
				standard ? "" : node->domain, standard ? "" : ".",
				text_of(node->op), count, count > 1 ? "s, first" : ",",
				node_name(node), obstacle(node));
	}
	vn_error_append(
		"; rewrite those with the operators that 'vneuron compile --operators' lists");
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
