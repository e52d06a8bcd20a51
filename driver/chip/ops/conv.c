// SPDX-License-Identifier: MIT
/*
 * A convolution is one product for each group. Its left matrix has a row for each
 * output pixel, holding that pixel's window, and is gathered a block at a time.
 */
#include "chip/ops/product.h"

enum {
	DIM_IMAGES,
	DIM_HEIGHT,
	DIM_WIDTH,
	DIM_GROUPS,
	DIM_OUTPUTS,
	DIM_INPUTS,
	CONV_RANK
};
enum {
	IMAGE,
	WEIGHTS,
	BIAS,
	RESIDUAL
};

struct pixel {
	u32 image;
	u32 y;
	u32 x;
};

/* A place in a window, which runs over rows of taps, then taps, then channels. */
struct tap {
	u32 y;
	u32 x;
	u32 channel;
};

static struct vn_product_shape shape_of(const struct vneuron_instruction *insn)
{
	const struct vneuron_window *window = insn->param.conv.window;

	return (struct vn_product_shape){
		.batches = insn->dim[DIM_GROUPS],
		.rows = vn_volume(insn, DIM_GROUPS),
		.columns = insn->dim[DIM_OUTPUTS],
		.depth = window[0].size * window[1].size * insn->dim[DIM_INPUTS],
	};
}

static void conv_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	const struct vneuron_window *window = insn->param.conv.window;
	struct vn_product_shape shape = shape_of(insn);
	u64 outputs = shape.batches * shape.columns;
	u32 packed = VN_FLOAT32 | VN_PACKED;

	vn_product_verify_epilogue(verifier, &insn->param.conv.epilogue);
	vn_verify_window(verifier, window, insn->dim[DIM_INPUTS]);
	vn_verify_shaped(verifier, &insn->dst, packed, shape.rows, outputs);
	vn_verify_shaped(verifier, &insn->src[IMAGE], packed, insn->dim[DIM_IMAGES],
			 window[0].input, window[1].input, shape.batches * insn->dim[DIM_INPUTS]);
	vn_require(verifier, insn->src[WEIGHTS].layout == VNEURON_LAYOUT_PANELS,
		   VNEURON_REJECT_LAYOUT);
	vn_verify_shaped(verifier, &insn->src[WEIGHTS], VN_FLOAT32 | VN_PANELS_ALLOWED,
			 shape.batches, shape.depth, shape.columns);
	vn_verify_shaped(verifier, &insn->src[BIAS], packed | VN_OPTIONAL, outputs);
	vn_verify_shaped(verifier, &insn->src[RESIDUAL], packed | VN_OPTIONAL, shape.rows, outputs);
}

static void conv_plan(struct vn_step *step)
{
	vn_product_plan(step, shape_of(step->insn), true);
}

/* Writes @depth elements of @pixel's window, from @tap on. @group is its first channel of image 0. */
static void gather_window(const struct vneuron_instruction *insn, const float *group,
			  struct pixel pixel, struct tap tap, float *row, u32 depth)
{
	const struct vneuron_window *window = insn->param.conv.window;
	const s32 *stride = insn->src[IMAGE].stride;
	const float *image = group + (long)pixel.image * stride[DIM_IMAGES];
	u32 channels = insn->dim[DIM_INPUTS];
	bool taps_adjoin = window[1].dilation == 1 && stride[DIM_WIDTH] == (s32)channels;

	while (depth) {
		u32 taps = 1, count;
		long y, x;
		bool inside = vn_window_tap(&window[0], pixel.y, tap.y, &y) &&
			      vn_window_tap(&window[1], pixel.x, tap.x, &x);

		if (inside && taps_adjoin)
			taps = min_t(long, window[1].size - tap.x, window[1].input - x);
		count = min(taps * channels - tap.channel, depth);
		if (inside)
			memcpy(row,
			       image + y * stride[DIM_HEIGHT] + x * stride[DIM_WIDTH] + tap.channel,
			       count * sizeof(u32));
		else
			memset(row, 0, count * sizeof(u32));

		row += count;
		depth -= count;
		tap.channel = 0;
		tap.x += taps;
		if (tap.x == window[1].size) {
			tap.x = 0;
			tap.y++;
		}
	}
}

static bool gather_windows(const struct vn_product *product, struct vn_worker *worker, float *block,
			   u32 first, u32 depth)
{
	const struct vneuron_instruction *insn = product->insn;
	u32 channels = insn->dim[DIM_INPUTS], taps_across = insn->param.conv.window[1].size;
	u32 height = insn->dim[DIM_HEIGHT], width = insn->dim[DIM_WIDTH];
	const float *group = vn_element(worker, &insn->src[IMAGE], (long)product->batch * channels);
	long row_ns = (depth / channels + 2L) * VN_MISS_NS + depth / 4;
	struct tap tap = {
		.y = first / channels / taps_across,
		.x = first / channels % taps_across,
		.channel = first % channels,
	};
	struct pixel pixel = {
		.image = product->row / width / height,
		.y = product->row / width % height,
		.x = product->row % width,
	};

	for (long row = 0; row < product->rows; row++) {
		if (!vn_spend(worker, row_ns))
			return false;
		gather_window(insn, group, pixel, tap, block + row * VN_GATHER_STRIDE, depth);
		if (++pixel.x < width)
			continue;
		pixel.x = 0;
		if (++pixel.y == height) {
			pixel.y = 0;
			pixel.image++;
		}
	}
	return true;
}

static int conv_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	const struct vneuron_operand *src = insn->src;
	struct vn_product product;
	long group, row, channel;

	vn_product_locate(&product, step, shape_of(insn), tile);
	group = (long)product.batch;
	row = (long)product.row;
	channel = group * insn->dim[DIM_OUTPUTS] + product.column;

	product.epilogue = &insn->param.conv.epilogue;
	product.gather = gather_windows;
	product.right = vn_element(worker, &src[WEIGHTS], group * src[WEIGHTS].stride[0]);
	product.dst_stride = insn->dst.stride[0];
	product.dst = vn_element(worker, &insn->dst, row * product.dst_stride + channel);
	product.bias = vn_optional_element(worker, &src[BIAS], channel);
	product.residual_stride = src[RESIDUAL].stride[0];
	product.residual = vn_optional_element(worker, &src[RESIDUAL],
					       row * product.residual_stride + channel);
	return vn_product_run(&product, worker);
}

const struct vn_op vn_conv_op = {
	.rank = CONV_RANK,
	.param_size = sizeof(struct vneuron_conv),
	.verify = conv_verify,
	.plan = conv_plan,
	.run = conv_run,
};
