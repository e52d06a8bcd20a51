/* SPDX-License-Identifier: MIT */
/* From a finished graph to a file, in order. */
#ifndef VN_LOWERING_H
#define VN_LOWERING_H

#include "compiler/graph/graph.h"

/* Chooses layouts and emits instructions. */
void lower_graph(struct graph *graph);
/* Gives each storage that the instructions use its place in a slot. */
void plan_memory(struct graph *graph);
void write_vneff(struct graph *graph, const char *name, struct vn_blob *file);

#endif
