/* SPDX-License-Identifier: MIT */
#ifndef VN_ONNX_EMPTY_H
#define VN_ONNX_EMPTY_H

#include "compiler/onnx/parse.h"

/* For each of @inputs, whether it declares a size of 0 and means it. */
const bool *find_empty_inputs(struct parser *parser, const Onnx__Graph *proto,
			      const Onnx__Port *const *inputs, u32 count);

#endif
