/* SPDX-License-Identifier: MIT */
/* What the kinds of convolution share. */
#ifndef VN_ONNX_CONVOLUTION_H
#define VN_ONNX_CONVOLUTION_H

#include "compiler/graph/bytes.h"
#include "compiler/onnx/ops/windows.h"

/* Those of @filters, once they have been checked against the node. */
struct list filter_sizes(struct node *node, const struct value *filters);
/* The windows of a convolution of input 0 with @filters. */
struct windows filter_windows(struct node *node, const struct value *filters);

/* The operands of a convolution. Those of floating point have only @codes, and no @dtype. */
struct convolution {
	struct bytes x;
	struct bytes filters;
	struct value *bias;
	u32 dtype; /* of the sums of bytes */
	s64 groups;
};

struct value *convolve(struct graph *g, struct convolution conv, const struct windows *windows);
/* @y plus input 2, if there is one, along its channels. */
struct value *with_bias(struct node *node, struct value *y);

#endif
