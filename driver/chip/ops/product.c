// SPDX-License-Identifier: MIT
#include "chip/ops/chunk.h"
#include "chip/ops/product.h"

#define PANEL VN_PANEL

/* Tiles of some tens of microseconds keep the threads level at the end of a step. */
#define TILE_MACS (1ULL << 20)
/* A tile cannot be shared or set aside, so a very deep one is made lower. */
#define MAX_TILE_MACS (1ULL << 28)
/* Every thread can afford to read this many for itself. */
#define FEW_WEIGHTS (1U << 18)
/* With a strip or less, the time goes on reading the weights. */
#define STREAM_DEPTH 8192U
/* A tile rounds its rows to bytes for itself, which only a wide one repays. */
#define BYTES_ROWS 24

static_assert(sizeof(struct vn_product_scratch) <= VN_SCRATCH_SIZE, "the scratch is too small");
static_assert(VN_BLOCK_DEPTH * VN_NARROWEST_TILE <= VN_BLOCK_WEIGHTS, "a block is too narrow");

void vn_product_verify_epilogue(struct vn_verifier *verifier, bool may_multiply)
{
	const struct vneuron_instruction *insn = verifier->insn;

	vn_verify_function(verifier, true, insn->param.matmul.scalars);
	vn_require(verifier,
		   vneuron_function_arity(insn->function) == 1 ||
			   (may_multiply && insn->function == VNEURON_FN_MUL &&
			    insn->src[RESIDUAL].dtype),
		   VNEURON_REJECT_FUNCTION);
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
	return shape->right->layout &&
	       shape->batches * shape->columns * depth_of(shape) <= FEW_WEIGHTS;
}

static bool streams(const struct vn_product_shape *shape)
{
	return shape->right->layout && shape->rows <= VN_STRIP_ROWS && shape->segments == 1;
}

void vn_product_plan(struct vn_step *step, struct vn_product_shape shape, u32 narrowest)
{
	u64 depth = depth_of(&shape), rows = MAX_TILE_MACS / (depth * narrowest), columns;

	rows = clamp_t(u64, rows - rows % VN_STRIP_ROWS, VN_STRIP_ROWS,
		       step->insn->flags ? BYTES_ROWS :
		       rows_lead(&shape) ? VN_TILE_ROWS / 2 :
					   VN_TILE_ROWS);
	step->tile_rows = vn_even_share(shape.rows, rows, VN_STRIP_ROWS);

	columns = (step->insn->flags ? 64 * TILE_MACS : TILE_MACS) / (step->tile_rows * depth);
	if (streams(&shape))
		columns = min_t(u64, 4 * columns, shape.columns / 8);
	columns = clamp_t(u64, round_down(columns, VN_NARROWEST_TILE), narrowest, VN_CHUNK);
	step->tile_columns = vn_even_share(shape.columns, columns, VN_NARROWEST_TILE);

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
		.function = step->insn->function,
		.finish = vn_epilogue_finish(step->insn),
		.batch = rows_lead(&shape) ? band % shape.batches : band / down,
		.row = (rows_lead(&shape) ? band / shape.batches : band % down) * step->tile_rows,
		.column = tile % across * step->tile_columns,
		.shape = shape,
		.panel_stride = vn_panel_length(shape.right, depth_of(&shape)),
	};
	product->rows = min_t(u64, step->tile_rows, shape.rows - product->row);
	product->columns = min(step->tile_columns, shape.columns - product->column);
}

struct vn_gemm_finish vn_epilogue_finish(const struct vneuron_instruction *insn)
{
	const struct vneuron_epilogue *epilogue = &insn->param.matmul;
	bool clips = insn->function == VNEURON_FN_CLIP;

	return (struct vn_gemm_finish){
		.scale.bits = epilogue->scale,
		.low.bits = clips ? epilogue->scalars.alpha : VN_FLOAT_MINUS_INFINITY,
		.high.bits = clips ? epilogue->scalars.beta : VN_FLOAT_INFINITY,
	};
}

