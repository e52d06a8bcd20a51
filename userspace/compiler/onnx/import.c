// SPDX-License-Identifier: MIT
#include "compiler/onnx/import.h"

#include <search.h>
#include <string.h>

#include "compiler/onnx/inputs.h"
#include "compiler/onnx/node.h"
#include "compiler/onnx/weights.h"

#define OLDEST_OPSET 7
#define NEWEST_OPSET 29
#define EXPORT_AGAIN "; export or download the model again"

/* A name in the model. A weight is read at its first use, so an unused one cannot be refused. */
struct symbol {
	const char *name;
	struct value *value;
	const Onnx__Tensor *weight;
};

struct importer {
	struct graph *graph;
	const Onnx__Graph *proto;
	int opset;
	void *symbols; /* a tree of tsearch() */
};

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct symbol *)a)->name, ((const struct symbol *)b)->name);
}

static struct symbol *find_symbol(const struct importer *importer, const char *name)
{
	struct symbol key = { name }, **found = tfind(&key, &importer->symbols, by_name);

	return found ? *found : NULL;
}

static void define(struct importer *importer, struct symbol definition)
{
	struct symbol *symbol = graph_alloc(importer->graph, 1, sizeof(*symbol)), **entry;

	if (!symbol)
		return;
	*symbol = definition;
	entry = tsearch(symbol, &importer->symbols, by_name);
	if (!entry)
		importer->graph->err = vn_out_of_memory();
	else if (*entry != symbol)
		graph_invalid(importer->graph, "'%s' is defined twice", symbol->name);
}

static struct value *look_up(struct importer *importer, const char *name)
{
	struct symbol *symbol = find_symbol(importer, name);

	if (!symbol)
		return graph_invalid(importer->graph,
				     "no input, weight or earlier node is called '%s'", name);
	if (!symbol->value)
		symbol->value = import_weight(importer->graph, symbol->weight);
	return symbol->value;
}

static bool is_standard_domain(const char *domain)
{
	return !domain || !*domain || !strcmp(domain, "ai.onnx");
}

static const struct onnx_operator *operator_of(const Onnx__Node *node)
{
	return is_standard_domain(node->domain) ? find_operator(text_of(node->op)) : NULL;
}

static bool same_operator(const Onnx__Node *a, const Onnx__Node *b)
{
	return !strcmp(text_of(a->op), text_of(b->op)) &&
	       !strcmp(text_of(a->domain), text_of(b->domain));
}

/* All at once, so that a user learns in one try whether the model is within reach. */
static void check_operators(struct importer *importer)
{
	struct missing {
		const Onnx__Node *node;
		size_t count;
	} kinds[256];
	const Onnx__Graph *proto = importer->proto;
	size_t kind_count = 0;

	for (size_t i = 0; i < proto->n_nodes; i++) {
		size_t kind = 0;

		if (operator_of(proto->nodes[i]))
			continue;
		while (kind < kind_count && !same_operator(kinds[kind].node, proto->nodes[i]))
			kind++;
		if (kind < kind_count)
			kinds[kind].count++;
		else if (kind < ARRAY_SIZE(kinds))
			kinds[kind_count++] = (struct missing){ proto->nodes[i], 1 };
	}
	if (!kind_count)
		return;

	graph_unsupported(importer->graph, "unsupported operator%s:", kind_count > 1 ? "s" : "");
	for (size_t kind = 0; kind < kind_count; kind++) {
		const Onnx__Node *node = kinds[kind].node;
		bool standard = is_standard_domain(node->domain);

		vn_error_append("%s %s%s%s (%zu node%s)", kind ? "," : "",
				standard ? "" : node->domain, standard ? "" : ".",
				text_of(node->op), kinds[kind].count,
				kinds[kind].count > 1 ? "s" : "");
	}
	vn_error_append(
		"; rewrite those with the operators that 'vneuron compile --operators' lists");
}

static void check_opset(struct importer *importer, const Onnx__Model *model)
{
	const Onnx__Opset *standard = NULL;

	for (size_t i = 0; i < model->n_opsets; i++)
		if (is_standard_domain(model->opsets[i]->domain))
			standard = model->opsets[i];
	if (!standard)
		graph_fail(importer->graph, -EBADMSG,
			   "the model names no opset, so it is truncated or damaged" EXPORT_AGAIN);
	else if (standard->version < OLDEST_OPSET || standard->version > NEWEST_OPSET)
		graph_unsupported(
			importer->graph,
			"the model has opset %lld, and %d to %d are supported; convert it with onnx.version_converter",
			(s64)standard->version, OLDEST_OPSET, NEWEST_OPSET);
	else
		importer->opset = (int)standard->version;
}

