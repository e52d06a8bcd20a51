// SPDX-License-Identifier: MIT
/*
 * A tile is some rows, each a query and a head of one group, and takes the keys a stretch at a
 * time. A row keeps its greatest score so far, and scales its sums down when it meets a greater.
 */
#include "chip/ops/product.h"

#define STRETCH 512L
#define TILE_ROWS 96U
#define LOWEST_FLOAT 0xff7fffffU

enum { DIM_BATCH, DIM_GROUPS, DIM_HEADS, DIM_QUERIES, DIM_KEYS, DIM_DEPTH, ATTENTION_RANK };
enum { QUERIES, KEYS, VALUES, LIMIT };

/* They lie after the copies that a product makes of so few rows of its left matrix. */
struct row {
	float scores[STRETCH];
	float sums[VNEURON_MAX_HEAD_WIDTH];
	struct vn_row known;
	long first; /* of the keys that it sees */
	long end;
	u32 index[DIM_KEYS]; /* its batch, group, head and query */
};

static_assert(sizeof(struct row) == sizeof_field(struct vn_product_scratch, left[0]) &&
		      2 * TILE_ROWS <= VN_TILE_ROWS,
	      "rows must fit");

static struct row *rows_of(const struct vn_worker *worker)
{
	return (struct row *)((struct vn_product_scratch *)worker->scratch)->left[TILE_ROWS];
}

static void attention_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	u64 b = insn->dim[DIM_BATCH], g = insn->dim[DIM_GROUPS], h = insn->dim[DIM_HEADS];
	u64 t = insn->dim[DIM_QUERIES], s = insn->dim[DIM_KEYS], d = insn->dim[DIM_DEPTH];
	u64 w = insn->param.attention.width;
	u32 packed = VN_FLOAT32 | VN_PACKED;

	verifier->flags_taken = VN_ROUNDINGS;
	vn_require(verifier,
		   insn->function == VNEURON_NORM_SOFTMAX ||
			   insn->function == VNEURON_NORM_SOFTMAX_OR_ZERO,
		   VNEURON_REJECT_FUNCTION);
	vn_require(verifier,
		   w >= 1 && w <= VNEURON_MAX_HEAD_WIDTH && max(s, d) <= VNEURON_MAX_DEPTH &&
			   s * (d + w) <= 1U << 28,
		   VNEURON_REJECT_SHAPE);
	vn_verify_shaped(verifier, &insn->dst, packed, b, g, h, t, w);
	vn_verify_shaped(verifier, &insn->src[QUERIES], packed, b, g, h, t, d);
	vn_verify_shaped(verifier, &insn->src[KEYS], VN_FLOAT32 | VN_OR_PANELS, b, g, d, s);
	vn_verify_shaped(verifier, &insn->src[VALUES], VN_FLOAT32 | VN_OR_PANELS, b, g, s, w);
	if (insn->src[LIMIT].dtype == VNEURON_DTYPE_INT32)
		vn_verify_shaped(verifier, &insn->src[LIMIT], 0, b, g);
	else
		vn_verify_shaped(verifier, &insn->src[LIMIT], packed | VN_OPTIONAL, b, g, h, t, s);
}

static u64 rows_in_group(const struct vneuron_instruction *insn)
{
	return (u64)insn->dim[DIM_HEADS] * insn->dim[DIM_QUERIES];
}

/* Where a tensor says how many keys there are, only the queries' own are counted as work. */
static void attention_plan(struct vn_step *step)
{
	const struct vneuron_instruction *insn = step->insn;
	u64 width = (u64)insn->dim[DIM_DEPTH] + insn->param.attention.width;
	u64 keys = insn->dim[DIM_KEYS];

	step->tile_rows =
		vn_even_share(rows_in_group(insn),
			      clamp_t(u64, (1U << 30) / (keys * width), VN_STRIP_ROWS, TILE_ROWS),
			      VN_STRIP_ROWS);
	step->tiles = vn_volume(insn, DIM_HEADS) *
		      DIV_ROUND_UP(rows_in_group(insn), step->tile_rows);
	if (insn->src[LIMIT].dtype == VNEURON_DTYPE_INT32)
		keys = min_t(u64, keys, insn->dim[DIM_QUERIES]);
	step->flops = 2 * vn_volume(insn, DIM_KEYS) * keys * width;
	step->max_claim = 1;
}

