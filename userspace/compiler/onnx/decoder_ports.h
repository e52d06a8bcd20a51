/* SPDX-License-Identifier: MIT */
/* The inputs and outputs of a decoder, by the names that the usual exports give them. */
#ifndef VN_ONNX_DECODER_PORTS_H
#define VN_ONNX_DECODER_PORTS_H

#include "compiler/onnx/scope.h"

void add_decoder_inputs(struct scope *scope, const Onnx__Graph *proto);
void add_decoder_outputs(struct scope *scope, const Onnx__Graph *proto);

#endif
