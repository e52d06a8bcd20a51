// SPDX-License-Identifier: MIT
#include "compiler/onnx/parse.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/onnx/file.h"
#include "compiler/onnx/strip.h"

/* An empty message is two bytes in a file, and a hundred in memory. A number is one, and eight. */
#define FREE_BYTES (512ULL << 20)
#define PER_FILE_BYTE 8
#define MALLOC_OVERHEAD 16

static void *allocate(void *context, size_t size)
{
	struct parser *parser = context;

	if (size + MALLOC_OVERHEAD > parser->allowance)
		return graph_unsupported(parser->graph,
					 "the model unpacks to far more than its size, as no real "
					 "one does" EXPORT_AGAIN);
	parser->allowance -= size + MALLOC_OVERHEAD;
	return graph_alloc(parser->graph, 1, size);
}

static void leave_to_the_graph(void *context, void *memory)
{
}

static void *unpack(struct parser *parser, const ProtobufCMessageDescriptor *descriptor,
		    const void *data, size_t size)
{
	return protobuf_c_message_unpack(
		descriptor, &(ProtobufCAllocator){ allocate, leave_to_the_graph, parser }, size,
		data);
}

/* A call gives every input, so one that is optional is a tensor like any other. */
static void require_optional_inputs(const Onnx__Graph *proto)
{
	for (size_t i = 0; proto && i < proto->n_inputs; i++) {
		Onnx__Type *type = proto->inputs[i]->type;

		if (type && !type->tensor && type->optional && type->optional->item)
			type->tensor = type->optional->item->tensor;
	}
}

static const Onnx__Model *unpack_model(struct parser *parser, const struct vn_blob *file)
{
	struct vn_blob stripped = { malloc(file->size + 1) };
	const Onnx__Model *model;

	if (!stripped.data)
		return graph_fail(parser->graph, -ENOMEM, "out of host memory; free some");
	strip_weights(file, &stripped);
	model = unpack(parser, &onnx__model__descriptor, stripped.data, stripped.size);
	free(stripped.data);
	require_optional_inputs(model ? model->graph : NULL);
	return model;
}

const Onnx__Model *parse_model(struct parser *parser)
{
	static const char lfs[] = "version https://git-lfs";
	struct graph *graph = parser->graph;
	struct onnx_file *onnx = graph->onnx;
	const struct vn_blob *file = onnx->bytes;

	if (file->size >= strlen(lfs) && !memcmp(file->data, lfs, strlen(lfs)))
		return graph_invalid(
			graph, "this is a Git LFS pointer and not the model; run 'git lfs pull'");
	if (file->size > VN_MAX_ONNX_SIZE)
		return graph_invalid(graph, VN_ONNX_TOO_LARGE);
	parser->allowance = FREE_BYTES + PER_FILE_BYTE * file->size;
	graph->weight_bytes = file->size;
	if (!onnx->model)
		onnx->model = unpack_model(parser, file);
	if (!onnx->model || !onnx->model->graph)
		return graph_invalid(graph, "%s" EXPORT_AGAIN,
				     file->size ?
					     "not an ONNX model, or a truncated or damaged one" :
					     "the model is empty");
	return onnx->model;
}

const Onnx__Graph *parse_graph(struct parser *parser, const ProtobufCBinaryData *bytes)
{
	const Onnx__Graph *proto = unpack(parser, &onnx__graph__descriptor, bytes->data,
					  bytes->len);

	return proto ? proto : graph_invalid(parser->graph, "its subgraph is damaged");
}
