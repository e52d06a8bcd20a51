/* SPDX-License-Identifier: MIT */
#ifndef VN_ONNX_INPUTS_H
#define VN_ONNX_INPUTS_H

#include "compiler/onnx/parse.h"
#include "compiler/onnx/sizes.h"
#include "compiler/onnx/weights.h"

/* Gives each input its shape from the options, and a value: a constant, if it is frozen. */
void import_inputs(struct parser *parser, const Onnx__Graph *proto, const Onnx__Port *const *inputs,
		   u32 count, struct value **values);
void describe_input(const Onnx__Port *input, struct vn_declared_input *declared);

#endif
