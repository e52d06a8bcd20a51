// SPDX-License-Identifier: MIT
/*
 * A convolution is one product for each group. Its left matrix has a row for each
 * output pixel, holding that pixel's window. It is never written out: the kernel
 * gets the address of each tap, and reads the image where it lies.
 */
#include "chip/ops/product.h"

/* With fewer channels, a tap is too short to be a segment of its own. */
#define FEW_CHANNELS 32U

enum { DIM_GROUPS = DIM_CHANNELS, DIM_OUTPUTS, DIM_INPUTS, CONV_RANK };

/* The taps in one segment: a whole row of the window, if they are short and adjoin. */
static u32 joined_taps(const struct vneuron_instruction *insn)
{
	const struct vneuron_window *across = &insn->param.conv.window[1];
	u32 channels = insn->dim[DIM_INPUTS];

	return channels < FEW_CHANNELS && across->size <= VN_BLOCK_DEPTH / channels &&
			       across->dilation == 1 &&
			       insn->src[LEFT].stride[DIM_WIDTH] == (s32)channels ?
		       across->size :
		       1;
}

static struct vn_product_shape shape_of(const struct vneuron_instruction *insn)
{
	const struct vneuron_window *window = insn->param.conv.window;
	u32 taps = joined_taps(insn);

	return (struct vn_product_shape){
		.batches = insn->dim[DIM_GROUPS],
		.rows = vn_volume(insn, DIM_GROUPS),
		.columns = insn->dim[DIM_OUTPUTS],
		.segments = window[0].size * (window[1].size / taps),
		.length = taps * insn->dim[DIM_INPUTS],
		.right = &insn->src[RIGHT],
	};
}

static void conv_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	const struct vneuron_window *window = insn->param.conv.window;
	u64 groups = insn->dim[DIM_GROUPS], outputs = groups * insn->dim[DIM_OUTPUTS];
	u32 depth = window[0].size * window[1].size * insn->dim[DIM_INPUTS];
	bool bytes = insn->flags == VNEURON_DOT_BYTES;
	u32 factors = VN_TYPE(bytes ? VNEURON_DTYPE_INT32 : VNEURON_DTYPE_FLOAT32);
	u32 panels = bytes ? VN_OR(VNEURON_LAYOUT_PANELS) : VN_OR_PANELS;
	u32 reals = VN_FLOAT32 | VN_PACKED,
	    ends = reals | (bytes ? VN_TYPE(VNEURON_DTYPE_UINT8) : 0);
	u64 pixels = vn_volume(insn, DIM_GROUPS);

	verifier->flags_taken = VN_ROUNDINGS | BIT(VNEURON_DOT_BYTES);
	vn_product_verify_epilogue(verifier, false);
	vn_verify_window(verifier, window, insn->dim[DIM_INPUTS]);
	vn_verify_shaped(verifier, &insn->dst, ends | factors, pixels, outputs);
	if (bytes)
		vn_verify_shaped(verifier, &insn->src[BIAS], reals, 3, outputs);
	else
		vn_verify_shaped(verifier, &insn->src[BIAS], reals | VN_OPTIONAL, outputs);
	vn_verify_shaped(verifier, &insn->src[RESIDUAL], ends | VN_OPTIONAL, pixels, outputs);
	vn_verify_shaped(verifier, &insn->src[LEFT], factors | VN_PACKED, insn->dim[DIM_IMAGES],
			 window[0].input, window[1].input, groups * insn->dim[DIM_INPUTS]);
	vn_require(verifier, insn->src[RIGHT].layout, VNEURON_REJECT_LAYOUT);
	vn_verify_shaped(verifier, &insn->src[RIGHT], factors | panels, groups, depth,
			 insn->dim[DIM_OUTPUTS]);
}

static void conv_plan(struct vn_step *step)
{
	vn_product_plan(step, shape_of(step->insn), VN_NARROWEST_TILE);
}

/* Output pixels side by side, which are @count rows of the tile from @row on. */
struct run {
	long row;
	u32 count;
	u32 image;
	u32 y;
	u32 x;
};

