/* SPDX-License-Identifier: MIT */
#ifndef VN_ONNX_WEIGHTS_H
#define VN_ONNX_WEIGHTS_H

#include "compiler/onnx/proto.h"
#include "compiler/onnx/types.h"

struct value *import_weight(struct graph *graph, const Onnx__Tensor *proto);
/* It becomes a dense constant. */
struct value *import_sparse_weight(struct graph *graph, const Onnx__Sparse *proto);

#endif
