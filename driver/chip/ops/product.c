// SPDX-License-Identifier: MIT
#include "chip/ops/chunk.h"
#include "chip/ops/product.h"

#define PANEL VNEURON_PANEL_WIDTH

/* Tiles of some tens of microseconds keep the threads level at the end of a step. */
#define TILE_MACS (1ULL << 20)
/* A tile cannot be shared or set aside, so a very deep one is made lower. */
#define MAX_TILE_MACS (1ULL << 28)
/* Every thread can afford to read this many for itself. */
#define FEW_WEIGHTS (1U << 18)

static_assert(sizeof(struct vn_product_scratch) <= VN_SCRATCH_SIZE, "the scratch is too small");
static_assert(VN_BLOCK_DEPTH * VN_NARROWEST_TILE <= VN_BLOCK_WEIGHTS, "a block is too narrow");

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

static long depth_of(const struct vn_product_shape *shape)
{
	return (long)shape->segments * shape->length;
}

/*
 * Whether threads should share out the rows, rather than the weights. The steps
 * before and after do so, and then the activations need not change caches.
 */
static bool rows_lead(const struct vn_product_shape *shape)
{
	return shape->in_panels && shape->batches * shape->columns * depth_of(shape) <= FEW_WEIGHTS;
}

void vn_product_plan(struct vn_step *step, struct vn_product_shape shape, u32 narrowest)
{
	u64 depth = depth_of(&shape), rows = MAX_TILE_MACS / (depth * narrowest), columns;

	rows = clamp_t(u64, rows - rows % VN_STRIP_ROWS, VN_STRIP_ROWS,
		       rows_lead(&shape) ? VN_TILE_ROWS / 2 : VN_TILE_ROWS);
	step->tile_rows = even_share(shape.rows, rows, VN_STRIP_ROWS);

	columns = round_down(TILE_MACS / (step->tile_rows * depth), VN_NARROWEST_TILE);
	columns = clamp_t(u64, columns, narrowest, VN_CHUNK);
	step->tile_columns = even_share(shape.columns, columns, VN_NARROWEST_TILE);

	step->tiles = shape.batches * DIV_ROUND_UP(shape.rows, step->tile_rows) *
		      DIV_ROUND_UP(shape.columns, step->tile_columns);
	step->flops = 2 * shape.batches * shape.rows * shape.columns * depth;
}

void vn_product_locate(struct vn_product *product, const struct vn_step *step,
		       struct vn_product_shape shape, u64 tile)
{
	u64 across = DIV_ROUND_UP(shape.columns, step->tile_columns);
	u64 down = DIV_ROUND_UP(shape.rows, step->tile_rows), band = tile / across;

	*product = (struct vn_product){
		.insn = step->insn,
		.batch = rows_lead(&shape) ? band % shape.batches : band / down,
		.row = (rows_lead(&shape) ? band / shape.batches : band % down) * step->tile_rows,
		.column = tile % across * step->tile_columns,
		.shape = shape,
	};
	product->rows = min_t(u64, step->tile_rows, shape.rows - product->row);
	product->columns = min(step->tile_columns, shape.columns - product->column);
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

/* Where the stored panel for @column reaches depth @k. */
static long panel_offset(const struct vn_product *product, long column, long k)
{
	return column * depth_of(&product->shape) + k * PANEL;
}

/*
 * The weights that follow @gemm's, at @column and @k: in this tile, or else in the
 * next, which the same thread is likely to run. It stays inside the operand.
 */
static const float *upcoming_weights(const struct vn_product *product, const struct vn_gemm *gemm,
				     long column, long k)
{
	const struct vn_product_shape *shape = &product->shape;
	long depth = (long)gemm->segments * gemm->length, width = round_up(gemm->columns, PANEL);
	long last = panel_offset(product, round_up(shape->columns, PANEL) - width,
				 depth_of(shape) - depth);
	long tile_end = (long)product->column + product->columns;

	if (column + width < tile_end)
		return product->right + min(panel_offset(product, column + width, k), last);
	if (k + depth < depth_of(shape))
		return product->right +
		       min(panel_offset(product, product->column, k + depth), last);
	if (tile_end < shape->columns)
		return product->right + min(panel_offset(product, tile_end, 0), last);
	if (product->row + product->rows < shape->rows && !rows_lead(shape))
		return product->right;
	return product->next_right;
}

/* In stretches, where each element may lie in a page of its own. */
static bool pack_panel(struct vn_worker *worker, const struct vn_pack *whole)
{
	u32 stretch = whole->down == 1 || whole->across == 1 ? whole->depth : VN_CHUNK / PANEL;
	struct vn_pack pack = *whole;

	for (long k = 0; k < whole->depth; k += stretch) {
		pack.panel = whole->panel + k * PANEL;
		pack.src = whole->src + k * pack.down;
		pack.depth = min_t(u32, whole->depth - k, stretch);
		if (!vn_spend(worker, min(pack.depth * vn_access_ns(pack.across, PANEL),
					  PANEL * vn_access_ns(pack.down, pack.depth))))
			return false;
		worker->kernels->pack(&pack);
	}
	return true;
}

/* Points @gemm at the right matrix from @column and @k on, making panels if it is strided. */
static bool find_panels(const struct vn_product *product, struct vn_worker *worker,
			struct vn_gemm *gemm, long column, long k)
{
	struct vn_product_scratch *scratch = worker->scratch;
	struct vn_pack pack = { .depth = gemm->segments * gemm->length };

