/* SPDX-License-Identifier: MIT */
/* Each opcode has a file, in which what is verified stands next to what relies on it. */
#ifndef VN_OP_H
#define VN_OP_H

#include "chip/ops/step.h"
#include "chip/ops/verify.h"

/**
 * struct vn_op - one opcode
 * @rank: the rank that it requires, or 0 for any
 * @param_size: bytes of the parameters that it reads
 * @verify: checks every operand and parameter that @run will use
 * @plan: cuts a verified step into tiles
 * @run: computes one tile, inside an FPU section; see vn_step_run()
 */
struct vn_op {
	u32 rank;
	u32 param_size;
	void (*verify)(struct vn_verifier *verifier, const struct vneuron_instruction *insn);
	void (*plan)(struct vn_step *step);
	int (*run)(const struct vn_step *step, struct vn_worker *worker, u64 tile);
};

extern const struct vn_op vn_copy_op;
extern const struct vn_op vn_elementwise_op;
extern const struct vn_op vn_gather_op;
extern const struct vn_op vn_reduce_op;
extern const struct vn_op vn_normalize_op;
extern const struct vn_op vn_matmul_op;
extern const struct vn_op vn_conv_op;
extern const struct vn_op vn_pooling_op;
extern const struct vn_op vn_spread_op;
extern const struct vn_op vn_collect_op;
extern const struct vn_op vn_depthwise_op;
extern const struct vn_op vn_scatter_op;

/* The product of the first @axes dimensions of a verified instruction. */
static inline u64 vn_volume(const struct vneuron_instruction *insn, u32 axes)
{
	u64 volume = 1;

	for (u32 axis = 0; axis < axes; axis++)
		volume *= insn->dim[axis];
	return volume;
}

/* Where tap @tap of output @output falls; false if that is outside the image. */
static inline bool vn_window_tap(const struct vneuron_window *window, u32 output, u32 tap,
				 long *position)
{
	*position = (long)output * window->stride + (long)tap * window->dilation - window->pad;
	return *position >= 0 && *position < window->input;
}

#endif