/* Where the stored panel for @column reaches depth @k. */
static long panel_offset(const struct vn_product *product, long column, long k)
{
	return column / PANEL * product->panel_stride + vn_panel_length(product->shape.right, k);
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
	long lead = shape->right->blocks.bits ? 512 : 128; /* floats, for a stream */

	if (streams(shape) && (gemm->format || depth == depth_of(shape)))
		return product->right + min(panel_offset(product, column, k) + lead, last);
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
bool vn_pack_panel(struct vn_worker *worker, const struct vn_pack *whole)
{
	u32 stretch = whole->down == 1 || whole->across == 1 ? whole->depth : VN_CHUNK / PANEL;
	struct vn_pack pack = *whole;

	for (long k = 0; k < whole->depth; k += stretch) {
		pack.panel = whole->panel + k * pack.pitch;
		pack.src = whole->src + k * pack.down;
		pack.depth = min_t(u32, whole->depth - k, stretch);
		if (!vn_spend(worker, min(pack.depth * vn_access_ns(pack.across, PANEL),
					  PANEL * vn_access_ns(pack.down, pack.depth))))
			return false;
		worker->kernels->pack(&pack);
	}
	return true;
}

/* Whether the kernel should read narrow weights as they lie, rather than have them widened once. */
static bool reads_narrow(const struct vn_product *product)
{
	const struct vn_product_shape *shape = &product->shape;

	return vn_is_narrow(shape->right) &&
	       (product->insn->flags ||
		shape->rows <= (shape->right->blocks.bits ? 3 : VN_STRIP_ROWS));
}

/* Points @gemm at the right matrix from @column and @k on, making panels if it needs them. */
static bool find_panels(const struct vn_product *product, struct vn_worker *worker,
			struct vn_gemm *gemm, long column, long k)
{
	const struct vneuron_operand *right = product->shape.right;
	struct vn_product_scratch *scratch = worker->scratch;
	struct vn_pack pack = { .down = right->stride[2],
				.across = right->stride[3],
				.depth = gemm->segments * gemm->length,
				.pitch = PANEL };
	const float *stored = product->right;

	gemm->prefetch = gemm->b = scratch->panels;
	gemm->prefetch_stride = gemm->panel_stride = (long)pack.depth * PANEL;
	if (right->layout) {
		stored += panel_offset(product, column, k);
		gemm->prefetch = upcoming_weights(product, gemm, column, k);
		gemm->prefetch_stride = product->panel_stride;
	}
	if (right->layout == VNEURON_LAYOUT_PANELS || gemm->format) {
		gemm->b = stored;
		gemm->panel_stride = product->panel_stride;
		/* With few rows, reading the weights is most of the work. */
		return vn_spend(worker,
				vn_access_ns(1, vn_panel_length(right, pack.depth) *
							DIV_ROUND_UP(gemm->columns, PANEL)));
	}

	for (long at = 0; at < gemm->columns; at += PANEL) {
		pack.panel = scratch->panels + at * pack.depth;
		pack.src = stored + k * pack.down + (column + at) * pack.across;
		pack.columns = min_t(long, gemm->columns - at, PANEL);
		if (right->layout ? !vn_spend(worker, 2L * pack.depth * PANEL *
							      worker->kernels->simple_ns) :
				    !vn_pack_panel(worker, &pack))
			return false;
		if (right->layout)
			worker->kernels->widen(pack.panel,
					       stored + at / PANEL * product->panel_stride, right,
					       pack.depth);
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
	struct vn_gemm_finish finish = product->finish;
	const float *residual = product->function == VNEURON_FN_MUL ? NULL : finish.residual;
	u32 depth = gemm.segments * gemm.length;
	u32 period = gemm.format && gemm.format->blocks.bits ? VN_UNIT : VN_PREFETCH_PERIOD;
	u32 size = vn_panel_length(product->shape.right, depth) * sizeof(u32);
	long row_ns = row_cost(&gemm, worker->kernels);
	/* Without SIMD, a full strip is several sections' work. */
	u32 tallest = clamp_t(u32, VN_SECTION_NS / row_ns, 1, VN_STRIP_ROWS);
	u32 strips = DIV_ROUND_UP(product->rows, tallest);
	u32 step = DIV_ROUND_UP(size * period / depth, strips);
	u32 hop = (size - depth / period * step) / max(strips - 1, 1U) / sizeof(u32);
	/* As even as can be: a strip of under four rows cannot hide the latency of an FMA. */
	u32 least = product->rows / strips, taller = product->rows % strips;
	long row = 0;

	gemm.prefetch_step = step;
	gemm.finish = finishes ? &finish : NULL;
	finish.bias = finish.bias ? finish.bias + column : NULL;
	for (u32 strip = 0; strip < strips; strip++, row += gemm.rows) {
		gemm.rows = least + (strip < taller);
		gemm.a = &scratch->starts[0][row];
		gemm.c = product->dst + row * product->dst_stride + column;
		finish.residual = residual ? residual + row * finish.residual_stride + column :
					     NULL;
		if (!vn_spend(worker, gemm.rows * row_ns))
			return false;
		(gemm.format ? worker->kernels->narrow_gemm : worker->kernels->gemm)(&gemm);
		gemm.prefetch += hop;
	}
	return true;
}

static bool multiply_block(const struct vn_product *product, struct vn_worker *worker,
			   const struct vn_block *block)
{
	long k = (long)block->first_segment * product->shape.length + block->offset;
	u32 depth = block->segments * block->length;
	/* One row reads two panels at a time, and nothing twice. */
	bool alone = streams(&product->shape) && product->shape.rows == 1;
	u32 width = alone ? round_up(4 * VN_BLOCK_WEIGHTS / depth, 2 * PANEL) :
		    round_down(VN_BLOCK_WEIGHTS / depth, VN_NARROWEST_TILE) ?:
									      PANEL;
	struct vn_gemm gemm = {
		.a_pitch = VN_TILE_ROWS,
		.segments = block->segments,
		.length = block->length,
		.format = alone || reads_narrow(product) ? product->shape.right : NULL,
		.bytes = product->insn->flags,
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

bool vn_finish_rows(struct vn_worker *worker, u32 function, const struct vn_gemm_finish *finish,
		    float *dst, long stride, u32 rows, u32 columns)
{
	struct vn_map map = { .function = function, .count = columns };

	for (long row = 0;
	     function != VNEURON_FN_IDENTITY && function != VNEURON_FN_CLIP && row < rows; row++) {
		map.dst = dst + row * stride;
		map.src[0] = map.dst;
		if (function == VNEURON_FN_MUL)
			map.src[1] = finish->residual + row * finish->residual_stride;
		if (!vn_chunk_map(worker, true, &map))
			return false;
	}
	return true;
}

/* The blocks depend on the shape alone, since their sums are rounded one by one. */
int vn_product_run(const struct vn_product *product, struct vn_worker *worker)
{
	const struct vn_product_shape *shape = &product->shape;
	u32 longest = streams(shape) && reads_narrow(product) ? STREAM_DEPTH : VN_BLOCK_DEPTH;
	u32 multiple = shape->right->blocks.depth ?: 16;
	u32 length = vn_even_share(shape->length, longest / multiple * multiple, multiple);
	u32 most = clamp_t(u32, VN_BLOCK_DEPTH / shape->length, 1, VN_BLOCK_SEGMENTS);
	u32 segments = vn_even_share(shape->segments, most, 1);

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
	if (!vn_finish_rows(worker, product->function, &product->finish, product->dst,
			    product->dst_stride, product->rows, product->columns))
		return -EINTR;
	return 0;
}
