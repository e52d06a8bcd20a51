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
/* With this much L2, memory is fastest in one stream, fetched far ahead. With less, in two. */
#define LARGE_CACHE (1U << 20)
/* Of the L2 cache: it holds a block, the next one, and the rows on their way through. */
#define BYTES_FOR_A_WEIGHT 16
/* So many sums are still in the L1 cache when their function comes for them. */
#define BAND_SUMS 4096U
/* A tile rounds its rows to bytes for itself, which only a wide one repays. */
#define BYTES_ROWS 24
/* Likewise for rounding them to 16 bits, unless it would make a deep tile hold its thread. */
#define ROUNDING_COLUMNS 384U

static_assert(sizeof(struct vn_product_scratch) <= VN_SCRATCH_SIZE, "the scratch is too small");
static_assert(VN_BLOCK_DEPTH * VN_NARROWEST_TILE <= VN_BLOCK_WEIGHTS, "a block is too narrow");
static_assert(TILE_MACS / VN_BLOCK_SEGMENTS <= VN_BLOCK_WEIGHTS, "the sums of bytes do not fit");

void vn_product_verify_epilogue(struct vn_verifier *verifier, bool may_multiply)
{
	const struct vneuron_instruction *insn = verifier->insn;
	bool reals = insn->dst.dtype != VNEURON_DTYPE_UINT8 &&
		     insn->dst.dtype != VNEURON_DTYPE_INT32;
	size_t tail = sizeof(struct vneuron_byte_conv) - sizeof(struct vneuron_conv);

	vn_verify_function(verifier, true, insn->param.matmul.scalars);
	/* Any other function works on what has been stored. */
	vn_require(verifier, !insn->function || insn->function == VNEURON_FN_CLIP || reals,
		   VNEURON_REJECT_FUNCTION);
	if (reals && insn->flags != VNEURON_DOT_BYTES)
		vn_require(verifier, !memchr_inv(&insn->param.byte_conv.steps, 0, tail),
			   VNEURON_REJECT_RESERVED);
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

static bool rounds_to_halves(const struct vneuron_instruction *insn)
{
	return BIT(insn->flags) & VN_ROUNDINGS;
}

void vn_product_plan(struct vn_step *step, struct vn_product_shape shape, u32 narrowest)
{
	bool quantizes = step->insn->flags == VNEURON_ROUND_TO_BYTES;
	u64 depth = depth_of(&shape), rows, columns;
	bool by_rows;

	if (rounds_to_halves(step->insn) && depth <= STREAM_DEPTH)
		narrowest = ROUNDING_COLUMNS;
	by_rows = rows_lead(&shape) || shape.columns <= narrowest;
	rows = MAX_TILE_MACS / (depth * narrowest);
	rows = clamp_t(u64, rows - rows % VN_STRIP_ROWS, VN_STRIP_ROWS,
		       quantizes ? BYTES_ROWS :
		       by_rows	 ? VN_TILE_ROWS / 2 :
				   VN_TILE_ROWS);
	/* Two threads then have the same rows in every product of a chain. */
	if (by_rows && shape.rows > rows)
		rows = DIV_ROUND_UP(shape.rows, 2 * DIV_ROUND_UP(shape.rows, 2 * rows));
	step->tile_rows = vn_even_share(shape.rows, rows, VN_STRIP_ROWS);

	columns = (quantizes ? 64 * TILE_MACS : TILE_MACS) / (step->tile_rows * depth);
	if (streams(&shape))
		columns = min_t(u64, 4 * columns, shape.columns / 8);
	columns = clamp_t(u64, round_down(columns, VN_NARROWEST_TILE), narrowest, VN_CHUNK);
	step->tile_columns = vn_even_share(shape.columns, columns, VN_NARROWEST_TILE);

	step->tiles = shape.batches * DIV_ROUND_UP(shape.rows, step->tile_rows) *
		      DIV_ROUND_UP(shape.columns, step->tile_columns);
	step->flops = 2 * shape.batches * shape.rows * shape.columns * depth *
		      (step->insn->flags == VNEURON_DOT_BYTES ? 4 : 1);
}

void vn_product_locate(struct vn_product *product, const struct vn_step *step,
		       const struct vn_worker *worker, struct vn_product_shape shape, u64 tile)
{
	u64 across = DIV_ROUND_UP(shape.columns, step->tile_columns);
	u64 down = DIV_ROUND_UP(shape.rows, step->tile_rows), band = tile / across;

	*product = (struct vn_product){
		.insn = step->insn,
		.function = step->insn->function,
		.finish = vn_finish_of(step->insn->function, step->insn->param.matmul),
		.batch = rows_lead(&shape) ? band % shape.batches : band / down,
		.row = (rows_lead(&shape) ? band / shape.batches : band % down) * step->tile_rows,
		.column = tile % across * step->tile_columns,
		.shape = shape,
		.panel_stride = vn_panel_length(shape.right, depth_of(&shape)),
	};
	product->rows = min_t(u64, step->tile_rows, shape.rows - product->row);
	product->columns = min(step->tile_columns, shape.columns - product->column);
}

struct vn_gemm_finish vn_finish_of(u32 function, struct vneuron_epilogue epilogue)
{
	if (function != VNEURON_FN_CLIP)
		epilogue.scalars = (struct vneuron_scalars){ VN_FLOAT_MINUS_INFINITY,
							     VN_FLOAT_INFINITY };
	return (struct vn_gemm_finish){ .scale.bits = epilogue.scale,
					.low.bits = epilogue.scalars.alpha,
					.high.bits = epilogue.scalars.beta };
}

/* Where the stored panel for @column reaches depth @k. */
static long panel_offset(const struct vn_product *product, long column, long k)
{
	return column / PANEL * product->panel_stride + vn_panel_length(product->shape.right, k);
}

/*
 * The weights that follow @gemm's, at @column and @k: in this tile, or else in the
 * next, which the same thread is likely to run. It stays inside the slot.
 */
static const float *upcoming_weights(const struct vn_product *product, const struct vn_gemm *gemm,
				     long column, long k, long depth)
{
	const struct vn_product_shape *shape = &product->shape;
	long width = round_up(gemm->columns, PANEL);
	long last = panel_offset(product, round_up(shape->columns, PANEL) - width,
				 depth_of(shape) - depth);
	long tile_end = (long)product->column + product->columns;
	long lead = gemm->streams == 1 ? 2048 : shape->right->blocks.bits ? 512 : 128; /* floats */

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

	return vn_is_narrow(shape->right) && product->insn->opcode != VNEURON_OP_CONV &&
	       (product->insn->flags == VNEURON_ROUND_TO_BYTES ||
		shape->rows <= (shape->right->blocks.bits ? 3 : VN_STRIP_ROWS));
}

static enum vn_way way_of(const struct vn_product *product, const struct vn_kernels *kernels)
{
	const struct vneuron_operand *right = product->shape.right;

	if (product->insn->flags == VNEURON_ROUND_TO_BFLOAT16 && kernels->pair_row &&
	    product->shape.rows > VN_STRIP_ROWS && !right->blocks.bits &&
	    (!right->layout || right->dtype == VNEURON_DTYPE_BFLOAT16))
		return VN_PAIRS;
	return !product->insn->flags || rounds_to_halves(product->insn) ? VN_REALS :
									  kernels->byte_way;
}

static bool round_to_halves(const struct vn_product *product, struct vn_worker *worker, float *dst,
			    const float *src, u32 count)
{
	bool bfloat = product->insn->flags == VNEURON_ROUND_TO_BFLOAT16;
	u32 function = bfloat ? VNEURON_FN_TO_BFLOAT16 : VNEURON_FN_TO_FLOAT16;

	return vn_chunk_map(worker, true, &(struct vn_map){ function, count, {}, dst, { src } });
}

/* Puts rounded copies, each in one piece, in the place of the rows that have been found. */
static bool round_rows(const struct vn_product *product, struct vn_worker *worker,
		       struct vn_gemm *gemm)
{
	const struct vn_kernels *kernels = worker->kernels;
	struct vn_product_scratch *scratch = worker->scratch;
	/* Only a single strip has blocks so deep that a copy needs several rows. */
	long length = gemm->length, lines = DIV_ROUND_UP(length, VN_BLOCK_DEPTH);

	for (long row = 0; row < product->rows; row++) {
		float *copy = scratch->left[row * lines];

		for (long segment = 0; segment < gemm->segments; segment++) {
			const float *src = scratch->starts[segment][row];

			if (!vn_spend(worker,
				      vn_access_ns(1, length) + 2 * length * kernels->simple_ns))
				return false;
			if (gemm->way == VN_PAIRS)
				kernels->pair_row((u16 *)copy + segment * length, src, length);
			else if (gemm->way)
				kernels->quantize(copy, src, length);
			else if (!round_to_halves(product, worker, copy + segment * length, src,
						  length))
				return false;
		}
		scratch->starts[0][row] = copy;
	}
	gemm->length = DIV_ROUND_UP(length * gemm->segments, gemm->way == VN_PAIRS ? 2 : 1);
	gemm->segments = 1;
	return true;
}

/* Makes @pack's panel, of which @stored is the start if the matrix is in panels. */
static bool make_panel(const struct vn_product *product, struct vn_worker *worker, enum vn_way way,
		       const struct vn_pack *pack, const void *stored)
{
	const struct vneuron_operand *right = product->shape.right;

	if (right->layout ?
		    !vn_spend(worker, 2L * pack->depth * PANEL * worker->kernels->simple_ns) :
		    !vn_pack_panel(worker, pack))
		return false;
	if (way == VN_PAIRS)
		worker->kernels->pair_panel(pack->panel, stored ?: pack->panel, right->dtype,
					    pack->depth);
	else if (right->layout)
		worker->kernels->widen(pack->panel, stored, right, pack->depth);
	else if (rounds_to_halves(product->insn))
		return round_to_halves(product, worker, pack->panel, pack->panel,
				       pack->depth * PANEL);
	return true;
}

/* Points @gemm at @depth of the right matrix from @column and @k on, making panels if it needs them. */
static bool find_panels(const struct vn_product *product, struct vn_worker *worker,
			struct vn_gemm *gemm, long column, long k, u32 depth)
{
	const struct vneuron_operand *right = product->shape.right;
	struct vn_product_scratch *scratch = worker->scratch;
	struct vn_pack pack = { .down = right->stride[2], right->stride[3], depth, .pitch = PANEL };
	const float *stored = product->right;

	gemm->prefetch = gemm->b = scratch->panels;
	gemm->prefetch_stride = gemm->panel_stride = (long)depth * PANEL;
	if (right->layout) {
		stored += panel_offset(product, column, k);
		gemm->prefetch = upcoming_weights(product, gemm, column, k, depth);
		gemm->prefetch_stride = product->panel_stride;
	}
	if (right->layout == VNEURON_LAYOUT_PANELS || gemm->format) {
		gemm->b = stored;
		gemm->panel_stride = product->panel_stride;
		/* With few rows, reading the weights is most of the work. */
		return vn_spend(worker,
				vn_access_ns(1, vn_panel_length(right, depth) *
							DIV_ROUND_UP(gemm->columns, PANEL)));
	}

	for (long at = 0; at < gemm->columns; at += PANEL) {
		pack.panel = scratch->panels + at * depth;
		pack.src = stored + k * pack.down + (column + at) * pack.across;
		pack.columns = min_t(long, gemm->columns - at, PANEL);
		if (!make_panel(product, worker, gemm->way, &pack,
				right->layout ? stored + at / PANEL * product->panel_stride : NULL))
			return false;
	}
	return true;
}

static long row_cost(const struct vn_gemm *gemm, const struct vn_kernels *kernels)
{
	long macs = (gemm->segments * gemm->length + 2L * PANEL) * round_up(gemm->columns, PANEL);

	return (gemm->segments + 2L) * VN_MISS_NS +
	       (gemm->way == VN_BYTES && !gemm->format ? 2 : 1) * macs / kernels->macs_per_ns;
}

bool vn_finish_rows(struct vn_worker *worker, const struct vn_gemm_finish *finish,
		    struct vn_map *map)
{
	if (map->function == VNEURON_FN_IDENTITY || map->function == VNEURON_FN_CLIP)
		return true;
	map->src[0] = map->dst;
	map->pitch[0] = map->dst_pitch;
	if (map->function == VNEURON_FN_MUL) {
		map->src[1] = finish->residual;
		map->pitch[1] = finish->residual_stride;
	}
	return vn_chunk_map(worker, true, map);
}

static void *advance(const void *start, long elements, u32 dtype)
{
	return start ? (u8 *)start + elements * vneuron_dtype_size(dtype) : NULL;
}

/* Multiplies some strips, from @row and @column of the tile on, and perhaps @finishes them. */
static bool multiply_band(const struct vn_product *product, struct vn_worker *worker,
			  struct vn_gemm *gemm, long row, long column, bool finishes)
{
	const struct vneuron_instruction *insn = product->insn;
	struct vn_product_scratch *scratch = worker->scratch;
	const struct vn_kernels *kernels = worker->kernels;
	struct vn_gemm_finish finish = product->finish;
	bool bytes = insn->flags == VNEURON_DOT_BYTES;
	u32 residual_type = bytes ? insn->src[RESIDUAL].dtype : insn->dst.dtype;
	const float *residual = advance(finish.residual, row * finish.residual_stride + column,
					residual_type);
	u32 rows = gemm->strips * gemm->rows;
	struct vn_map map = { product->function, min(gemm->columns, product->columns - (u32)column),
			      insn->param.matmul.scalars, .last_row = rows - 1,
			      product->dst_stride };

	gemm->a = &scratch->starts[0][row];
	gemm->c = map.dst = advance(product->dst, row * map.dst_pitch + column, insn->dst.dtype);
	/* Only a tile of several blocks keeps all its sums of bytes, and one so deep is narrow. */
	if (bytes)
		gemm->c = scratch->panels + column +
			  (finishes && !gemm->accumulate ? 0 : row * gemm->c_stride);
	finish.bias = finish.bias ? finish.bias + column : NULL;
	finish.residual = product->function == VNEURON_FN_MUL ? NULL : residual;
	gemm->finish = finishes ? &finish : NULL;
	(gemm->format ? kernels->narrow_gemm : kernels->gemm)(gemm);
	if (finishes && bytes) {
		if (!vn_spend(worker, 2L * rows * (VN_MISS_NS + map.count * kernels->simple_ns)))
			return false;
		kernels->finish_bytes(gemm, insn, map.dst, map.count);
	}
	finish.residual = residual;
	return !finishes || vn_finish_rows(worker, &finish, &map);
}

/*
 * Multiplies the tile's rows by one block of weights, of @size bytes in each panel, which stays
 * in the L2 cache meanwhile. Each strip prefetches its share of the block after it.
 */
static bool multiply_strips(const struct vn_product *product, struct vn_worker *worker,
			    struct vn_gemm gemm, u32 size, u32 column, bool finishes)
{
	u32 depth = gemm.segments * gemm.length;
	u32 period = gemm.format && gemm.format->blocks.bits ? VN_UNIT : VN_PREFETCH_PERIOD;
	long row_ns = row_cost(&gemm, worker->kernels);
	/* Without SIMD, a full strip is several sections' work. */
	u32 tallest = clamp_t(u32, VN_SECTION_NS / row_ns, 1, VN_STRIP_ROWS);
	u32 strips = DIV_ROUND_UP(product->rows, tallest) ?: 1;
	u32 step = DIV_ROUND_UP(size * period / depth, strips);
	/* As even as can be: a strip of under four rows cannot hide the latency of an FMA. */
	u32 least = product->rows / strips, taller = product->rows % strips;
	u32 band = min_t(long, VN_SECTION_NS / row_ns, BAND_SUMS / gemm.columns) / VN_STRIP_ROWS;
	long row = 0;

	gemm.prefetch_step = step;
	gemm.prefetch_hop = (size - min(depth / period * step, size)) / max(strips - 1, 1U) /
			    sizeof(u32);
	if (product->insn->flags == VNEURON_DOT_BYTES)
		gemm.columns = round_up(gemm.columns, PANEL);
	for (u32 strip = 0; strip < strips;
	     strip += gemm.strips, row += (long)gemm.strips * gemm.rows) {
		gemm.rows = least + (strip < taller);
		gemm.strips = clamp_t(u32, gemm.format ? 1 : band, 1,
				      (strip < taller ? taller : strips) - strip);
		if (!vn_spend(worker, row_ns * gemm.strips * gemm.rows) ||
		    !multiply_band(product, worker, &gemm, row, column, finishes))
			return false;
		gemm.prefetch += gemm.strips * gemm.prefetch_hop;
	}
	return true;
}

static bool multiply_block(const struct vn_product *product, struct vn_worker *worker,
			   const struct vn_block *block)
{
	long k = (long)block->first_segment * product->shape.length + block->offset;
	u32 depth = block->segments * block->length, flags = product->insn->flags;
	u32 weights = min(worker->cache_size / BYTES_FOR_A_WEIGHT ?: VN_BLOCK_WEIGHTS,
			  VN_BLOCK_WEIGHTS);
	u32 section_macs = VN_SECTION_NS * worker->kernels->macs_per_ns;
	/* One row reads up to two panels at a time, and nothing twice. */
	bool alone = streams(&product->shape) && product->shape.rows == 1 &&
		     flags != VNEURON_DOT_BYTES;
	u32 width = alone ? round_up(4 * VN_BLOCK_WEIGHTS / depth, 2 * PANEL) :
			    round_down(max(weights / depth, VN_NARROWEST_TILE), VN_NARROWEST_TILE);
	struct vn_gemm gemm = {
		.a_pitch = VN_TILE_ROWS,
		.segments = block->segments,
		.length = block->length,
		.format = alone || reads_narrow(product) ? product->shape.right : NULL,
		.way = way_of(product, worker->kernels),
		.c_stride = flags == VNEURON_DOT_BYTES ? round_up(product->columns, PANEL) :
							 product->dst_stride,
		.streams = alone ? (worker->cache_size < LARGE_CACHE ? 2 : 1) : 0,
		.accumulate = k > 0,
	};

	if (depth > VN_BLOCK_DEPTH && !alone)
		width = PANEL;
	/* Without SIMD, even one row of such a block is more than a section's work. */
	width = min(width, round_up(section_macs / (depth + 2 * PANEL), PANEL));
	if (!product->find_rows(product, worker, block) ||
	    (flags && flags != VNEURON_DOT_BYTES && !round_rows(product, worker, &gemm)))
		return false;
	for (u32 column = 0; column < product->columns; column += width) {
		gemm.columns = min(width, product->columns - column);
		if (!find_panels(product, worker, &gemm, (long)product->column + column, k,
				 depth) ||
		    !multiply_strips(product, worker, gemm,
				     vn_panel_length(product->shape.right, depth) * sizeof(u32),
				     column, k + depth == depth_of(&product->shape)))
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
			struct vn_block block = { segment, min(segments, shape->segments - segment),
						  offset, min(length, shape->length - offset) };

			if (!multiply_block(product, worker, &block))
				return -EINTR;
		}
	}
	return 0;
}