/* Where @operand has @row, as far as its first @axes axes say. */
#define start_of(worker, operand, row, axes) \
	(float *)vn_element_at(worker, operand, (row)->index, axes)

static bool find_rows(const struct vn_product *tile, struct vn_worker *worker,
		      const struct vn_block *block)
{
	struct vn_product_scratch *scratch = worker->scratch;
	const struct vneuron_operand *src = tile->insn->src;

	for (long row = 0; row < tile->rows; row++)
		scratch->starts[0][row] = tile->shape.right == &src[VALUES] ?
						  rows_of(worker)[row].scores :
						  start_of(worker, &src[QUERIES],
							   rows_of(worker) + row, DIM_KEYS) +
							  block->offset;
	return vn_spend(worker, (long)tile->rows * VN_MISS_NS);
}

/* Gives the scores for @count keys from @key on, or adds their weighted values to the sums. */
static int multiply(struct vn_product product, struct vn_worker *worker, u32 source, long key,
		    u32 count)
{
	const struct vneuron_attention *param = &product.insn->param.attention;
	const struct vneuron_operand *right = &product.insn->src[source];
	u32 depth = product.insn->dim[source == KEYS ? DIM_DEPTH : DIM_KEYS];
	struct row *rows = rows_of(worker);

	product.shape.right = right;
	product.shape.length = source == KEYS ? depth : count;
	product.shape.columns = product.columns = source == KEYS ? count : param->width;
	product.panel_stride = vn_panel_length(right, depth);
	product.right = start_of(worker, right, rows, DIM_HEADS);
	if (!right->layout)
		product.right += key * right->stride[source == KEYS ? 3 : 2];
	else
		product.right += source == KEYS ? key / VN_PANEL * product.panel_stride :
						  vn_panel_length(right, key);
	product.next_right = product.right;
	product.dst = source == KEYS ? rows->scores : rows->sums;
	product.finish.scale.bits = source == KEYS ? param->scale : VN_FLOAT_ONE;
	product.finish.residual_stride = product.dst_stride;
	product.finish.residual = source == KEYS ? NULL : rows->sums;
	product.function = source == KEYS && param->cap ? VNEURON_FN_TANH : VNEURON_FN_IDENTITY;
	return vn_product_run(&product, worker);
}

/* Finishes @count of a row's @scores, from @key on, and moves its sums to their greatest. */
static void survey(const struct vneuron_instruction *insn, struct vn_worker *worker,
		   struct row *row, float *scores, long key, u32 count)
{
	const struct vn_kernels *kernels = worker->kernels;
	struct vn_row cap = { .scale.bits = insn->param.attention.cap };
	struct vn_row decay = { .shift = row->known.shift };

	if (cap.scale.bits)
		kernels->rescale(&cap, scores, scores, NULL, NULL, count);
	if (insn->src[LIMIT].dtype == VNEURON_DTYPE_FLOAT32)
		kernels->map(&(struct vn_map){ VNEURON_FN_ADD, count, .dst = scores,
					       .src = { scores, start_of(worker, &insn->src[LIMIT],
									 row, DIM_KEYS) +
									key } },
			     0, 1);
	kernels->fold(VNEURON_FN_MAX, &row->known.shift, scores, count);
	if (!row->known.sum.bits || decay.shift.bits == row->known.shift.bits)
		return;
	kernels->sum_exp(&(struct vn_row){ row->known.shift }, &decay.scale.real, &decay.shift.real,
			 1);
	decay.shift.bits = 0;
	kernels->rescale(&decay, &row->known.sum.real, &row->known.sum.real, NULL, NULL, 1);
	kernels->rescale(&decay, row->sums, row->sums, NULL, NULL, insn->param.attention.width);
}

/* Turns the scores for @count keys from @key on into weights. In two passes, no row waits for its peak. */
static bool weigh(const struct vn_product *tile, struct vn_worker *worker, long key, long count)
{
	long ns = worker->kernels->transcendental_ns + 4L * worker->kernels->simple_ns;

	for (int pass = 0; pass < 2; pass++) {
		for (struct row *row = rows_of(worker); row < rows_of(worker) + tile->rows; row++) {
			long first = clamp_t(long, row->first - key, 0, count);
			long end = clamp_t(long, row->end - key, first, count);
			float *scores = row->scores + first;

			if (!vn_spend(worker,
				      2L * VN_MISS_NS +
					      (count + tile->insn->param.attention.width) * ns / 2))
				return false;
			if (!pass && end - first < count) {
				memset(row->scores, 0, first * sizeof(u32));
				memset(row->scores + end, 0, (count - end) * sizeof(u32));
			}
			if (first < end && pass)
				worker->kernels->sum_exp(&row->known, scores, scores, end - first);
			else if (first < end)
				survey(tile->insn, worker, row, scores, key + first, end - first);
		}
	}
	return true;
}

