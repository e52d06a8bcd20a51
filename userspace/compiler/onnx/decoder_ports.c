// SPDX-License-Identifier: MIT
#include "compiler/onnx/decoder_ports.h"

#include "compiler/decoder/decoder.h"
#include "compiler/onnx/sizes.h"

#define PAST "past_key_values."
#define PRESENT "present."
#define EXPORT_WITH_PAST \
	"export it for text generation with a cache, as Optimum's task text-generation-with-past does"

enum { AXIS_BATCH, AXIS_HEADS, AXIS_TIME, AXIS_WIDTH, CACHE_RANK };

static bool is_past(const Onnx__Port *input)
{
	return !strncmp(text_of(input->name), PAST, strlen(PAST));
}

static bool has_port(Onnx__Port *const *ports, size_t count, const char *name)
{
	for (size_t i = 0; name && i < count; i++)
		if (!strcmp(text_of(ports[i]->name), name))
			return true;
	return false;
}

static struct value *add_cache(struct graph *graph, const Onnx__Port *input)
{
	const Onnx__Shape *shape = declared_shape(input);
	struct decoder *decoder = graph->decoder;
	struct cache *cache = &decoder->caches[decoder->cache_count++];
	Onnx__Dim *const *dims = shape ? shape->dims : NULL;

	if (!shape || shape->n_dims != CACHE_RANK || !is_fixed(dims[AXIS_HEADS]) ||
	    (is_fixed(dims[AXIS_BATCH]) && dims[AXIS_BATCH]->size != 1))
		return graph_unsupported(
			graph,
			"it is not [batch, heads, tokens, width], with a number of heads; " EXPORT_WITH_PAST);
	if (is_fixed(dims[AXIS_TIME]))
		return graph_unsupported(
			graph,
			"its length is fixed at %lld; export it with a dynamic one, or keep it with --state",
			(s64)dims[AXIS_TIME]->size);
	cache->dtype = dtype_if_supported(input->type->tensor->element_type);
	if (!vneuron_dtype_is_float(cache->dtype))
		return graph_unsupported(
			graph,
			"it is not of floating point; export it with a cache of float32 or float16");
	cache->past.name = input->name;
	cache->past.value =
		value_new(graph, VALUE_INPUT, VNEURON_DTYPE_FLOAT32,
			  &SHAPE(1, dims[AXIS_HEADS]->size, decoder->past,
				 is_fixed(dims[AXIS_WIDTH]) ? dims[AXIS_WIDTH]->size : 0),
			  NULL, 0);
	return cache->past.value;
}

void learn_cache_width(const struct graph *graph, struct value *past, const struct value *news)
{
	if (graph->decoder && past->kind == VALUE_INPUT && rank_of(past) == CACHE_RANK &&
	    rank_of(news) == CACHE_RANK && !dim_of(past, AXIS_WIDTH))
		past->tensor.shape.dim[AXIS_WIDTH] = dim_of(news, AXIS_WIDTH);
}

static struct value *value_for(struct graph *graph, const Onnx__Port *input)
{
	const struct vn_frozen_input *frozen = frozen_input(graph, text_of(input->name));
	s64 past = graph->decoder->past, tokens = graph->decoder->tokens;
	const Onnx__Shape *declared = declared_shape(input);
	const char *name = text_of(input->name);
	struct shape shape = {};

	if (frozen) {
		for (u32 axis = 0; axis < frozen->shape.rank; axis++)
			shape_append(&shape, frozen->shape.dim[axis]);
		return constant_over(graph, dtype_if_supported(input->type->tensor->element_type),
				     &shape, frozen->data);
	}
	if (is_past(input))
		return add_cache(graph, input);
	if (!strcmp(name, "input_ids"))
		return graph->ports[0].value;
	if (!strcmp(name, "attention_mask") && (!declared || declared->n_dims == 2))
		return build_filled(graph, VNEURON_DTYPE_INT64, SHAPE(1, past + tokens), 1);
	if (!strcmp(name, "position_ids"))
		return build_reshape(graph, counting(graph, tokens, past, 1), SHAPE(1, tokens));
	if (!strcmp(name, "cache_position"))
		return counting(graph, tokens, past, 1);
	if (!strcmp(name, "use_cache_branch") || !strcmp(name, "logits_to_keep") ||
	    !strcmp(name, "num_logits_to_keep"))
		return build_filled(graph, VNEURON_DTYPE_INT64,
				    declared && declared->n_dims ? SHAPE(1) : shape, 1);
	return graph_unsupported(
		graph,
		"a decoder is given only input_ids, attention_mask [batch, tokens], position_ids and " PAST
		"*; export it without this one, or freeze it with --const");
}

