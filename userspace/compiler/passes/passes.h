/* SPDX-License-Identifier: MIT */
/* The rewrites of an imported graph, in order. */
#ifndef VN_PASSES_H
#define VN_PASSES_H

#include "compiler/graph/graph.h"

/* Finds the values that must round just as the model says. */
void mark_exact_values(struct graph *graph);
/* Keeps what comes of learned weights in float32, where the model has it in 16 bits. */
void keep_wide(struct graph *graph);
/* Recognises the functions that exporters spell out: layer normalisation, GELU and the like. */
void fuse_patterns(struct graph *graph);
/* Makes one value of each attention that is spelt out. */
void fuse_attention(struct graph *graph);
/* Multiplies the bytes where both factors are dequantised, and moves what follows into such products. */
void fuse_quantized(struct graph *graph);
/* Moves what follows any other product into it: scale, bias, residual and activation. */
void fuse_epilogues(struct graph *graph);
/* Folds shuffles of channels into filters, and merges groups that are too narrow. */
void fit_convolutions(struct graph *graph);
/* Keeps tables of embeddings narrow, and stored once if an output layer has the same. */
void look_up_rows(struct graph *graph);
/* Joins the elementwise values that are left, where the chip has a function for that. */
void fuse_elementwise(struct graph *graph);

#endif
