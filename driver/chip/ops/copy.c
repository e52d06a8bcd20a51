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
	u32 size = vneuron_dtype_size(insn->dst.dtype);
	struct vn_walk walk;

	vn_walk_start(&walk, step, insn->rank, tile);
	while (vn_walk_next_rows(&walk, VN_CHUNK)) {
		struct vn_span dst = vn_span_of_run(&walk, worker, &insn->dst);
		struct vn_span src = vn_span_of_run(&walk, worker, &insn->src[0]);
		bool transposes = src.pitch == 1 && dst.stride == 1 && size == sizeof(u32);

		if (!vn_spend(worker, vn_span_ns(&dst) + vn_span_ns(&src)))
			return -EINTR;
		if (transposes)
			worker->kernels->pack(&(struct vn_pack){ dst.start, src.start, 1,
								 src.stride, walk.last_row + 1,
								 walk.run, dst.pitch, true });
		for (long row = 0; !transposes && row <= walk.last_row; row++)
			vn_move(vn_span_row(&dst, row), dst.stride, vn_span_row(&src, row),
				src.stride, size, walk.run);
	}
	return 0;
}

VN_DEFINE_OP(copy, copy, 0, 0);
