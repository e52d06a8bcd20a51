/* SPDX-License-Identifier: MIT */
/*
 * What MATMUL, CONV and ATTENTION share: a batch of products [rows, depth] x [depth, columns],
 * cut into tiles, and each tile into blocks that fit the caches.
 */
#ifndef VN_PRODUCT_H
#define VN_PRODUCT_H

#include "chip/ops/op.h"

#define VN_NARROWEST_TILE 64U
/* The largest tile, and the largest block of it. */
#define VN_TILE_ROWS 216U
#define VN_BLOCK_DEPTH 768U
#define VN_BLOCK_SEGMENTS 32U
#define VN_BLOCK_WEIGHTS 49152U

/* Each row of the left matrix is @segments runs of @length adjacent elements. */
struct vn_product_shape {
	u64 batches;
	u64 rows;
	u32 columns;
	u32 segments;
	u32 length;
	const struct vneuron_operand *right; /* its last two axes of four, unless it is in panels */
};

/* A stretch of the depth: whole segments, or else a part of one that starts at @offset. */
struct vn_block {
	u32 first_segment;
	u32 segments;
	u32 offset;
	u32 length;
};

/**
 * struct vn_product_scratch - how a product uses the worker's scratch
 * @starts: of the block's segments, for each row of the tile
 * @left: copies of those that lie nowhere as they are. The padding spreads them over the cache.
 * @zeroes: stands for a segment outside the image
 * @panels: the block of a right matrix that is not stored in panels
 */
struct vn_product_scratch {
	const float *starts[VN_BLOCK_SEGMENTS][VN_TILE_ROWS];
	float left[VN_TILE_ROWS][VN_BLOCK_DEPTH + 16];
	float zeroes[VN_BLOCK_DEPTH];
	float panels[VN_BLOCK_WEIGHTS];
};

/**
 * struct vn_product - one tile of a product
 * @insn: that it is part of
 * @function: of the epilogue
 * @finish: the rest of that, at @row and @column
 * @batch: which product
 * @row: the tile's first row
 * @column: its first column, at the start of a panel
 * @rows: its height
 * @columns: its width
 * @shape: of the whole
 * @find_rows: fills in the scratch's starts. Returns false if the worker was told to stop.
 * @right: the whole right matrix
 * @next_right: that of the next product, or after the last, the first
 * @panel_stride: within those, if they are in panels
 * @dst: the result at @row and @column
 * @dst_stride: between its rows
 */
struct vn_product {
	const struct vneuron_instruction *insn;
	u32 function;
	struct vn_gemm_finish finish;
	u64 batch;
	u64 row;
	u32 column;
	u32 rows;
	u32 columns;
	struct vn_product_shape shape;
	bool (*find_rows)(const struct vn_product *product, struct vn_worker *worker,
			  const struct vn_block *block);
	const float *right;
	const float *next_right;
	long panel_stride;
	float *dst;
	long dst_stride;
};

/* These two are for the opcodes whose parameters start with an epilogue. */
void vn_product_verify_epilogue(struct vn_verifier *verifier, bool may_multiply);
/* The scale and the bounds, with no bias or residual yet. */
struct vn_gemm_finish vn_epilogue_finish(const struct vneuron_instruction *insn);

/*
 * A kernel clamps as it stores. Any other function needs this pass, over @rows of @columns.
 * Returns false if the worker was told to stop.
 */
bool vn_finish_rows(struct vn_worker *worker, u32 function, const struct vn_gemm_finish *finish,
		    float *dst, long stride, u32 rows, u32 columns);

/* The length of each part, a multiple of @multiple, when @total is cut evenly into @most or less. */
static inline u32 vn_even_share(u64 total, u32 most, u32 multiple)
{
	u64 parts = DIV_ROUND_UP(total, most);

	return DIV_ROUND_UP(DIV_ROUND_UP(total, parts), multiple) * multiple;
}

/* Returns false if the worker was told to stop. */
bool vn_pack_panel(struct vn_worker *worker, const struct vn_pack *whole);
/* Each tile across finds its rows anew. If that is costly, ask for a wide @narrowest. */
void vn_product_plan(struct vn_step *step, struct vn_product_shape shape, u32 narrowest);
/* Starts @product with the place and size of @tile. The opcode adds its operands. */
void vn_product_locate(struct vn_product *product, const struct vn_step *step,
		       struct vn_product_shape shape, u64 tile);
int vn_product_run(const struct vn_product *product, struct vn_worker *worker);

#endif
