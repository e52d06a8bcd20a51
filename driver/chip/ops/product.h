/* SPDX-License-Identifier: MIT */
/*
 * What MATMUL and CONV share: a batch of products [rows, depth] x [depth, columns],
 * cut into tiles, and each tile into blocks that fit the caches.
 */
#ifndef VN_PRODUCT_H
#define VN_PRODUCT_H

#include "chip/ops/op.h"

/* The deepest block, and the distance between the rows of a gathered one. */
#define VN_BLOCK_DEPTH 384U
#define VN_GATHER_STRIDE (VN_BLOCK_DEPTH + 16L)

struct vn_product_shape {
	u64 batches;
	u64 rows;
	u32 columns;
	u32 depth;
};

/**
 * struct vn_product - one tile of a product
 * @insn: gives the function
 * @epilogue: gives the scale and the function's constants
 * @batch: which product
 * @row: the tile's first row
 * @column: its first column, at the start of a panel
 * @rows: its height
 * @columns: its width
 * @depth: of the product
 * @left: the left matrix at @row, where it has a stride of 1 along the depth
 * @left_stride: between its rows
 * @gather: otherwise, writes @depth elements of each of the tile's rows, from
 *	element @first on, to @block. Returns false if the worker was told to stop.
 * @right: the whole right matrix
 * @right_strides: its two strides, or NULL if it is in panels
 * @dst: the result at @row and @column
 * @dst_stride: between its rows
 * @bias: at @column; optional
 * @residual: at @row and @column; optional
 * @residual_stride: between its rows
 */
struct vn_product {
	const struct vneuron_instruction *insn;
	const struct vneuron_epilogue *epilogue;
	u64 batch;
	u64 row;
	u32 column;
	u32 rows;
	u32 columns;
	u32 depth;
	const float *left;
	long left_stride;
	bool (*gather)(const struct vn_product *product, struct vn_worker *worker, float *block,
		       u32 first, u32 depth);
	const float *right;
	const s32 *right_strides;
	float *dst;
	long dst_stride;
	const float *bias;
	const float *residual;
	long residual_stride;
};

void vn_product_verify_epilogue(struct vn_verifier *verifier,
				const struct vneuron_epilogue *epilogue);
/* The scale and the bounds, with no bias or residual yet. */
struct vn_gemm_finish vn_epilogue_finish(u32 function, const struct vneuron_epilogue *epilogue);

/* A kernel clamps as it stores. Any other function needs a pass of its own. */
static inline bool vn_finish_applies(u32 function)
{
	return function == VNEURON_FN_IDENTITY || function == VNEURON_FN_CLIP;
}

/* @gathers says that the left matrix will be gathered, which is repeated for each tile across. */
void vn_product_plan(struct vn_step *step, struct vn_product_shape shape, bool gathers);
/* Starts @product with the place and size of @tile. The opcode adds its operands. */
void vn_product_locate(struct vn_product *product, const struct vn_step *step,
		       struct vn_product_shape shape, u64 tile);
int vn_product_run(const struct vn_product *product, struct vn_worker *worker);

#endif
