/* SPDX-License-Identifier: MIT */
#ifndef VN_ONNX_IMPORT_H
#define VN_ONNX_IMPORT_H

#include "compiler/compiler.h"
#include "compiler/graph.h"

/* Builds the graph's ports and values. Constants are folded as they are met. */
void import_onnx(struct graph *graph, const struct vn_blob *file,
		 const struct vn_compile_options *options);

#endif