/* Copies the @taps pixels of @line from @x on, of which some are beyond its ends. */
static const float *pad_taps(float *copy, const struct vneuron_instruction *insn, const float *line,
			     long x, long taps)
{
	long channels = insn->dim[DIM_INPUTS], width = insn->param.conv.window[1].input;
	long first = max(x, 0L), end = min(x + taps, width);

	memset(copy, 0, taps * channels * sizeof(u32));
	memcpy(copy + (first - x) * channels, line + first * channels,
	       (end - first) * channels * sizeof(u32));
	return copy;
}

static void find_segment(const struct vn_product *product, struct vn_worker *worker,
			 const struct vn_block *block, u32 segment, const struct run *run)
{
	const struct vneuron_instruction *insn = product->insn;
	const struct vneuron_window *window = insn->param.conv.window;
	u32 taps = joined_taps(insn), tap = (block->first_segment + segment) * taps;
	struct vn_product_scratch *scratch = worker->scratch;
	const float **starts = &scratch->starts[segment][run->row], *line;
	const s32 *stride = insn->src[LEFT].stride;
	long y, x, width = window[1].input, step = window[1].stride, pitch = stride[DIM_WIDTH];

	if (!vn_window_tap(&window[0], run->y, tap / window[1].size, &y)) {
		for (u32 i = 0; i < run->count; i++)
			starts[i] = scratch->zeroes;
		return;
	}
	line = vn_element(worker, &insn->src[LEFT],
			  (long)run->image * stride[DIM_IMAGES] + y * stride[DIM_HEIGHT] +
				  (long)product->batch * insn->dim[DIM_INPUTS] + block->offset);
	vn_window_tap(&window[1], run->x, tap % window[1].size, &x);
	for (u32 i = 0; i < run->count; i++, x += step) {
		if (likely(x >= 0 && x + taps <= width))
			starts[i] = line + x * pitch;
		else if (x + taps <= 0 || x >= width)
			starts[i] = scratch->zeroes;
		else
			starts[i] = pad_taps(scratch->left[run->row + i] +
						     (long)segment * block->length,
					     insn, line, x, taps);
	}
}

static bool find_windows(const struct vn_product *product, struct vn_worker *worker,
			 const struct vn_block *block)
{
	u32 height = product->insn->dim[DIM_HEIGHT], width = product->insn->dim[DIM_WIDTH];
	struct vn_product_scratch *scratch = worker->scratch;
	/* Only joined taps are ever copied. */
	long pixel_ns = joined_taps(product->insn) > 1 ? VN_MISS_NS + block->length / 8 : 2;
	struct run run = {};

	memset(scratch->zeroes, 0, block->length * sizeof(u32));
	for (; run.row < product->rows; run.row += run.count) {
		u64 pixel = product->row + run.row;

		run.image = pixel / width / height;
		run.y = pixel / width % height;
		run.x = pixel % width;
		run.count = min_t(long, width - run.x, product->rows - run.row);
		for (u32 segment = 0; segment < block->segments; segment++) {
			if (!vn_spend(worker, VN_MISS_NS + run.count * pixel_ns))
				return false;
			find_segment(product, worker, block, segment, &run);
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

	vn_product_locate(&product, step, worker, shape_of(insn), tile);
	group = (long)product.batch;
	row = (long)product.row;
	channel = group * insn->dim[DIM_OUTPUTS] + product.column;

	product.find_rows = find_windows;
	product.right = vn_element(worker, &src[RIGHT], group * src[RIGHT].stride[0]);
	product.next_right = vn_element(worker, &src[RIGHT],
					(group + 1) % insn->dim[DIM_GROUPS] * src[RIGHT].stride[0]);
	product.dst_stride = insn->dst.stride[0];
	product.dst = vn_element(worker, &insn->dst, row * product.dst_stride + channel);
	product.finish.bias = vn_optional_element(worker, &src[BIAS], channel);
	product.finish.residual_stride = src[RESIDUAL].stride[0];
	product.finish.residual = vn_optional_element(
		worker, &src[RESIDUAL], row * product.finish.residual_stride + channel);
	return vn_product_run(&product, worker);
}

VN_DEFINE_OP(conv, conv, CONV_RANK, sizeof(struct vneuron_byte_conv));
