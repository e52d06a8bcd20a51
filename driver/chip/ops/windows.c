// SPDX-License-Identifier: MIT
/*
 * The two opcodes whose windows slide over each channel by itself. A tile is so few channels
 * and pixels across that the image's rows are still in the L1 cache when the next taps want them.
 */
#include "chip/ops/product.h"

#define TILE_CHANNELS 64U
#define TILE_ROWS 8U
#define MAX_TAPS (u32) VNEURON_MAX_DEPTHWISE_TAPS

static const struct vneuron_window *window_of(const struct vneuron_instruction *insn)
{
	return insn->opcode == VNEURON_OP_POOL ? insn->param.pool : insn->param.conv.window;
}

static u32 taps_of(const struct vneuron_instruction *insn)
{
	return window_of(insn)[0].size * window_of(insn)[1].size;
}

static void depthwise_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	const struct vneuron_window *window = insn->param.conv.window;
	u32 packed = VN_FLOAT32 | VN_PACKED, channels = insn->dim[DIM_CHANNELS];
	bool bytes = insn->dst.dtype == VNEURON_DTYPE_UINT8;
	u32 ends = packed | (bytes ? 0 : VN_OPTIONAL);

	vn_product_verify_epilogue(verifier, false);
	vn_verify_window(verifier, window, 1);
	vn_require(verifier, taps_of(insn) <= VNEURON_MAX_DEPTHWISE_TAPS, VNEURON_REJECT_SHAPE);
	vn_verify_leading(verifier, &insn->dst, packed | VN_TYPE(VNEURON_DTYPE_UINT8), IMAGE_RANK);
	vn_verify_shaped(verifier, &insn->src[LEFT], packed, insn->dim[DIM_IMAGES], window[0].input,
			 window[1].input, channels);
	vn_verify_shaped(verifier, &insn->src[RIGHT], packed, taps_of(insn), channels);
	vn_verify_shaped(verifier, &insn->src[BIAS], ends, channels);
	vn_verify_leading(verifier, &insn->src[RESIDUAL], ends, IMAGE_RANK);
	vn_require(verifier,
		   !bytes || !memchr_inv(insn->src[RESIDUAL].stride, 0, DIM_CHANNELS * sizeof(s32)),
		   VNEURON_REJECT_LAYOUT);
}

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

/* Threads share a wide image by its rows, as they do in the steps around. */
static void windows_plan(struct vn_step *step)
{
	const struct vneuron_instruction *insn = step->insn;
	u32 height = insn->dim[DIM_HEIGHT], across = DIV_ROUND_UP(insn->dim[DIM_WIDTH], VN_ABREAST);
	bool large = taps_of(insn) > MAX_TAPS / 2;

	step->tile_rows = vn_even_share(
		height, large ? 1 : min(across > 1 ? DIV_ROUND_UP(height, 2) : height, TILE_ROWS),
		1);
	step->tile_columns = vn_even_share(insn->dim[DIM_CHANNELS],
					   large ? VN_PANEL : TILE_CHANNELS, VN_PANEL);
	step->tiles = (u64)insn->dim[DIM_IMAGES] * DIV_ROUND_UP(height, step->tile_rows) * across *
		      DIV_ROUND_UP(insn->dim[DIM_CHANNELS], step->tile_columns);
	step->flops = (insn->opcode == VNEURON_OP_POOL ? 1 : 2) * vn_volume(insn, IMAGE_RANK) *
		      taps_of(insn);
}

/* Sets the parts of a row of taps, from @tap on, for the outputs from @x on. */
static void find_parts(struct vn_windows *windows, u32 *inside, u32 x, u32 tap)
{
	const struct vneuron_window *across = &windows->window[1];
	u32 size = across->size, span = windows->pixels, step = across->stride;
	bool joins = windows->weights && windows->channels >= VN_PANEL && across->dilation == 1 &&
		     (size == 3 || size == 5 ? step <= 2 : size == 7 && step == 1);

	windows->joined = joins ? size : 1;
	windows->parts = joins ? 1 : min(size - tap, MAX_TAPS);
	windows->inside = memset(inside, 0, windows->parts * sizeof(*inside));
	vn_window_tap(across, x, tap, &windows->left);
	if (joins) {
		span = (span - 1) * step + size;
		step = 1;
	}
	for (long part = 0; part < windows->parts; part++)
		for (long i = 0; i < span; i++)
			inside[part] |= ((u64)windows->left + part * across->dilation + i * step <
					 across->input)
					<< i;
}

