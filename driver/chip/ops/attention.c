// SPDX-License-Identifier: MIT
/*
 * A tile is some rows, each a query and a head of one group, and takes the keys a stretch at a
 * time. A row keeps its greatest score so far, and scales its sums down when it meets a greater.
 */
#include "chip/ops/chunk.h"
#include "chip/ops/product.h"

#define STRETCH 512L
#define TILE_ROWS 96U
#define LOWEST_FLOAT 0xff7fffffU

enum {
	DIM_BATCH,
	DIM_GROUPS,
	DIM_HEADS,
	DIM_QUERIES,
	DIM_KEYS,
	DIM_DEPTH,
	ATTENTION_RANK
};
enum {
	QUERIES,
	KEYS,
	VALUES,
	LIMIT
};

/* It lies where a product would keep copies of its left matrix, which these need not. */
struct row {
	float scores[STRETCH];
	float sums[VNEURON_MAX_HEAD_WIDTH];
	struct vn_row known;
	long first; /* of the keys that it sees */
	long end;
	long padding[2];
};

static_assert(sizeof(struct row) == sizeof_field(struct vn_product_scratch, left[0]),
	      "rows must fit");

static struct row *rows_of(const struct vn_worker *worker)
{
	return (struct row *)((struct vn_product_scratch *)worker->scratch)->left;
}

static void attention_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	u64 b = insn->dim[DIM_BATCH], g = insn->dim[DIM_GROUPS], h = insn->dim[DIM_HEADS];
	u64 t = insn->dim[DIM_QUERIES], s = insn->dim[DIM_KEYS], d = insn->dim[DIM_DEPTH];
	u64 w = insn->param.attention.width;
	u32 packed = VN_FLOAT32 | VN_PACKED;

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

/* The start of a row of the tile in @operand, or with a @row of -1, the start of its group. */
static float *start_of(const struct vn_product *tile, const struct vn_worker *worker,
		       const struct vneuron_operand *operand, long row)
{
	long groups = tile->insn->dim[DIM_GROUPS], heads = tile->insn->dim[DIM_HEADS];
	long batch = (long)tile->batch, number = row < 0 ? 0 : (long)tile->row + row;
	const s32 *stride = operand->stride;

	return vn_element(worker, operand,
			  batch / groups * stride[DIM_BATCH] + batch % groups * stride[DIM_GROUPS] +
				  number % heads * stride[DIM_HEADS] +
				  number / heads * stride[DIM_QUERIES]);
}

static bool find_rows(const struct vn_product *tile, struct vn_worker *worker,
		      const struct vn_block *block)
{
	struct vn_product_scratch *scratch = worker->scratch;
	const struct vneuron_operand *src = tile->insn->src;

	for (long row = 0; row < tile->rows; row++)
		scratch->starts[0][row] = tile->shape.right == &src[VALUES] ?
						  rows_of(worker)[row].scores :
						  start_of(tile, worker, &src[QUERIES], row) +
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
	product.right = start_of(&product, worker, right, -1);
	if (!right->layout)
		product.right += key * right->stride[source == KEYS ? 3 : 2];
	else
		product.right += source == KEYS ? key / VN_PANEL * product.panel_stride :
						  vn_panel_length(right, key);
	product.next_right = product.right;
	product.dst = source == KEYS ? rows->scores : rows->sums;
	product.finish.scale.bits = source == KEYS ? param->scale : VN_FLOAT_ONE;
	product.finish.residual = source == KEYS ? NULL : rows->sums;
	product.function = source == KEYS && param->cap ? VNEURON_FN_TANH : VNEURON_FN_IDENTITY;
	return vn_product_run(&product, worker);
}

