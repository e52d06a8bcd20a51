/* SPDX-License-Identifier: MIT */
/* The rewrites of an imported graph, in order. */
#ifndef VN_PASSES_H
#define VN_PASSES_H

#include "compiler/graph/graph.h"

/* Finds the values that must round just as the model says. */
void mark_exact_values(struct graph *graph);
/* Recognises the functions that exporters spell out: layer normalisation, GELU and the like. */
void fuse_patterns(struct graph *graph);
/* Moves what follows a product into it: scale, bias, residual and activation. */
void fuse_epilogues(struct graph *graph);

#endif
