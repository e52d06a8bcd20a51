/* SPDX-License-Identifier: MIT */
/* ONNX's messages, as protoc-c gives them. */
#ifndef VN_ONNX_PROTO_H
#define VN_ONNX_PROTO_H

#include "compiler/graph.h"
#include "schema.pb-c.h"

/* An absent string reads as empty. */
static inline const char *text_of(const char *field)
{
	return field ?: "";
}

#endif
