// SPDX-License-Identifier: MIT
#include "chip/ops/chunk.h"

static void copy_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	vn_require(verifier, !insn->function, VNEURON_REJECT_FUNCTION);
	vn_require(verifier, insn->dst.dtype == insn->src[0].dtype, VNEURON_REJECT_DTYPE);
	vn_verify_leading(verifier, &insn->dst, 0, insn->rank);
	vn_verify_leading(verifier, &insn->src[0], 0, insn->rank);
}

static void copy_plan(struct vn_step *step)
{
	vn_walk_plan(step, step->insn->rank, 1);
}

static int copy_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	struct vn_walk walk;

	vn_walk_start(&walk, step, insn->rank, tile);
	while (vn_walk_next(&walk, VN_CHUNK)) {
		struct vn_span dst = vn_span_of_run(&walk, worker, &insn->dst);
		struct vn_span src = vn_span_of_run(&walk, worker, &insn->src[0]);

		if (!vn_spend(worker, vn_access_ns(dst.stride, walk.run) +
					      vn_access_ns(src.stride, walk.run)))
			return -EINTR;
		vn_move(dst.start, dst.stride, src.start, src.stride, vneuron_dtype_size(dst.dtype),
			walk.run);
	}
	return 0;
}

VN_DEFINE_OP(copy, copy_plan, 0, 0);
