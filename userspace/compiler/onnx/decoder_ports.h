/* SPDX-License-Identifier: MIT */
/* The inputs and outputs of a decoder, by the names that the usual exports give them. */
#ifndef VN_ONNX_DECODER_PORTS_H
#define VN_ONNX_DECODER_PORTS_H

#include "compiler/onnx/scope.h"

void add_decoder_inputs(struct scope *scope, const Onnx__Graph *proto);
/* A decoder may leave the width of a cache open, for the new tokens that are joined to it to tell. */
void learn_cache_width(const struct graph *graph, struct value *past, const struct value *news);
void add_decoder_outputs(struct scope *scope, const Onnx__Graph *proto);

#endif
