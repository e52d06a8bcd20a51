/* SPDX-License-Identifier: MIT */
/* What happens to an imported graph, in order. */
#ifndef VN_PASSES_H
#define VN_PASSES_H

#include "compiler/graph.h"

/* Finds the values that must round just as the model says. */
void mark_exact_values(struct graph *graph);
/* Recognises the functions that exporters spell out: layer normalisation, GELU and the like. */
void fuse_patterns(struct graph *graph);
/* Moves what follows a product into it: scale, bias, residual and activation. */
void fuse_epilogues(struct graph *graph);
/* Chooses layouts and emits instructions. */
void lower_graph(struct graph *graph);
/* Gives each storage that the instructions use its place in a slot. */
void plan_memory(struct graph *graph);
void write_vneff(struct graph *graph, const char *name, struct vn_blob *file);

#endif
