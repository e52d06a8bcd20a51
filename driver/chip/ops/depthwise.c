// SPDX-License-Identifier: MIT
/* A convolution with a filter for each channel. As a product, it would fill one column of 16. */
#include "chip/ops/product.h"
#include "chip/ops/walk.h"

static u32 taps_of(const struct vneuron_instruction *insn)
{
	return insn->param.conv.window[0].size * insn->param.conv.window[1].size;
}

static void depthwise_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	const struct vneuron_window *window = insn->param.conv.window;
	u32 packed = VN_FLOAT32 | VN_PACKED, channels = insn->dim[DIM_CHANNELS];

	vn_product_verify_epilogue(verifier, false);
	vn_verify_window(verifier, window, 1);
	vn_require(verifier, taps_of(insn) <= VNEURON_MAX_DEPTHWISE_TAPS, VNEURON_REJECT_SHAPE);
	vn_verify_leading(verifier, &insn->dst, packed, IMAGE_RANK);
	vn_verify_shaped(verifier, &insn->src[LEFT], packed, insn->dim[DIM_IMAGES], window[0].input,
			 window[1].input, channels);
	vn_verify_shaped(verifier, &insn->src[RIGHT], packed, taps_of(insn), channels);
	vn_verify_shaped(verifier, &insn->src[BIAS], packed | VN_OPTIONAL, channels);
	vn_verify_leading(verifier, &insn->src[RESIDUAL], packed | VN_OPTIONAL, IMAGE_RANK);
}

/* A tile is up to VN_CHUNK channels of a stretch of pixels. */
static void depthwise_plan(struct vn_step *step)
{
	u32 channels = step->insn->dim[DIM_CHANNELS];

	/* Long enough for the inside of a small image's row to be one call. */
	vn_walk_plan(step, DIM_CHANNELS, DIV_ROUND_UP(min(channels, VN_CHUNK), 4));
	step->tiles *= DIV_ROUND_UP(channels, VN_CHUNK);
	step->flops = 2 * vn_volume(step->insn, IMAGE_RANK) * taps_of(step->insn);
}

/* How many outputs, from @output on, have the same taps inside the image as it has. */
static u32 outputs_alike(const struct vneuron_window *window, u32 output)
{
	long first, last;

	if (!vn_window_tap(window, output, 0, &first) ||
	    !vn_window_tap(window, output, window->size - 1, &last))
		return 1;
	return (u32)(window->input - 1 - last) / window->stride + 1;
}

/* Lists the taps of the window at @index that fall inside the image, and returns how many. */
static u32 find_taps(struct vn_tap *taps, const struct vneuron_instruction *insn,
		     const struct vn_worker *worker, const u32 *index)
{
	const struct vneuron_window *window = insn->param.conv.window;
	const s32 *stride = insn->src[LEFT].stride;
	long channel = index[DIM_CHANNELS], pitch = insn->src[RIGHT].stride[0], y, x;
	const float *weights = vn_element(worker, &insn->src[RIGHT], channel);
	const float *image = vn_element(worker, &insn->src[LEFT],
					(long)index[DIM_IMAGES] * stride[DIM_IMAGES] + channel);
	u32 count = 0;

	for (u32 tap_y = 0; tap_y < window[0].size; tap_y++) {
		if (!vn_window_tap(&window[0], index[DIM_HEIGHT], tap_y, &y))
			continue;
		for (u32 tap_x = 0; tap_x < window[1].size; tap_x++)
			if (vn_window_tap(&window[1], index[DIM_WIDTH], tap_x, &x))
				taps[count++] = (struct vn_tap){
					.values = image +
						  (y * stride[DIM_HEIGHT] + x * stride[DIM_WIDTH]),
					.weights = weights +
						   ((long)tap_y * window[1].size + tap_x) * pitch,
				};
	}
	return count;
}

/* Computes @windows, whose pixels and channels are counted, from the output at @at on. */
static bool weigh(const struct vneuron_instruction *insn, struct vn_worker *worker,
		  const struct vn_walk *at, struct vn_windows *windows)
{
	struct vn_gemm_finish finish = vn_epilogue_finish(insn);

	windows->tap_count = find_taps(worker->scratch, insn, worker, at->index);
	windows->dst = vn_walk_element(at, worker, &insn->dst);
	finish.bias = vn_optional_element(worker, &insn->src[BIAS], at->index[DIM_CHANNELS]);
	if (insn->src[RESIDUAL].dtype) {
		finish.residual = vn_walk_element(at, worker, &insn->src[RESIDUAL]);
		finish.residual_stride = insn->src[RESIDUAL].stride[DIM_WIDTH];
	}
	worker->kernels->weigh_taps(windows, &finish);
	return vn_finish_rows(worker, insn->function, &finish, windows->dst, windows->dst_stride,
			      windows->pixels, windows->channels);
}

static long pixel_cost(const struct vneuron_instruction *insn, const struct vn_kernels *kernels,
		       u32 channels)
{
	return (taps_of(insn) + 2L) * (vn_access_ns(1, channels) +
				       2 * channels * kernels->simple_ns / kernels->macs_per_ns);
}

/* Computes @count channels, from @channel on, of one stretch of pixels. */
static bool weigh_stretch(const struct vn_step *step, struct vn_worker *worker, u64 stretch,
			  u32 channel, u32 count)
{
	const struct vneuron_instruction *insn = step->insn;
	const struct vneuron_window *across = &insn->param.conv.window[1];
	long pixel_ns = pixel_cost(insn, worker->kernels, count);
	struct vn_windows windows = {
		.taps = worker->scratch,
		.channels = count,
		.values_stride = (long)across->stride * insn->src[LEFT].stride[DIM_WIDTH],
		.dst_stride = insn->dst.stride[DIM_WIDTH],
	};
	struct vn_walk walk;

	vn_walk_start(&walk, step, DIM_CHANNELS, stretch);
	while (vn_walk_next(&walk, DIV_ROUND_UP(VN_SECTION_NS, pixel_ns))) {
		u32 end = walk.index[DIM_WIDTH] + walk.run;
		struct vn_walk at = walk;

		if (!vn_spend(worker, walk.run * pixel_ns))
			return false;
		at.axes = IMAGE_RANK;
		at.index[DIM_CHANNELS] = channel;
		for (u32 *x = &at.index[DIM_WIDTH]; *x < end; *x += windows.pixels) {
			windows.pixels = min(outputs_alike(across, *x), end - *x);
			if (!weigh(insn, worker, &at, &windows))
				return false;
		}
	}
	return true;
}

static int depthwise_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	u32 channels = step->insn->dim[DIM_CHANNELS], parts = DIV_ROUND_UP(channels, VN_CHUNK);
	u32 first = tile % parts * VN_CHUNK, end = min(first + VN_CHUNK, channels);
	u32 width = VN_CHUNK;

	/* Without SIMD, one pixel under a large window is more than a section's work. */
	while (pixel_cost(step->insn, worker->kernels, width) > VN_SECTION_NS)
		width /= 2;
	for (u32 channel = first; channel < end; channel += width)
		if (!weigh_stretch(step, worker, tile / parts, channel, min(end - channel, width)))
			return -EINTR;
	return 0;
}

VN_DEFINE_OP(depthwise, depthwise_plan, IMAGE_RANK, sizeof(struct vneuron_conv));
