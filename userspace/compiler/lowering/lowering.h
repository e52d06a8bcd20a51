/* SPDX-License-Identifier: MIT */
/* From a finished graph to its code, in order. */
#ifndef VN_LOWERING_H
#define VN_LOWERING_H

#include "compiler/graph/graph.h"

/* A cache line, which is also one row of a panel. */
#define STORAGE_ALIGN 64

/* Chooses layouts and emits instructions. */
void lower_graph(struct graph *graph);
/* Drops the copies whose source can lie in their target. */
void coalesce_copies(struct graph *graph);
/* Takes chains of cheap instructions through large tensors a strip at a time. */
void cut_into_strips(struct graph *graph);
/* Gives each activation its place in the scratch. */
void plan_memory(struct graph *graph);
/* After that, cuts the code of a pipeline into stages. */
void cut_into_stages(struct graph *graph);

#endif
