// SPDX-License-Identifier: MIT
/* A convolution with a filter for each channel. As a product, it would fill one column of 16. */
#include "chip/ops/chunk.h"
#include "chip/ops/product.h"

enum {
	DIM_IMAGES,
	DIM_HEIGHT,
	DIM_WIDTH,
	DIM_CHANNELS,
	DEPTHWISE_RANK
};
enum {
	IMAGE,
	WEIGHTS,
	BIAS,
	RESIDUAL
};

static u32 taps_of(const struct vneuron_instruction *insn)
{
	return insn->param.conv.window[0].size * insn->param.conv.window[1].size;
}

static void depthwise_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	const struct vneuron_window *window = insn->param.conv.window;
	u32 packed = VN_FLOAT32 | VN_PACKED, channels = insn->dim[DIM_CHANNELS];

	vn_product_verify_epilogue(verifier, &insn->param.conv.epilogue);
	vn_verify_window(verifier, window, 1);
	vn_require(verifier, taps_of(insn) <= VNEURON_MAX_DEPTHWISE_TAPS, VNEURON_REJECT_SHAPE);
	vn_verify_leading(verifier, &insn->dst, packed, DEPTHWISE_RANK);
	vn_verify_shaped(verifier, &insn->src[IMAGE], packed, insn->dim[DIM_IMAGES],
			 window[0].input, window[1].input, channels);
	vn_verify_shaped(verifier, &insn->src[WEIGHTS], packed, taps_of(insn), channels);
	vn_verify_shaped(verifier, &insn->src[BIAS], packed | VN_OPTIONAL, channels);
	vn_verify_leading(verifier, &insn->src[RESIDUAL], packed | VN_OPTIONAL, DEPTHWISE_RANK);
}

static void depthwise_plan(struct vn_step *step)
{
	vn_walk_plan(step, DEPTHWISE_RANK, 1);
	step->flops = 2 * vn_volume(step->insn, DEPTHWISE_RANK) * taps_of(step->insn);
}

/* Lists the taps of the run's window that fall inside the image, and returns how many. */
static u32 find_taps(struct vn_tap *taps, const struct vneuron_instruction *insn,
		     const struct vn_worker *worker, const struct vn_walk *walk)
{
	const struct vneuron_window *window = insn->param.conv.window;
	const s32 *stride = insn->src[IMAGE].stride;
	long channel = walk->index[DIM_CHANNELS], pitch = insn->src[WEIGHTS].stride[0], y, x;
	const float *weights = vn_element(worker, &insn->src[WEIGHTS], channel);
	const float *image =
		vn_element(worker, &insn->src[IMAGE],
			   (long)walk->index[DIM_IMAGES] * stride[DIM_IMAGES] + channel);
	u32 count = 0;

	for (u32 tap_y = 0; tap_y < window[0].size; tap_y++) {
		if (!vn_window_tap(&window[0], walk->index[DIM_HEIGHT], tap_y, &y))
			continue;
		for (u32 tap_x = 0; tap_x < window[1].size; tap_x++)
			if (vn_window_tap(&window[1], walk->index[DIM_WIDTH], tap_x, &x))
				taps[count++] = (struct vn_tap){
					.values = image +
						  (y * stride[DIM_HEIGHT] + x * stride[DIM_WIDTH]),
					.weights = weights +
						   ((long)tap_y * window[1].size + tap_x) * pitch,
				};
	}
	return count;
}

static int depthwise_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	struct vn_gemm_finish finish = vn_epilogue_finish(insn->function,
							  &insn->param.conv.epilogue);
	struct vn_map map = { .function = insn->function };
	struct vn_tap *taps = worker->scratch;
	struct vn_walk walk;

	vn_walk_start(&walk, step, DEPTHWISE_RANK, tile);
	while (vn_walk_next(&walk, VN_CHUNK)) {
		float *dst = vn_walk_element(&walk, worker, &insn->dst);

		if (!vn_spend(worker, taps_of(insn) * (VN_MISS_NS + 1L +
						       walk.run / worker->kernels->macs_per_ns)))
			return -EINTR;
		finish.bias = vn_optional_element(worker, &insn->src[BIAS],
						  walk.index[DIM_CHANNELS]);
		if (insn->src[RESIDUAL].dtype)
			finish.residual = vn_walk_element(&walk, worker, &insn->src[RESIDUAL]);
		worker->kernels->weigh_taps(dst, taps, find_taps(taps, insn, worker, &walk),
					    &finish, walk.run);

		map.dst = dst;
		map.src[0] = dst;
		map.count = walk.run;
		if (!vn_finish_applies(insn->function) && !vn_chunk_map(worker, true, &map))
			return -EINTR;
	}
	return 0;
}

const struct vn_op vn_depthwise_op = {
	.rank = DEPTHWISE_RANK,
	.param_size = sizeof(struct vneuron_conv),
	.verify = depthwise_verify,
	.plan = depthwise_plan,
	.run = depthwise_run,
};