/* For one row of outputs. Pixels side by side come from memory together, at a quarter of the price. */
static long row_cost(const struct vneuron_instruction *insn, const struct vn_kernels *kernels,
		     u32 channels)
{
	return (min(taps_of(insn), MAX_TAPS) + 2L) * VN_ABREAST *
	       (VN_MISS_NS / 4 + 4 * channels / kernels->macs_per_ns);
}

/* Computes @windows, whose first output is at @index. Only a pool has taps for several turns. */
static bool slide(struct vn_windows *windows, struct vn_worker *worker, const u32 *index, long ns)
{
	const struct vneuron_instruction *insn = windows->insn;
	const struct vneuron_window *window = windows->window;
	struct vn_map map = { insn->function, windows->channels, insn->param.matmul.scalars,
			      .last_row = windows->pixels - 1, insn->dst.stride[DIM_WIDTH] };

	windows->dst = vn_element_at(worker, &insn->dst, index, IMAGE_RANK);
	windows->finish.residual = vn_element_at(worker, &insn->src[RESIDUAL], index, IMAGE_RANK);
	for (u32 down = 0; down < window[0].size; down += windows->taps_down) {
		windows->taps_down = clamp_t(u32, MAX_TAPS / window[1].size, 1,
					     window[0].size - down);
		vn_window_tap(&window[0], index[DIM_HEIGHT], down, &windows->top);
		for (u32 tap = 0; tap < window[1].size; tap += MAX_TAPS) {
			if (!vn_spend(worker, windows->rows * ns))
				return false;
			find_parts(windows, worker->scratch, index[DIM_WIDTH], tap);
			windows->continues = down || tap;
			worker->kernels->slide(windows);
		}
	}
	for (long row = 0; windows->weights && row < windows->rows; row++) {
		map.dst = (u8 *)windows->dst +
			  row * insn->dst.stride[DIM_HEIGHT] * vneuron_dtype_size(insn->dst.dtype);
		if (!vn_finish_rows(worker, &windows->finish, &map))
			return false;
	}
	return true;
}

static int windows_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	const u32 sides[IMAGE_RANK] = { 1, step->tile_rows, VN_ABREAST, step->tile_columns };
	struct vn_windows windows = { insn, window_of(insn) };
	u32 index[IMAGE_RANK], size[IMAGE_RANK];
	long ns;

	for (u32 axis = IMAGE_RANK; axis--;) {
		u32 count = DIV_ROUND_UP(insn->dim[axis], sides[axis]);

		index[axis] = tile % count * sides[axis];
		size[axis] = min(sides[axis], insn->dim[axis] - index[axis]);
		tile /= count;
	}
	windows.image = (float *)vn_element_at(worker, &insn->src[LEFT], index, 1) +
			index[DIM_CHANNELS];
	windows.pixels = size[DIM_WIDTH];
	windows.channels = size[DIM_CHANNELS];
	windows.weights = vn_optional_element(worker, &insn->src[RIGHT], index[DIM_CHANNELS]);
	windows.finish = vn_finish_of(insn->function, insn->param.matmul);
	windows.finish.bias = vn_optional_element(worker, &insn->src[BIAS], index[DIM_CHANNELS]);
	windows.finish.residual_stride = insn->src[RESIDUAL].stride[DIM_WIDTH];
	ns = row_cost(insn, worker->kernels, windows.channels);
	for (u32 left = size[DIM_HEIGHT]; left;
	     left -= windows.rows, index[DIM_HEIGHT] += windows.rows) {
		windows.rows = clamp_t(long, VN_SECTION_NS / ns, 1, left);
		if (!slide(&windows, worker, index, ns))
			return -EINTR;
	}
	return 0;
}

VN_DEFINE_OP(depthwise, windows, IMAGE_RANK, sizeof(struct vneuron_byte_conv));
VN_DEFINE_OP(pooling, windows, IMAGE_RANK, 2 * sizeof(struct vneuron_window));
