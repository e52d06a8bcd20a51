// SPDX-License-Identifier: MIT
#include "chip/ops/op.h"

/* Under a millisecond of products. A core that wakes may wait that long, or for one deeper tile. */
#define CLAIM_FLOPS (64ULL << 20)
#define MAX_CLAIM 32

static const struct vn_op *const ops[] = {
	[VNEURON_OP_COPY] = &vn_copy_op,	   [VNEURON_OP_ELEMENTWISE] = &vn_elementwise_op,
	[VNEURON_OP_GATHER] = &vn_gather_op,	   [VNEURON_OP_REDUCE] = &vn_reduce_op,
	[VNEURON_OP_NORMALIZE] = &vn_normalize_op, [VNEURON_OP_MATMUL] = &vn_matmul_op,
	[VNEURON_OP_CONV] = &vn_conv_op,	   [VNEURON_OP_POOL] = &vn_pooling_op,
	[VNEURON_OP_SPREAD] = &vn_spread_op,	   [VNEURON_OP_COLLECT] = &vn_collect_op,
	[VNEURON_OP_DEPTHWISE] = &vn_depthwise_op, [VNEURON_OP_SCATTER] = &vn_scatter_op,
	[VNEURON_OP_ATTENTION] = &vn_attention_op,
};

enum vneuron_reject vn_step_prepare(struct vn_step *step, const struct vneuron_instruction *insn,
				    const u64 *slot_sizes, u32 slot_count)
{
	struct vn_verifier verifier = {
		.insn = insn,
		.slot_sizes = slot_sizes,
		.slot_count = slot_count,
	};
	const struct vn_op *op;

	if (!insn->opcode || insn->opcode >= ARRAY_SIZE(ops))
		return VNEURON_REJECT_OPCODE;
	op = ops[array_index_nospec(insn->opcode, ARRAY_SIZE(ops))];

	/* An opcode's own checks rely on a sound shape. */
	vn_verify_shape(&verifier, op->rank);
	if (verifier.reject)
		return verifier.reject;
	op->verify(&verifier, insn);
	vn_verify_rest_is_zero(&verifier, op->param_size);
	if (verifier.reject)
		return verifier.reject;

	*step = (struct vn_step){ .insn = insn, .max_claim = MAX_CLAIM };
	op->plan(step);
	step->max_claim = clamp_t(u64, CLAIM_FLOPS / (step->flops / step->tiles + 1), 1,
				  step->max_claim);
	return VNEURON_REJECT_NONE;
}

int vn_step_run(const struct vn_step *step, struct vn_worker *worker, u64 first_tile, u64 count)
{
	const struct vn_op *op = ops[step->insn->opcode];
	int err = 0;

	vn_section_begin(worker);
	for (u64 i = 0; i < count && !err; i++)
		err = op->run(step, worker, first_tile + i);
	vn_section_end(worker);
	return err;
}
