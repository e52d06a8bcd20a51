/* SPDX-License-Identifier: MIT */
/* From bytes to messages, which last as long as the graph. */
#ifndef VN_ONNX_PARSE_H
#define VN_ONNX_PARSE_H

#include "compiler/onnx/proto.h"

#define EXPORT_AGAIN "; export or download the model again"

struct parser {
	struct graph *graph;
	u64 allowance; /* of memory, for all that is parsed */
};

/* Only the first graph of a model does the work. */
const Onnx__Model *parse_model(struct parser *parser);
const Onnx__Graph *parse_graph(struct parser *parser, const ProtobufCBinaryData *bytes);

#endif
