/* SPDX-License-Identifier: MIT */
/* Operators on types that the chip lacks: see types.h. */
#ifndef VN_ONNX_TYPING_H
#define VN_ONNX_TYPING_H

#include "compiler/onnx/node.h"

/* These two go around a translation, which then sees only the types that hold its operands. */
void prepare_operands(struct node *node);
void type_results(struct node *node, struct value *const *operands);

#endif
