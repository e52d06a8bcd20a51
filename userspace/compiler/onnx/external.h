/* SPDX-License-Identifier: MIT */
#ifndef VN_ONNX_EXTERNAL_H
#define VN_ONNX_EXTERNAL_H

#include "compiler/onnx/proto.h"

/* The @size bytes of a weight that lies in a file beside the model. */
const void *map_external(struct graph *graph, const Onnx__Tensor *proto, u64 size);

#endif
