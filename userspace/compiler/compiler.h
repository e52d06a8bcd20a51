/* SPDX-License-Identifier: MIT */
/* ONNX in, .vneff out. Equal input gives equal bytes, on any host. */
#ifndef VN_COMPILER_H
#define VN_COMPILER_H

#include "model/vneff.h"

/* A value for one of the model's named dimensions. */
struct vn_dim_option {
	const char *name;
	u32 value;
};

/* The whole shape of one input. */
struct vn_shape_option {
	const char *input; /* NULL for a model's only one */
	u32 rank;
	u32 dim[VNEFF_MAX_RANK];
};

struct vn_compile_options {
	const char *name; /* what tools will call the model */
	const struct vn_dim_option *dims;
	size_t dim_count;
	const struct vn_shape_option *shapes;
	size_t shape_count;
	/* The shapes are those of data for every input, so a missing one is missing data. */
	bool shapes_are_of_data;
	bool no_winograd;
};

/* Fails with -EBADMSG for a broken model, -ENOTSUP for one beyond us, -EINVAL for the options. */
int vn_compile(const struct vn_blob *onnx, const struct vn_compile_options *options,
	       struct vn_blob *vneff);

/* The supported operators in alphabetical order: start from "", and stop at NULL. */
const char *vn_next_operator(const char *previous);

#endif