	if (!product->right_strides) {
		gemm->b = product->right + panel_offset(product, column, k);
		gemm->panel_stride = depth_of(&product->shape) * PANEL;
		gemm->prefetch = upcoming_weights(product, gemm, column, k);
		/* With few rows, reading the weights is most of the work. */
		return vn_spend(worker,
				vn_access_ns(1, pack.depth * round_up(gemm->columns, PANEL)));
	}

	gemm->b = scratch->panels;
	gemm->panel_stride = (long)pack.depth * PANEL;
	gemm->prefetch = gemm->b;
	pack.down = product->right_strides[0];
	pack.across = product->right_strides[1];
	for (long at = 0; at < gemm->columns; at += PANEL) {
		pack.panel = scratch->panels + at * pack.depth;
		pack.src = product->right + k * pack.down + (column + at) * pack.across;
		pack.columns = min_t(long, gemm->columns - at, PANEL);
		if (!pack_panel(worker, &pack))
			return false;
	}
	return true;
}

static long row_cost(const struct vn_gemm *gemm, const struct vn_kernels *kernels)
{
	long macs = (gemm->segments * gemm->length + 2L * PANEL) * round_up(gemm->columns, PANEL);

	return (gemm->segments + 2L) * VN_MISS_NS + macs / kernels->macs_per_ns;
}

/*
 * Multiplies the tile's rows by one block of weights, which stays in the L2 cache
 * meanwhile. Each strip prefetches its share of the block after it.
 */
static bool multiply_strips(const struct vn_product *product, struct vn_worker *worker,
			    struct vn_gemm gemm, u32 column, bool finishes)
{
	const struct vn_product_scratch *scratch = worker->scratch;
	struct vn_gemm_finish finish = vn_epilogue_finish(product->insn->function,
							  product->epilogue);
	u32 depth = gemm.segments * gemm.length, turns = depth / VN_PREFETCH_PERIOD;
	long row_ns = row_cost(&gemm, worker->kernels);
	/* Without SIMD, a full strip is several sections' work. */
	u32 tallest = clamp_t(u32, VN_SECTION_NS / row_ns, 1, VN_STRIP_ROWS);
	u32 strips = DIV_ROUND_UP(product->rows, tallest);
	u32 step = DIV_ROUND_UP(VN_PREFETCH_PERIOD * PANEL * (u32)sizeof(u32), strips);
	u32 hop = (depth * PANEL * (u32)sizeof(u32) - step * turns) / max(strips - 1, 1U);
	/* As even as can be: a strip of under four rows cannot hide the latency of an FMA. */
	u32 least = product->rows / strips, taller = product->rows % strips;
	long row = 0;

	gemm.prefetch_step = step;
	gemm.finish = finishes ? &finish : NULL;
	finish.bias = product->bias ? product->bias + column : NULL;
	finish.residual_stride = product->residual_stride;
	for (u32 strip = 0; strip < strips; strip++, row += gemm.rows) {
		gemm.rows = least + (strip < taller);
		gemm.a = &scratch->starts[0][row];
		gemm.c = product->dst + row * product->dst_stride + column;
		if (product->residual)
			finish.residual = product->residual + row * finish.residual_stride + column;
		if (!vn_spend(worker, gemm.rows * row_ns))
			return false;
		worker->kernels->gemm(&gemm);
		gemm.prefetch += hop;
	}
	return true;
}

static bool multiply_block(const struct vn_product *product, struct vn_worker *worker,
			   const struct vn_block *block)
{
	long k = (long)block->first_segment * product->shape.length + block->offset;
	u32 depth = block->segments * block->length;
	u32 width = round_down(VN_BLOCK_WEIGHTS / depth, VN_NARROWEST_TILE);
	struct vn_gemm gemm = {
		.a_pitch = VN_TILE_ROWS,
		.segments = block->segments,
		.length = block->length,
		.c_stride = product->dst_stride,
		.accumulate = k > 0,
	};

	if (!product->find_rows(product, worker, block))
		return false;
	for (u32 column = 0; column < product->columns; column += width) {
		gemm.columns = min(width, product->columns - column);
		if (!find_panels(product, worker, &gemm, (long)product->column + column, k) ||
		    !multiply_strips(product, worker, gemm, column,
				     k + depth == depth_of(&product->shape)))
			return false;
	}
	return true;
}

bool vn_finish_rows(struct vn_worker *worker, u32 function, float *dst, long stride, u32 rows,
		    u32 columns)
{
	struct vn_map map = { .function = function, .count = columns };

	for (long row = 0; !vn_finish_applies(function) && row < rows; row++) {
		map.dst = dst + row * stride;
		map.src[0] = map.dst;
		if (!vn_chunk_map(worker, true, &map))
			return false;
	}
	return true;
}

/* The blocks depend on the shape alone, since their sums are rounded one by one. */
int vn_product_run(const struct vn_product *product, struct vn_worker *worker)
{
	const struct vn_product_shape *shape = &product->shape;
	u32 length = even_share(shape->length, VN_BLOCK_DEPTH, 16);
	u32 most = clamp_t(u32, VN_BLOCK_DEPTH / shape->length, 1, VN_BLOCK_SEGMENTS);
	u32 segments = even_share(shape->segments, most, 1);

	for (u32 segment = 0; segment < shape->segments; segment += segments) {
		for (u32 offset = 0; offset < shape->length; offset += length) {
			struct vn_block block = {
				.first_segment = segment,
				.segments = min(segments, shape->segments - segment),
				.offset = offset,
				.length = min(length, shape->length - offset),
			};

			if (!multiply_block(product, worker, &block))
				return -EINTR;
		}
	}
	if (!vn_finish_rows(worker, product->insn->function, product->dst, product->dst_stride,
			    product->rows, product->columns))
		return -EINTR;
	return 0;
}
