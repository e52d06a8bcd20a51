/* SPDX-License-Identifier: MIT */
/* What is known of the inputs' sizes, and asking the user for the rest. */
#ifndef VN_ONNX_SIZES_H
#define VN_ONNX_SIZES_H

#include "compiler/onnx/proto.h"

#define UNFIXED (-1)

/* A named dimension of the inputs. */
struct binding {
	const char *name;
	s64 size;
	const char *source; /* the input whose shape fixed it, if one did */
	bool advised;
};

struct shaper {
	struct graph *graph;
	const Onnx__Graph *proto;
	const Onnx__Port *const *inputs;
	const bool *meant_empty; /* for each input */
	u32 input_count;
	const struct vn_compile_options *options;
	struct binding *bindings;
	size_t binding_count;
};

/* Some exporters write 0 or -1 for an open size. */
bool is_fixed(const Onnx__Dim *dim);
/* Whether the user has a say in it. */
bool has_open_shape(const Onnx__Port *input);
/* Exporters give such a name to every open dimension, equal or not. */
bool is_stand_in(const char *name);
struct binding *find_binding(const struct shaper *shaper, const char *name);
const struct vn_frozen_input *frozen_input(const struct graph *graph, const char *name);
const Onnx__Port *first_unsized(const struct shaper *shaper);

void append_declared_shape(const Onnx__Shape *shape);
/* Appends the options that give every input all of its sizes. */
void advise_sizes(struct shaper *shaper);

/* One of these two must have passed before input_shape(). */
void require_sizes(struct shaper *shaper);
void require_data(const struct shaper *shaper);
struct shape input_shape(const struct shaper *shaper, u32 index);

#endif
