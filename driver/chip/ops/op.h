/* SPDX-License-Identifier: MIT */
/* Each opcode has a file, in which what is verified stands next to what relies on it. */
#ifndef VN_OP_H
#define VN_OP_H

#include "chip/ops/step.h"
#include "chip/ops/verify.h"

struct vn_op {
	u32 rank;	/* that it requires, or 0 for any */
	u32 param_size; /* bytes of the parameters that it reads */
	/* Checks every operand and parameter that @run will use. */
	void (*verify)(struct vn_verifier *verifier, const struct vneuron_instruction *insn);
	void (*plan)(struct vn_step *step); /* cuts a verified step into tiles */
	int (*run)(const struct vn_step *step, struct vn_worker *worker, u64 tile);
};

/* Opcodes of one @kind are planned and run by the same code. */
#define VN_DEFINE_OP(name, kind, rank, param_size)                                          \
	const struct vn_op vn_##name##_op = { rank, param_size, name##_verify, kind##_plan, \
					      kind##_run }

extern const struct vn_op vn_copy_op, vn_elementwise_op, vn_gather_op, vn_reduce_op,
	vn_normalize_op, vn_matmul_op, vn_conv_op, vn_pooling_op, vn_spread_op, vn_collect_op,
	vn_depthwise_op, vn_scatter_op, vn_attention_op;

/* The sources of an opcode that has an epilogue. A convolution's image is on the left. */
enum { LEFT, RIGHT, BIAS, RESIDUAL };
/* The first dimensions of an opcode that works on images. */
enum { DIM_IMAGES, DIM_HEIGHT, DIM_WIDTH, DIM_CHANNELS, IMAGE_RANK };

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
