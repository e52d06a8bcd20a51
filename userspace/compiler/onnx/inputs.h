/* SPDX-License-Identifier: MIT */
#ifndef VN_ONNX_INPUTS_H
#define VN_ONNX_INPUTS_H

#include "compiler/compiler.h"
#include "compiler/onnx/weights.h"

/* Fills in the graph's input ports, with every dimension fixed by the model or by @options. */
void shape_inputs(struct graph *graph, const Onnx__Port *const *inputs,
		  const struct vn_compile_options *options);

#endif
