/* SPDX-License-Identifier: MIT */
/* Matrices in VNEURON_LAYOUT_BLOCKS. */
#ifndef VN_BLOCKS_H
#define VN_BLOCKS_H

#include "compiler/graph/narrow.h"
#include "compiler/lowering/packing.h"

/* 0 if its scales change along a column more often than the chip's can. */
u32 block_depth_for(const struct narrow *quantized);
struct packed pack_blocks(struct graph *graph, const struct narrow *quantized);
/* Rounds a matrix of floating point to codes of @bits, with a bfloat16 scale for each unit. */
struct packed quantize_blocks(struct graph *graph, const struct tensor *reals, u32 bits);

#endif
