// SPDX-License-Identifier: MIT
/* The two ends of a Winograd convolution. Between them stands an ordinary MATMUL. */
#include "chip/ops/chunk.h"
#include "chip/ops/product.h"

/* One call of a kernel moves 72 rows of this length. */
#define MAX_CHANNELS 128U
#define PACKED (VN_FLOAT32 | VN_PACKED)

static u32 points_of(const struct vneuron_instruction *insn)
{
	u32 side = insn->param.winograd.tile + 2;

	return side * side;
}

static void verify_image(struct vn_verifier *verifier, const struct vneuron_operand *image,
			 u32 rules)
{
	const struct vneuron_instruction *insn = verifier->insn;
	const u32 *size = insn->param.winograd.size;

	vn_verify_shaped(verifier, image, rules, insn->dim[DIM_IMAGES], size[0], size[1],
			 insn->dim[DIM_CHANNELS]);
}

static void verify_ends(struct vn_verifier *verifier, const struct vneuron_operand *image,
			const struct vneuron_operand *points)
{
	const struct vneuron_instruction *insn = verifier->insn;
	const struct vneuron_winograd *param = &insn->param.winograd;

	vn_require(verifier, param->tile == 2 || param->tile == VN_TILE_SIDE, VNEURON_REJECT_SHAPE);
	for (u32 axis = 0; axis < 2; axis++)
		vn_require(verifier,
			   param->size[axis] >= 1 && param->size[axis] <= VNEURON_MAX_DIM &&
				   param->pad[axis] <= VNEURON_MAX_DIM,
			   VNEURON_REJECT_SHAPE);
	vn_verify_function(verifier, true, param->scalars);
	verify_image(verifier, image, PACKED);
	vn_verify_shaped(verifier, points, PACKED, points_of(insn), vn_volume(insn, DIM_CHANNELS),
			 insn->dim[DIM_CHANNELS]);
}

static void spread_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	vn_require(verifier, insn->function == VNEURON_FN_IDENTITY, VNEURON_REJECT_FUNCTION);
	verify_ends(verifier, &insn->src[0], &insn->dst);
}

static void collect_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	const u32 *pad = insn->param.winograd.pad;

	vn_require(verifier,
		   insn->function == VNEURON_FN_IDENTITY || insn->function == VNEURON_FN_CLIP,
		   VNEURON_REJECT_FUNCTION);
	vn_require(verifier, !pad[0] && !pad[1], VNEURON_REJECT_RESERVED);
	verify_ends(verifier, &insn->dst, &insn->src[0]);
	vn_verify_shaped(verifier, &insn->src[BIAS], PACKED | VN_OPTIONAL, insn->dim[DIM_CHANNELS]);
	verify_image(verifier, &insn->src[RESIDUAL], PACKED | VN_OPTIONAL);
}

static void winograd_plan(struct vn_step *step)
{
	vn_walk_plan(step, IMAGE_RANK, 8);
	step->flops = 4 * points_of(step->insn) * vn_volume(step->insn, IMAGE_RANK);
}

/* Lists the square of @side pixels of the run's tile, with @outside for those beyond the image. */
static void find_pixels(float **pixels, const struct vneuron_winograd *param,
			const struct vn_walk *walk, const struct vn_worker *worker,
			const struct vneuron_operand *image, long side, float *outside)
{
	long top = (long)walk->index[DIM_HEIGHT] * param->tile - param->pad[0];
	long left = (long)walk->index[DIM_WIDTH] * param->tile - param->pad[1];
	const s32 *stride = image->stride;
	float *origin = vn_element(worker, image,
				   (long)walk->index[DIM_IMAGES] * stride[DIM_IMAGES] +
					   walk->index[DIM_CHANNELS]);

	for (long y = top; y < top + side; y++)
		for (long x = left; x < left + side; x++)
			*pixels++ =
				y >= 0 && y < param->size[0] && x >= 0 && x < param->size[1] ?
					origin + (y * stride[DIM_HEIGHT] + x * stride[DIM_WIDTH]) :
					outside;
}

static int winograd_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	const struct vneuron_winograd *param = &insn->param.winograd;
	bool spreads = insn->opcode == VNEURON_OP_SPREAD;
	const struct vneuron_operand *src = insn->src, *points = spreads ? &insn->dst : src;
	float *zeroes = memset(vn_staging(worker, 0), 0, MAX_CHANNELS * sizeof(u32));
	struct vn_patch patch = { param->tile, .point_stride = points->stride[0] };
	struct vn_walk walk;

	patch.finish = vn_finish_of(insn->function, (struct vneuron_epilogue){ 0, param->scalars });
	vn_walk_start(&walk, step, IMAGE_RANK, tile);
	while (vn_walk_next(&walk, MAX_CHANNELS)) {
		long row = (long)walk.index[DIM_IMAGES] * insn->dim[DIM_HEIGHT] +
			   walk.index[DIM_HEIGHT];
		long number = row * insn->dim[DIM_WIDTH] + walk.index[DIM_WIDTH];
		long channel = walk.index[DIM_CHANNELS];
		/* Two passes of at most six multiply-adds for each point, and its two rows. */
		long ns = 2L * VN_MISS_NS + 12L * walk.run / worker->kernels->macs_per_ns;

		if (!vn_spend(worker, points_of(insn) * ns))
			return -EINTR;
		patch.channels = walk.run;
		patch.points = vn_element(worker, points, number * points->stride[1] + channel);
		patch.next = number + 1UL < vn_volume(insn, DIM_CHANNELS) ? points->stride[1] : 0;
		patch.finish.bias = vn_optional_element(worker, &src[BIAS], channel);
		if (src[RESIDUAL].dtype)
			find_pixels(patch.residuals, param, &walk, worker, &src[RESIDUAL],
				    patch.tile, NULL);
		if (spreads)
			find_pixels(patch.pixels, param, &walk, worker, src, patch.tile + 2L,
				    zeroes);
		else
			find_pixels(patch.pixels, param, &walk, worker, &insn->dst, patch.tile,
				    NULL);
		(spreads ? worker->kernels->spread : worker->kernels->collect)(&patch);
	}
	return 0;
}

VN_DEFINE_OP(spread, winograd, IMAGE_RANK, sizeof(struct vneuron_winograd));
VN_DEFINE_OP(collect, winograd, IMAGE_RANK, sizeof(struct vneuron_winograd));