static void import_inputs(struct importer *importer, const struct vn_compile_options *options)
{
	const Onnx__Graph *proto = importer->proto;
	struct graph *graph = importer->graph;
	const Onnx__Port **inputs = graph_alloc(graph, proto->n_inputs, sizeof(void *));

	graph->ports = graph_alloc(graph, proto->n_inputs + proto->n_outputs,
				   sizeof(*graph->ports));
	if (graph->err)
		return;
	/* Older exporters list the weights as inputs too. */
	for (size_t i = 0; i < proto->n_inputs; i++)
		if (!find_symbol(importer, text_of(proto->inputs[i]->name)))
			inputs[graph->input_count++] = proto->inputs[i];
	if (graph->input_count + proto->n_outputs > VNEFF_MAX_TENSORS)
		graph_unsupported(
			graph,
			"the model has %zu inputs and outputs, and the limit is %d; join some",
			graph->input_count + proto->n_outputs, VNEFF_MAX_TENSORS);

	shape_inputs(graph, inputs, options);
	for (u32 i = 0; i < graph->input_count && !graph->err; i++)
		define(importer, (struct symbol){ graph->ports[i].name, graph->ports[i].value });
	graph->port_count = graph->input_count;
}

static void import_node(struct importer *importer, const Onnx__Node *proto)
{
	struct graph *graph = importer->graph;
	struct node node = { .graph = graph, .proto = proto, .opset = importer->opset };

	node.in = graph_alloc(graph, proto->n_inputs, sizeof(void *));
	node.out = graph_alloc(graph, proto->n_outputs, sizeof(void *));
	for (size_t i = 0; i < proto->n_inputs && !graph->err; i++)
		if (*proto->inputs[i])
			node.in[i] = look_up(importer, proto->inputs[i]);
	translate_node(&node, operator_of(proto));
	for (size_t i = 0; i < proto->n_outputs && !graph->err; i++)
		if (*proto->outputs[i])
			define(importer, (struct symbol){ proto->outputs[i], node.out[i] });
}

static void import_nodes(struct importer *importer)
{
	struct graph *graph = importer->graph;

	for (size_t i = 0; i < importer->proto->n_nodes && !graph->err; i++) {
		const Onnx__Node *node = importer->proto->nodes[i];
		const char *name = text_of(node->name);

		if (!*name && node->n_outputs)
			name = node->outputs[0];
		graph->label = graph_printf(graph, "%s '%s'", node->op, name);
		import_node(importer, node);
		if (graph->err)
			vn_error_locate("%s '%s'", node->op, name);
	}
}

static void import_outputs(struct importer *importer)
{
	struct graph *graph = importer->graph;

	if (!importer->proto->n_outputs)
		graph_invalid(graph, "the model has no outputs");
	for (size_t i = 0; i < importer->proto->n_outputs && !graph->err; i++) {
		const char *name = text_of(importer->proto->outputs[i]->name);

		graph->ports[graph->port_count++] = (struct port){ name, look_up(importer, name) };
	}
}

static void release_model(void *model)
{
	onnx__model__free_unpacked(model, NULL);
}

static void keep_symbol(void *symbol)
{
}

static const Onnx__Model *parse(struct graph *graph, const struct vn_blob *file)
{
	static const char lfs[] = "version https://git-lfs";
	Onnx__Model *model;

	if (file->size >= strlen(lfs) && !memcmp(file->data, lfs, strlen(lfs)))
		return graph_invalid(
			graph, "this is a Git LFS pointer and not the model; run 'git lfs pull'");
	if (file->size > INT32_MAX)
		return graph_invalid(
			graph, "an ONNX file holds at most 2 GiB, so this is not one" EXPORT_AGAIN);
	model = onnx__model__unpack(NULL, file->size, file->data);
	if (model && !graph_keep(graph, model, release_model))
		return NULL;
	if (!model || !model->graph)
		return graph_invalid(graph, "%s" EXPORT_AGAIN,
				     file->size ?
					     "not an ONNX model, or a truncated or damaged one" :
					     "the model is empty");
	return model;
}

void import_onnx(struct graph *graph, const struct vn_blob *file,
		 const struct vn_compile_options *options)
{
	const Onnx__Model *model = parse(graph, file);
	struct importer importer = { .graph = graph };

	if (!model)
		return;
	importer.proto = model->graph;
	check_operators(&importer);
	check_opset(&importer, model);
	if (graph->err)
		return;

	for (size_t i = 0; i < model->graph->n_weights; i++) {
		const Onnx__Tensor *weight = model->graph->weights[i];

		define(&importer, (struct symbol){ text_of(weight->name), .weight = weight });
	}
	import_inputs(&importer, options);
	import_nodes(&importer);
	import_outputs(&importer);
	/* What contradicts itself has the same remedies, wherever it was found. */
	if (graph->err == -EBADMSG)
		vn_error_append("; %sexport the model again",
				options->dim_count || options->shape_count ?
					"check the input shapes, or " :
					"");
	tdestroy(importer.symbols, keep_symbol);
}
