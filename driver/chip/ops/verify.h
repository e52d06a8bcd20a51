/* SPDX-License-Identifier: MIT */
/*
 * The checks that opcodes are verified with. The first failure sticks, so a
 * caller lists its rules without testing each.
 */
#ifndef VN_VERIFY_H
#define VN_VERIFY_H

#include "chip/kernels/kernels.h"

struct vn_verifier {
	const struct vneuron_instruction *insn;
	const u64 *slot_sizes;
	u32 slot_count;
	u32 sources_seen; /* a bit for each; the others must be absent */
	u32 flags_taken;  /* a bit for each that the instruction may have */
	enum vneuron_reject reject;
};

/* Rules for an operand. */
#define VN_PACKED BIT(0) /* stride 1 along the last axis */
#define VN_OPTIONAL BIT(1)
#define VN_OR(layout) (BIT(2) << (layout)) /* it may have that one, and not be strided */
#define VN_TYPE(dtype) (BIT(8) << (dtype)) /* with none of these, any will do */
#define VN_FLOAT32 VN_TYPE(VNEURON_DTYPE_FLOAT32)
#define VN_OR_PANELS (VN_OR(VNEURON_LAYOUT_PANELS) | VN_OR(VNEURON_LAYOUT_HALF_PANELS))

static inline bool vn_is_narrow(const struct vneuron_operand *operand)
{
	return operand->layout > VNEURON_LAYOUT_PANELS;
}

static inline void vn_require(struct vn_verifier *verifier, bool holds, enum vneuron_reject reject)
{
	if (!holds && !verifier->reject)
		verifier->reject = reject;
}

void vn_verify_shape(struct vn_verifier *verifier, u32 required_rank);
void vn_verify_operand(struct vn_verifier *verifier, const struct vneuron_operand *operand,
		       u32 rules, u32 rank, const u64 *shape);
/* An operand whose shape is the instruction's first @rank dimensions. */
void vn_verify_leading(struct vn_verifier *verifier, const struct vneuron_operand *operand,
		       u32 rules, u32 rank);
/* An operand of the instruction's shape, with one more axis that indices run along. */
void vn_verify_indexed(struct vn_verifier *verifier, const struct vneuron_operand *operand,
		       u32 extent, s32 stride);
void vn_verify_function(struct vn_verifier *verifier, bool floats, struct vneuron_scalars scalars);
/* Both axes of a window over @channels channels. */
void vn_verify_window(struct vn_verifier *verifier, const struct vneuron_window *window,
		      u32 channels);
void vn_verify_rest_is_zero(struct vn_verifier *verifier, u32 param_size);

/* An operand with its shape spelt out. */
#define vn_verify_shaped(verifier, operand, rules, ...)                                    \
	do {                                                                               \
		const u64 shape__[] = { __VA_ARGS__ };                                     \
                                                                                           \
		vn_verify_operand(verifier, operand, rules, ARRAY_SIZE(shape__), shape__); \
	} while (0)

#endif
