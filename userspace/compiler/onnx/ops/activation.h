/* SPDX-License-Identifier: MIT */
/* Activations by name, as recurrent layers choose them. */
#ifndef VN_ONNX_ACTIVATION_H
#define VN_ONNX_ACTIVATION_H

#include "compiler/onnx/node.h"

struct activation {
	const char *name;
	struct value *(*apply)(struct graph *g, struct value *x, const float *parameter);
	/* The attributes that it takes, if any, and their defaults. */
	const char *attribute[2];
	float parameter[2];
};

const struct activation *find_activation(const char *name);

#endif
