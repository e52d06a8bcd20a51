// SPDX-License-Identifier: MIT
/* The two ends of a Winograd convolution. Between them stands an ordinary MATMUL. */
#include "chip/ops/chunk.h"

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

/* Moves @patch to the next run, but for its pixels, and pays for its transform. */
static int next_patch(struct vn_patch *patch, const struct vneuron_instruction *insn,
		      struct vn_walk *walk, struct vn_worker *worker,
		      const struct vneuron_operand *points)
{
	long number;

	if (!vn_walk_next(walk, MAX_CHANNELS))
		return 0;
	number = ((long)walk->index[DIM_IMAGES] * insn->dim[DIM_HEIGHT] + walk->index[DIM_HEIGHT]) *
			 insn->dim[DIM_WIDTH] +
		 walk->index[DIM_WIDTH];
	patch->tile = insn->param.winograd.tile;
	patch->channels = walk->run;
	patch->points = vn_element(worker, points,
				   number * points->stride[1] + walk->index[DIM_CHANNELS]);
	patch->point_stride = points->stride[0];
	patch->next = number + 1UL < vn_volume(insn, DIM_CHANNELS) ? points->stride[1] : 0;
	/* Two passes of at most six multiply-adds for each point, and its two rows. */
	return vn_spend(worker,
			points_of(insn) * (2L * VN_MISS_NS +
					   12L * walk->run / worker->kernels->macs_per_ns)) ?
		       1 :
		       -EINTR;
}

static int spread_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	float *zeroes = memset(vn_staging(worker, 0), 0, MAX_CHANNELS * sizeof(u32));
	struct vn_patch patch;
	struct vn_walk walk;
	int more;

	vn_walk_start(&walk, step, IMAGE_RANK, tile);
	while ((more = next_patch(&patch, insn, &walk, worker, &insn->dst)) > 0) {
		find_pixels(patch.pixels, &insn->param.winograd, &walk, worker, &insn->src[0],
			    patch.tile + 2L, zeroes);
		worker->kernels->spread(&patch);
	}
	return more;
}

static int collect_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	const struct vneuron_winograd *param = &insn->param.winograd;
	bool clips = insn->function == VNEURON_FN_CLIP;
	struct vn_patch_finish finish = {
		.low.bits = clips ? param->scalars.alpha : VN_FLOAT_MINUS_INFINITY,
		.high.bits = clips ? param->scalars.beta : VN_FLOAT_INFINITY,
	};
	struct vn_patch patch;
	struct vn_walk walk;
	int more;

	vn_walk_start(&walk, step, IMAGE_RANK, tile);
	while ((more = next_patch(&patch, insn, &walk, worker, &insn->src[0])) > 0) {
		find_pixels(patch.pixels, param, &walk, worker, &insn->dst, patch.tile, NULL);
		if (insn->src[RESIDUAL].dtype)
			find_pixels(finish.residuals, param, &walk, worker, &insn->src[RESIDUAL],
				    patch.tile, NULL);
		finish.bias = vn_optional_element(worker, &insn->src[BIAS],
						  walk.index[DIM_CHANNELS]);
		worker->kernels->collect(&patch, &finish);
	}
	return more;
}

VN_DEFINE_OP(spread, winograd_plan, IMAGE_RANK, sizeof(struct vneuron_winograd));
VN_DEFINE_OP(collect, winograd_plan, IMAGE_RANK, sizeof(struct vneuron_winograd));