static int attend(const struct vn_product *tile, struct vn_worker *worker)
{
	const struct vneuron_instruction *insn = tile->insn;
	long width = insn->param.attention.width;
	struct row *rows = rows_of(worker);

	for (long key = round_down(rows->first, VN_PANEL), count; key < rows[tile->rows - 1].end;
	     key += count) {
		count = min(STRETCH - key % STRETCH, rows[tile->rows - 1].end - key);
		if (multiply(*tile, worker, KEYS, key, count) || !weigh(tile, worker, key, count) ||
		    multiply(*tile, worker, VALUES, key, count))
			return -EINTR;
	}

	for (struct row *row = rows; row < rows + tile->rows; row++) {
		float *dst = start_of(worker, &insn->dst, row, DIM_KEYS);
		bool undefined = !row->known.sum.bits || vn_is_nan(row->known.sum);

		if (!vn_spend(worker, 2L * VN_MISS_NS + width * worker->kernels->simple_ns))
			return -EINTR;
		vn_row_scale_by_sum(&row->known);
		if (row->first >= row->end ||
		    (undefined && insn->function == VNEURON_NORM_SOFTMAX_OR_ZERO))
			memset(dst, 0, width * sizeof(u32));
		else
			worker->kernels->rescale(&row->known, dst, row->sums, NULL, NULL, width);
	}
	return 0;
}

static int attention_run(const struct vn_step *step, struct vn_worker *worker, u64 number)
{
	const struct vneuron_instruction *insn = step->insn;
	const struct vneuron_attention *param = &insn->param.attention;
	const struct vneuron_operand *limit = &insn->src[LIMIT];
	u64 down = DIV_ROUND_UP(rows_in_group(insn), step->tile_rows);
	struct vn_product tile = {
		.insn = insn,
		.finish = vn_finish_of(VNEURON_FN_IDENTITY, (struct vneuron_epilogue){}),
		.row = number % down * step->tile_rows,
		.shape = { .batches = 1, .rows = rows_in_group(insn), .segments = 1 },
		.find_rows = find_rows,
		.dst_stride = sizeof(struct row) / sizeof(u32),
	};
	u32 keys = insn->dim[DIM_KEYS], groups = insn->dim[DIM_GROUPS],
	    heads = insn->dim[DIM_HEADS];
	u32 index[DIM_KEYS] = { number / down / groups, number / down % groups, tile.row % heads,
				tile.row / heads };

	memcpy(rows_of(worker)->index, index, sizeof(index));
	if (limit->dtype == VNEURON_DTYPE_INT32)
		keys = READ_ONCE(*(const u32 *)start_of(worker, limit, rows_of(worker), DIM_HEADS));
	if (keys > insn->dim[DIM_KEYS])
		return -ERANGE;
	keys = array_index_nospec(keys, insn->dim[DIM_KEYS] + 1UL);

	tile.rows = min_t(u64, step->tile_rows, tile.shape.rows - tile.row);
	for (long i = 0; i < tile.rows; i++) {
		long own = (long)index[DIM_QUERIES] + keys - insn->dim[DIM_QUERIES];
		struct row *row = rows_of(worker) + i;

		memset(row->sums, 0, param->width * sizeof(u32));
		row->known = (struct vn_row){ .shift.bits = LOWEST_FLOAT };
		row->first = clamp_t(long, own + param->first, 0, keys);
		row->end = clamp_t(long, own + param->last + 1, 0, keys);
		memcpy(row->index, index, sizeof(index));
		index[DIM_HEADS] = index[DIM_HEADS] + 1 < heads ? index[DIM_HEADS] + 1 : 0;
		index[DIM_QUERIES] += !index[DIM_HEADS];
	}
	return attend(&tile, worker);
}

VN_DEFINE_OP(attention, attention, ATTENTION_RANK, sizeof(struct vneuron_attention));
