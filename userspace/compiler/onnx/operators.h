/* SPDX-License-Identifier: MIT */
#ifndef VN_ONNX_OPERATORS_H
#define VN_ONNX_OPERATORS_H

#include "compiler/onnx/node.h"

/* Each ends with an empty entry. A name outside ONNX's own starts with its domain. */
extern const struct onnx_operator activation_operators[];
extern const struct onnx_operator attention_operators[];
extern const struct onnx_operator blockwise_operators[];
extern const struct onnx_operator branch_operators[];
extern const struct onnx_operator collective_operators[];
extern const struct onnx_operator contrib_operators[];
extern const struct onnx_operator convolution_operators[];
extern const struct onnx_operator indexing_operators[];
extern const struct onnx_operator legacy_operators[];
extern const struct onnx_operator loop_operators[];
extern const struct onnx_operator math_operators[];
extern const struct onnx_operator normalization_operators[];
extern const struct onnx_operator pooling_operators[];
extern const struct onnx_operator product_operators[];
extern const struct onnx_operator qlinear_operators[];
extern const struct onnx_operator quantized_operators[];
extern const struct onnx_operator random_operators[];
extern const struct onnx_operator recurrent_operators[];
extern const struct onnx_operator reduction_operators[];
extern const struct onnx_operator resize_operators[];
extern const struct onnx_operator sampling_operators[];
extern const struct onnx_operator selection_operators[];
extern const struct onnx_operator sequence_operators[];
extern const struct onnx_operator shape_operators[];
extern const struct onnx_operator signal_operators[];
extern const struct onnx_operator transformer_operators[];
extern const struct onnx_operator transposed_operators[];

const struct onnx_operator *find_operator(const char *name);

#endif
