/* SPDX-License-Identifier: MIT */
#ifndef VN_ONNX_WEIGHTS_H
#define VN_ONNX_WEIGHTS_H

#include "compiler/onnx/proto.h"

u32 dtype_if_supported(s64 element_type);
/* Fails for a type that the chip lacks. */
u32 import_dtype(struct graph *graph, s64 element_type);
struct value *import_weight(struct graph *graph, const Onnx__Tensor *proto);

#endif
