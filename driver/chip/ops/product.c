// SPDX-License-Identifier: MIT
#include "chip/ops/chunk.h"
#include "chip/ops/product.h"

#define PANEL VNEURON_PANEL_WIDTH

/* A block of the left matrix stays in the L2 cache while the panels pass by. */
#define MAX_TILE_ROWS 144U
/* Every instruction set's register tile has a height that divides this. */
#define ROW_MULTIPLE 6U
/* Tiles of some tens of microseconds keep the threads level at the end of a step. */
#define TILE_MACS (2ULL << 20)
/* A tile cannot be shared or set aside, so a very deep one is made lower. */
#define MAX_TILE_MACS (1ULL << 28)
/* The narrowest tile that repays gathering its left matrix. */
#define GATHER_COLUMNS 128U

#define BLOCK_FLOATS (MAX_TILE_ROWS * VN_GATHER_STRIDE)
static_assert((BLOCK_FLOATS + VN_BLOCK_DEPTH * PANEL) * sizeof(u32) <= VN_SCRATCH_SIZE,
	      "a gathered block and a packed panel share the scratch");

void vn_product_verify_epilogue(struct vn_verifier *verifier,
				const struct vneuron_epilogue *epilogue)
{
	vn_verify_function(verifier, true, epilogue->scalars);
	vn_require(verifier, vneuron_function_arity(verifier->insn->function) == 1,
		   VNEURON_REJECT_FUNCTION);
}

/* The length of each part, a multiple of @multiple, when @total is cut evenly into @most or less. */
static u32 even_share(u64 total, u32 most, u32 multiple)
{
	u64 parts = DIV_ROUND_UP(total, most);

	return DIV_ROUND_UP(DIV_ROUND_UP(total, parts), multiple) * multiple;
}

void vn_product_plan(struct vn_step *step, struct vn_product_shape shape, bool gathers)
{
	u32 narrowest = gathers ? GATHER_COLUMNS : PANEL;
	u64 rows = MAX_TILE_MACS / ((u64)shape.depth * narrowest), columns;

	rows = clamp_t(u64, rows - rows % ROW_MULTIPLE, ROW_MULTIPLE, MAX_TILE_ROWS);
	step->tile_rows = even_share(shape.rows, rows, ROW_MULTIPLE);

	columns = TILE_MACS / ((u64)step->tile_rows * shape.depth);
	columns = clamp_t(u64, round_down(columns, PANEL), narrowest, VN_CHUNK);
	step->tile_columns = even_share(shape.columns, columns, PANEL);

	step->tiles = shape.batches * DIV_ROUND_UP(shape.rows, step->tile_rows) *
		      DIV_ROUND_UP(shape.columns, step->tile_columns);
	step->flops = 2 * shape.batches * shape.rows * shape.columns * shape.depth;
}

void vn_product_locate(struct vn_product *product, const struct vn_step *step,
		       struct vn_product_shape shape, u64 tile)
{
	u64 across = DIV_ROUND_UP(shape.columns, step->tile_columns);
	u64 down = DIV_ROUND_UP(shape.rows, step->tile_rows);

	*product = (struct vn_product){
		.insn = step->insn,
		.batch = tile / across / down,
		.row = tile / across % down * step->tile_rows,
		.column = tile % across * step->tile_columns,
		.depth = shape.depth,
	};
	product->rows = min_t(u64, step->tile_rows, shape.rows - product->row);
	product->columns = min(step->tile_columns, shape.columns - product->column);
}

/* Where the stored panel for the tile's @column reaches depth @k. */
static const float *stored_panel(const struct vn_product *product, u32 column, u32 k)
{
	return product->right + (long)(product->column + column) * product->depth + (long)k * PANEL;
}

/* Points @gemm at its panel of the right matrix, making one if the matrix is strided. */
static bool find_panel(const struct vn_product *product, struct vn_worker *worker,
		       struct vn_gemm *gemm, u32 column, u32 k)
{
	float *panel = (float *)worker->scratch + BLOCK_FLOATS;
	const s32 *stride = product->right_strides;
	const float *corner;

