/* SPDX-License-Identifier: MIT */
/* What the quantized convolutions share with the others. */
#ifndef VN_ONNX_CONVOLUTION_H
#define VN_ONNX_CONVOLUTION_H

#include "compiler/onnx/ops/windows.h"

/* The windows of a convolution of input 0 with @filters. */
struct windows filter_windows(struct node *node, const struct value *filters);
struct value *convolve(struct graph *g, struct value *x, struct value *filters, s64 groups,
		       const struct windows *windows);

#endif
