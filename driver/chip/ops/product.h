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

/* How a product uses the worker's scratch. */
struct vn_product_scratch {
	const float *starts[VN_BLOCK_SEGMENTS][VN_TILE_ROWS]; /* of the block's segments */
	/* Copies of those that lie nowhere as they are. The padding spreads them over the cache. */
	float left[VN_TILE_ROWS][VN_BLOCK_DEPTH + 16];
	float zeroes[VN_BLOCK_DEPTH]; /* stands for a segment outside the image */
	/* The block of a right matrix that is not stored as it is used; or the sums of bytes. */
	float panels[VN_BLOCK_WEIGHTS];
};

/* One tile of a product. */
struct vn_product {
	const struct vneuron_instruction *insn;
	u32 function;		      /* of the epilogue */
	struct vn_gemm_finish finish; /* the rest of that, at @row and @column */
	u64 batch;		      /* which product */
	u64 row;
	u32 column; /* at the start of a panel */
	u32 rows;
	u32 columns;
	struct vn_product_shape shape; /* of the whole */
	/* Fills in the scratch's starts. Returns false if the worker was told to stop. */
	bool (*find_rows)(const struct vn_product *product, struct vn_worker *worker,
			  const struct vn_block *block);
	const float *right;	 /* the whole matrix */
	const float *next_right; /* that of the next product, or after the last, the first */
	long panel_stride;	 /* within those, if they are in panels */
	float *dst;		 /* at @row and @column */
	long dst_stride;
};

#define VN_ROUNDINGS (BIT(VNEURON_ROUND_TO_FLOAT16) | BIT(VNEURON_ROUND_TO_BFLOAT16))

/* For the opcodes whose parameters start with an epilogue. */
void vn_product_verify_epilogue(struct vn_verifier *verifier, bool may_multiply);
/* The scale and the bounds, with no bias or residual yet. */
struct vn_gemm_finish vn_finish_of(u32 function, struct vneuron_epilogue epilogue);

/*
 * A kernel clamps as it stores. Any other function needs this pass, over the rows that @map
 * has as its destination. Returns false if the worker was told to stop.
 */
bool vn_finish_rows(struct vn_worker *worker, const struct vn_gemm_finish *finish,
		    struct vn_map *map);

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
		       const struct vn_worker *worker, struct vn_product_shape shape, u64 tile);
int vn_product_run(const struct vn_product *product, struct vn_worker *worker);

#endif
