// SPDX-License-Identifier: MIT
#include "chip/ops/verify.h"

static void require_zero(struct vn_verifier *verifier, const void *start, size_t size)
{
	vn_require(verifier, !memchr_inv(start, 0, size), VNEURON_REJECT_RESERVED);
}

static bool is_dimension(u32 size)
{
	return size >= 1 && size <= VNEURON_MAX_DIM;
}

void vn_verify_shape(struct vn_verifier *verifier, u32 required_rank)
{
	const struct vneuron_instruction *insn = verifier->insn;
	u64 volume = 1;

	vn_require(verifier, insn->rank >= 1 && insn->rank <= VNEURON_MAX_RANK,
		   VNEURON_REJECT_SHAPE);
	vn_require(verifier, !required_rank || insn->rank == required_rank, VNEURON_REJECT_SHAPE);

	for (u32 axis = 0; axis < VNEURON_MAX_RANK; axis++) {
		u64 size = insn->dim[axis];

		if (axis >= insn->rank) {
			vn_require(verifier, !size, VNEURON_REJECT_RESERVED);
			continue;
		}
		vn_require(verifier, is_dimension(size), VNEURON_REJECT_SHAPE);
		vn_require(verifier, !check_mul_overflow(volume, size, &volume),
			   VNEURON_REJECT_SHAPE);
	}
	vn_require(verifier, volume <= VNEURON_MAX_VOLUME, VNEURON_REJECT_SHAPE);
}

/* How many elements an operand reaches on either side of its offset. */
struct reach {
	u64 before;
	u64 after;
};

static void add_axis(struct vn_verifier *verifier, struct reach *reach, u64 size, s64 stride)
{
	u64 *side = stride < 0 ? &reach->before : &reach->after;
	u64 span = 0, step = stride < 0 ? -stride : stride;

	vn_require(verifier,
		   !check_mul_overflow(size - 1, step, &span) &&
			   !check_add_overflow(*side, span, side),
		   VNEURON_REJECT_BOUNDS);
}

/* @reach covers what the caller knows to lie around each element of the strided @shape. */
static void verify_strided(struct vn_verifier *verifier, const struct vneuron_operand *operand,
			   u32 rank, const u64 *shape, struct reach reach)
{
	u32 element_size = vneuron_dtype_size(operand->dtype);
	u64 slot_size;

	if (operand != &verifier->insn->dst)
		verifier->sources_seen |= BIT(operand - verifier->insn->src);

	vn_require(verifier, element_size, VNEURON_REJECT_DTYPE);
	vn_require(verifier, operand->slot < verifier->slot_count, VNEURON_REJECT_BOUNDS);
	if (!element_size || verifier->reject)
		return;

	vn_require(verifier, operand->offset % element_size == 0, VNEURON_REJECT_LAYOUT);
	vn_require(verifier, !operand->pad || operand->layout == VNEURON_LAYOUT_BLOCKS,
		   VNEURON_REJECT_RESERVED);
	require_zero(verifier, operand->stride + rank, (VNEURON_MAX_RANK - rank) * sizeof(s32));

	for (u32 axis = 0; axis < rank; axis++)
		add_axis(verifier, &reach, shape[axis], operand->stride[axis]);
	slot_size = verifier->slot_sizes[array_index_nospec(operand->slot, verifier->slot_count)];
	vn_require(verifier,
		   operand->offset <= slot_size && reach.before <= operand->offset / element_size &&
			   reach.after <= (slot_size - operand->offset) / element_size,
		   VNEURON_REJECT_BOUNDS);
}

/* Returns the elements in one panel of @depth, if it is sound. */
static u64 verify_panel(struct vn_verifier *verifier, const struct vneuron_operand *operand,
			u64 depth)
{
	const struct vneuron_blocks *blocks = &operand->blocks;
	u32 size = vneuron_dtype_size(operand->dtype);

	vn_require(verifier, depth <= VNEURON_MAX_DEPTH, VNEURON_REJECT_SHAPE);
	vn_require(verifier,
		   (vneuron_dtype_is_float(operand->dtype) || !vn_is_narrow(operand)) &&
			   (operand->layout != VNEURON_LAYOUT_HALF_PANELS || size == sizeof(u16)),
		   VNEURON_REJECT_DTYPE);
	if (operand->layout == VNEURON_LAYOUT_BLOCKS)
		vn_require(verifier,
			   (blocks->bits == 4 || blocks->bits == 8) &&
				   blocks->has_zero_points <= 1 && blocks->depth &&
				   blocks->depth <= VNEURON_MAX_BLOCK &&
				   blocks->depth % VN_UNIT == 0 && depth % blocks->depth == 0,
			   VNEURON_REJECT_LAYOUT);
	return verifier->reject || !size ?
		       0 :
		       vn_panel_length(operand, (long)depth) * sizeof(u32) / size;
}