static void add_input(struct scope *scope, const Onnx__Port *input)
{
	struct graph *graph = scope->importer->graph;
	struct value *value = NULL;

	if (input->type && input->type->tensor)
		value = build_cast(graph, value_for(graph, input),
				   import_dtype(graph, input->type->tensor->element_type));
	else
		graph_unsupported(graph, "it is not a tensor; export with tensors as inputs");
	if (graph->err)
		vn_error_locate("input '%s'", text_of(input->name));
	scope_add_input(scope, text_of(input->name), value);
}

void add_decoder_inputs(struct scope *scope, const Onnx__Graph *proto)
{
	struct graph *graph = scope->importer->graph;
	struct decoder *decoder = graph->decoder;
	size_t caches = 0;

	for (size_t i = 0; i < proto->n_inputs; i++)
		caches += is_past(proto->inputs[i]);
	if (!caches || !has_port(proto->inputs, proto->n_inputs, "input_ids"))
		graph_fail(graph, -EINVAL,
			   "the model is no decoder, as it has no input %s; " EXPORT_WITH_PAST,
			   caches ? "input_ids" : PAST "0.key");
	if (caches + 3 > VNEFF_MAX_TENSORS)
		graph_unsupported(
			graph, "the model has %zu caches, and the limit is %d; use a smaller one",
			caches, VNEFF_MAX_TENSORS - 3);
	decoder->caches = graph_alloc(graph, caches, sizeof(*decoder->caches));
	graph->ports = graph_alloc(graph, 3, sizeof(*graph->ports));
	if (graph->err)
		return;

	graph->ports[0] = (struct port){ "input_ids",
					 value_new(graph, VALUE_INPUT, VNEURON_DTYPE_INT64,
						   &SHAPE(1, decoder->tokens), NULL, 0) };
	graph->ports[1] = (struct port){ "past_length",
					 value_new(graph, VALUE_INPUT, VNEURON_DTYPE_INT64,
						   &SHAPE(1), NULL, 0) };
	graph->port_count = graph->input_count = 2;
	for (size_t i = 0; i < proto->n_inputs && !graph->err; i++)
		if (!scope_has(scope, text_of(proto->inputs[i]->name)) ||
		    frozen_input(graph, text_of(proto->inputs[i]->name)))
			add_input(scope, proto->inputs[i]);
}

static struct port output_named(struct scope *scope, const Onnx__Graph *proto, const char *name)
{
	struct graph *graph = scope->importer->graph;

	if (!has_port(proto->outputs, proto->n_outputs, name))
		graph_fail(graph, -EINVAL,
			   "the model is no decoder, as it has no output %s; " EXPORT_WITH_PAST,
			   name);
	return (struct port){ name, graph->err ? NULL : scope_value(scope, name) };
}

void add_decoder_outputs(struct scope *scope, const Onnx__Graph *proto)
{
	struct graph *graph = scope->importer->graph;
	struct decoder *decoder = graph->decoder;

	if (graph->err)
		return;
	graph->ports[graph->port_count++] = output_named(scope, proto, "logits");
	for (struct cache *cache = decoder->caches;
	     cache < decoder->caches + decoder->cache_count && !graph->err; cache++)
		cache->present = output_named(scope, proto,
					      graph_printf(graph, PRESENT "%s",
							   cache->past.name + strlen(PAST)));
}