	if (!stride) {
		gemm->panel = stored_panel(product, column, k);
		if (column + PANEL < product->columns)
			gemm->next_panel = stored_panel(product, column + PANEL, k);
		else
			gemm->next_panel = stored_panel(
				product, 0, min(k + gemm->depth, product->depth - gemm->depth));
		return true;
	}

	if (gemm->columns < PANEL)
		memset(panel, 0, sizeof(u32) * gemm->depth * PANEL);
	corner = product->right + (long)k * stride[0] +
		 (long)(product->column + column) * stride[1];
	for (long i = 0; i < gemm->depth; i++) {
		if (!vn_spend(worker, vn_access_ns(stride[1], gemm->columns)))
			return false;
		vn_move(panel + i * PANEL, 1, corner + i * stride[0], stride[1], sizeof(u32),
			gemm->columns);
	}
	gemm->panel = panel;
	gemm->next_panel = panel;
	return true;
}

struct vn_gemm_finish vn_epilogue_finish(u32 function, const struct vneuron_epilogue *epilogue)
{
	bool clips = function == VNEURON_FN_CLIP;

	return (struct vn_gemm_finish){
		.scale.bits = epilogue->scale,
		.low.bits = clips ? epilogue->scalars.alpha : VN_FLOAT_MINUS_INFINITY,
		.high.bits = clips ? epilogue->scalars.beta : VN_FLOAT_INFINITY,
	};
}

static struct vn_gemm_finish finish_at(const struct vn_product *product, long row, u32 column)
{
	struct vn_gemm_finish finish = vn_epilogue_finish(product->insn->function,
							  product->epilogue);

	finish.residual_stride = product->residual_stride;
	if (product->bias)
		finish.bias = product->bias + column;
	if (product->residual)
		finish.residual = product->residual + row * product->residual_stride + column;
	return finish;
}

/* Multiplies the tile's rows of @left, which starts at depth @k, by one panel. */
static bool multiply_panel(const struct vn_product *product, struct vn_worker *worker,
			   struct vn_gemm gemm, const float *left, u32 column, u32 k)
{
	const struct vn_kernels *kernels = worker->kernels;
	long row_ns = 2L * VN_MISS_NS + gemm.depth * PANEL / kernels->macs_per_ns;
	struct vn_gemm_finish finish;

	gemm.columns = min_t(u32, PANEL, product->columns - column);
	gemm.accumulate = k > 0;
	gemm.finish = k + gemm.depth == product->depth ? &finish : NULL;
	if (!find_panel(product, worker, &gemm, column, k))
		return false;

	for (long row = 0; row < product->rows; row += gemm.rows) {
		gemm.rows = min_t(long, kernels->gemm_rows, product->rows - row);
		gemm.a = left + row * gemm.a_stride;
		gemm.c = product->dst + row * gemm.c_stride + column;
		finish = finish_at(product, row, column);
		if (!vn_spend(worker, gemm.rows * row_ns))
			return false;
		kernels->gemm(&gemm);
	}
	return true;
}

static bool apply_function(const struct vn_product *product, struct vn_worker *worker)
{
	struct vn_map map = { .function = product->insn->function, .count = product->columns };

	for (long row = 0; row < product->rows; row++) {
		map.dst = product->dst + row * product->dst_stride;
		map.src[0] = map.dst;
		if (!vn_chunk_map(worker, true, &map))
			return false;
	}
	return true;
}

int vn_product_run(const struct vn_product *product, struct vn_worker *worker)
{
	u32 block_depth = even_share(product->depth, VN_BLOCK_DEPTH, 16);

	for (u32 k = 0; k < product->depth; k += block_depth) {
		const float *left = product->left ? product->left + k : worker->scratch;
		struct vn_gemm gemm = {
			.depth = min(block_depth, product->depth - k),
			.a_stride = product->left ? product->left_stride : VN_GATHER_STRIDE,
			.c_stride = product->dst_stride,
		};

		if (!product->left &&
		    !product->gather(product, worker, worker->scratch, k, gemm.depth))
			return -EINTR;
		for (u32 column = 0; column < product->columns; column += PANEL)
			if (!multiply_panel(product, worker, gemm, left, column, k))
				return -EINTR;
	}
	if (!vn_finish_applies(product->insn->function) && !apply_function(product, worker))
		return -EINTR;
	return 0;
}
