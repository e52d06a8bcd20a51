// SPDX-License-Identifier: MIT
#include "chip/ops/chunk.h"

/* Rows that one call of the kernel folds; the first carries the result so far. */
#define MAX_ROWS 16

static void pooling_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	const struct vneuron_window *window = insn->param.pool;

	vn_require(verifier, insn->function == VNEURON_FN_ADD || insn->function == VNEURON_FN_MAX,
		   VNEURON_REJECT_FUNCTION);
	vn_verify_window(verifier, window, 1);
	vn_verify_leading(verifier, &insn->dst, VN_FLOAT32 | VN_PACKED, IMAGE_RANK);
	vn_verify_shaped(verifier, &insn->src[0], VN_FLOAT32 | VN_PACKED, insn->dim[DIM_IMAGES],
			 window[0].input, window[1].input, insn->dim[DIM_CHANNELS]);
}

static void pooling_plan(struct vn_step *step)
{
	const struct vneuron_window *window = step->insn->param.pool;
	u32 taps = window[0].size * window[1].size;

	/* However large the window, a tile keeps enough channels to fill vectors. */
	vn_walk_plan(step, IMAGE_RANK, min(taps, 4U) * DIV_ROUND_UP(taps, 256U));
	step->flops = vn_volume(step->insn, IMAGE_RANK) * taps;
}

/* Folds the window of the current run: some channels of one output pixel. */
static bool fold_window(const struct vneuron_instruction *insn, struct vn_worker *worker,
			const struct vn_walk *walk, const float *neutral)
{
	const struct vneuron_window *window = insn->param.pool;
	float *dst = vn_walk_element(walk, worker, &insn->dst);
	const s32 *stride = insn->src[0].stride;
	const float *image = vn_element(worker, &insn->src[0],
					(long)walk->index[DIM_IMAGES] * stride[DIM_IMAGES] +
						walk->index[DIM_CHANNELS]);
	const float *rows[MAX_ROWS];
	u32 row_count = 1;
	long y, x;

	rows[0] = neutral;
	for (u32 tap_y = 0; tap_y < window[0].size; tap_y++) {
		bool inside = vn_window_tap(&window[0], walk->index[DIM_HEIGHT], tap_y, &y);

		for (u32 tap_x = 0; tap_x < window[1].size; tap_x++) {
			if (!vn_spend(worker,
				      VN_MISS_NS + (long)walk->run * worker->kernels->simple_ns))
				return false;
			if (!inside ||
			    !vn_window_tap(&window[1], walk->index[DIM_WIDTH], tap_x, &x))
				continue;
			if (row_count == MAX_ROWS) {
				worker->kernels->fold_rows(insn->function, dst, rows, row_count,
							   walk->run);
				rows[0] = dst;
				row_count = 1;
			}
			rows[row_count++] = image +
					    (y * stride[DIM_HEIGHT] + x * stride[DIM_WIDTH]);
		}
	}
	worker->kernels->fold_rows(insn->function, dst, rows, row_count, walk->run);
	return true;
}

static int pooling_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	float *neutral = vn_staging(worker, 0);
	struct vn_walk walk;

	vn_chunk_fill(neutral, true, vn_neutral(insn->function, true),
		      min(insn->dim[DIM_CHANNELS], VN_CHUNK));
	vn_walk_start(&walk, step, IMAGE_RANK, tile);
	while (vn_walk_next(&walk, VN_CHUNK))
		if (!fold_window(insn, worker, &walk, neutral))
			return -EINTR;
	return 0;
}

VN_DEFINE_OP(pooling, pooling_plan, IMAGE_RANK, 2 * sizeof(struct vneuron_window));
