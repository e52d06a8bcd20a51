/* SPDX-License-Identifier: MIT */
/* An ONNX file, and what is read from it once for all buckets. */
#ifndef VN_ONNX_FILE_H
#define VN_ONNX_FILE_H

#include "common/file.h"
#include "compiler/onnx/proto.h"

/* The caller sets the first. */
struct onnx_file {
	const struct vn_blob *bytes;
	const Onnx__Model *model;
	void *weights; /* these two are trees of tsearch() */
	void *data_files;
};

/* Where to keep what these are. It is zeroed at the first call, and NULL if the graph fails. */
struct contents **onnx_contents_of(struct graph *graph, const Onnx__Tensor *weight);
struct vn_blob *onnx_data_file(struct graph *graph, const char *location);
void onnx_file_close(struct onnx_file *onnx);

#endif
