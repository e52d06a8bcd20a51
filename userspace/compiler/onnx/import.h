/* SPDX-License-Identifier: MIT */
#ifndef VN_ONNX_IMPORT_H
#define VN_ONNX_IMPORT_H

#include "compiler/graph/graph.h"

void import_onnx(struct graph *graph);
void describe_onnx(struct graph *graph, struct vn_interface *interface);

#endif