void vn_verify_operand(struct vn_verifier *verifier, const struct vneuron_operand *operand,
		       u32 rules, u32 rank, const u64 *shape)
{
	struct reach reach = { .after = 1 };

	if ((rules & VN_OPTIONAL) && operand->dtype == VNEURON_DTYPE_NONE)
		return;
	vn_require(verifier,
		   rules < VN_TYPE(0) || vn_is_narrow(operand) ||
			   (vneuron_dtype_size(operand->dtype) &&
			    (rules & VN_TYPE(operand->dtype))),
		   VNEURON_REJECT_DTYPE);

	if (operand->layout <= VNEURON_LAYOUT_BLOCKS && (rules & VN_OR(operand->layout))) {
		rank -= 2;
		reach.after = verify_panel(verifier, operand, shape[rank]) *
			      DIV_ROUND_UP(shape[rank + 1], VN_PANEL);
	} else {
		vn_require(verifier, operand->layout == VNEURON_LAYOUT_STRIDED,
			   VNEURON_REJECT_LAYOUT);
		vn_require(verifier, !(rules & VN_PACKED) || operand->stride[rank - 1] == 1,
			   VNEURON_REJECT_LAYOUT);
	}
	verify_strided(verifier, operand, rank, shape, reach);
}

static void widen_shape(u64 *shape, const struct vneuron_instruction *insn)
{
	for (u32 axis = 0; axis < VNEURON_MAX_RANK; axis++)
		shape[axis] = insn->dim[axis];
}

void vn_verify_leading(struct vn_verifier *verifier, const struct vneuron_operand *operand,
		       u32 rules, u32 rank)
{
	u64 shape[VNEURON_MAX_RANK];

	widen_shape(shape, verifier->insn);
	vn_verify_operand(verifier, operand, rules, rank, shape);
}

void vn_verify_indexed(struct vn_verifier *verifier, const struct vneuron_operand *operand,
		       u32 extent, s32 stride)
{
	struct reach reach = { .after = 1 };
	u64 shape[VNEURON_MAX_RANK];

	vn_require(verifier, is_dimension(extent), VNEURON_REJECT_SHAPE);
	vn_require(verifier, operand->layout == VNEURON_LAYOUT_STRIDED, VNEURON_REJECT_LAYOUT);
	add_axis(verifier, &reach, extent, stride);
	widen_shape(shape, verifier->insn);
	verify_strided(verifier, operand, verifier->insn->rank, shape, reach);
}

void vn_verify_function(struct vn_verifier *verifier, bool floats, struct vneuron_scalars scalars)
{
	u32 function = verifier->insn->function;

	vn_require(verifier, vneuron_function_takes(function, floats), VNEURON_REJECT_FUNCTION);
	if (function == VNEURON_FN_LEAKY_RELU)
		scalars.alpha = 0;
	if (function != VNEURON_FN_CLIP && function != VNEURON_FN_AFFINE)
		require_zero(verifier, &scalars, sizeof(scalars));
}

void vn_verify_window(struct vn_verifier *verifier, const struct vneuron_window *window,
		      u32 channels)
{
	u64 depth = channels;

	for (const struct vneuron_window *axis = window; axis < window + 2; axis++) {
		vn_require(verifier,
			   is_dimension(axis->input) && is_dimension(axis->size) &&
				   is_dimension(axis->stride) && is_dimension(axis->dilation) &&
				   axis->pad <= VNEURON_MAX_DIM,
			   VNEURON_REJECT_SHAPE);
		vn_require(verifier, !check_mul_overflow(depth, (u64)axis->size, &depth),
			   VNEURON_REJECT_SHAPE);
	}
	vn_require(verifier, depth <= VNEURON_MAX_DEPTH, VNEURON_REJECT_SHAPE);
}

void vn_verify_rest_is_zero(struct vn_verifier *verifier, u32 param_size)
{
	const struct vneuron_instruction *insn = verifier->insn;

	vn_require(verifier,
		   insn->flags <= VNEURON_DOT_BYTES &&
			   ((verifier->flags_taken | 1) & BIT(insn->flags)),
		   VNEURON_REJECT_RESERVED);
	require_zero(verifier, (const u8 *)&insn->param + param_size,
		     sizeof(insn->param) - param_size);
	for (u32 i = 0; i < VNEURON_MAX_SOURCES; i++)
		if (!(verifier->sources_seen & BIT(i)))
			require_zero(verifier, &insn->src[i], sizeof(insn->src[i]));
}
