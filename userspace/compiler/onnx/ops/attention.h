/* SPDX-License-Identifier: MIT */
/* What the attention operators share. Tensors are [batch, heads, time, width]. */
#ifndef VN_ONNX_ATTENTION_H
#define VN_ONNX_ATTENTION_H

#include "compiler/graph/attention.h"
#include "compiler/onnx/node.h"

/* An operand of three axes has its @heads side by side. */
struct value *by_heads(struct node *node, struct value *x, s64 heads);
/* The reverse, if input 0 had three axes. */
struct value *as_given(struct node *node, struct value *x);
/* @past is optional. */
struct value *after_past(struct node *node, struct value *past, struct value *x);
/* Where a query's own key lies @shift beyond the usual one. A negative side is open. */
struct band band_of(s64 before, s64 after, s64 shift);
/* Each head of the keys, which are not yet transposed, and of the values serves a group. */
struct value *attend_in_groups(struct node *node, struct attention attention,
			       struct value **stages);
/* Turns as many elements as the tables, of [batch, time, pairs], have angles for. */
struct value *turn_heads(struct node *node, struct value *x, struct value *cosines,
			 struct value *sines, bool interleaved);

#endif