/* Turns a row's scores for @count keys from @key on into weights. */
static void weigh(const struct vn_product *tile, struct vn_worker *worker, long number, long key,
		  long count)
{
	const struct vneuron_instruction *insn = tile->insn;
	const struct vn_kernels *kernels = worker->kernels;
	struct row *row = rows_of(worker) + number;
	long first = clamp_t(long, row->first - key, 0, count);
	u32 seen = clamp_t(long, row->end - key, first, count) - first;
	struct vn_row cap = { .scale.bits = insn->param.attention.cap };
	struct vn_row decay = { .shift = row->known.shift };
	float *scores = row->scores + first;

	memset(row->scores, 0, first * sizeof(u32));
	memset(scores + seen, 0, (count - first - seen) * sizeof(u32));
	if (!seen)
		return;
	if (cap.scale.bits)
		kernels->rescale(&cap, scores, scores, NULL, NULL, seen);
	if (insn->src[LIMIT].dtype == VNEURON_DTYPE_FLOAT32)
		kernels->map(&(struct vn_map){
			VNEURON_FN_ADD, seen, .dst = scores,
			.src = { scores, start_of(tile, worker, &insn->src[LIMIT], number) + key +
						 first } });
	kernels->fold(VNEURON_FN_MAX, &decay.shift, scores, seen);
	swap(decay.shift, row->known.shift);
	if (row->known.sum.bits && decay.shift.bits != row->known.shift.bits) {
		kernels->sum_exp(&(struct vn_row){ row->known.shift }, &decay.scale.real,
				 &decay.shift.real, 1);
		decay.shift.bits = 0;
		kernels->rescale(&decay, &row->known.sum.real, &row->known.sum.real, NULL, NULL, 1);
		kernels->rescale(&decay, row->sums, row->sums, NULL, NULL,
				 insn->param.attention.width);
	}
	kernels->sum_exp(&row->known, scores, scores, seen);
}

static int attend(const struct vn_product *tile, struct vn_worker *worker)
{
	const struct vneuron_instruction *insn = tile->insn;
	long ns = worker->kernels->transcendental_ns + 4L * worker->kernels->simple_ns;
	long width = insn->param.attention.width;
	struct row *rows = rows_of(worker);

	for (long key = round_down(rows->first, VN_PANEL), count; key < rows[tile->rows - 1].end;
	     key += count) {
		count = min(STRETCH - key % STRETCH, rows[tile->rows - 1].end - key);
		if (multiply(*tile, worker, KEYS, key, count))
			return -EINTR;
		for (long row = 0; row < tile->rows; row++) {
			if (!vn_spend(worker, 4L * VN_MISS_NS + (count + width) * ns))
				return -EINTR;
			weigh(tile, worker, row, key, count);
		}
		if (multiply(*tile, worker, VALUES, key, count))
			return -EINTR;
	}

	for (struct row *row = rows; row < rows + tile->rows; row++) {
		float *dst = start_of(tile, worker, &insn->dst, row - rows);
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
		.finish = { .low.bits = VN_FLOAT_MINUS_INFINITY,
			    .high.bits = VN_FLOAT_INFINITY,
			    .residual_stride = sizeof(struct row) / sizeof(u32) },
		.batch = number / down,
		.row = number % down * step->tile_rows,
		.shape = { .batches = 1, .rows = rows_in_group(insn), .segments = 1 },
		.find_rows = find_rows,
		.dst_stride = sizeof(struct row) / sizeof(u32),
	};
	u32 keys = insn->dim[DIM_KEYS];

	if (limit->dtype == VNEURON_DTYPE_INT32)
		keys = READ_ONCE(*(const u32 *)start_of(&tile, worker, limit, -1));
	if (keys > insn->dim[DIM_KEYS])
		return -ERANGE;
	keys = array_index_nospec(keys, insn->dim[DIM_KEYS] + 1UL);

	tile.rows = min_t(u64, step->tile_rows, tile.shape.rows - tile.row);
	for (long i = 0; i < tile.rows; i++) {
		long own = (long)((tile.row + i) / insn->dim[DIM_HEADS]) + keys -
			   insn->dim[DIM_QUERIES];
		struct row *row = rows_of(worker) + i;

		memset(row->sums, 0, param->width * sizeof(u32));
		row->known = (struct vn_row){ .shift.bits = LOWEST_FLOAT };
		row->first = clamp_t(long, own + param->first, 0, keys);
		row->end = clamp_t(long, own + param->last + 1, 0, keys);
	}
	return attend(&tile, worker);
}

VN_DEFINE_OP(attention, attention_plan, ATTENTION_RANK, sizeof(struct vneuron_attention));
