// SPDX-License-Identifier: MIT
/* The one opcode whose addresses depend on data, which the client can change at any time. */
#include "chip/ops/chunk.h"

static void gather_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	const struct vneuron_gather *gather = &insn->param.gather;
	u32 index_type = insn->src[1].dtype;

	vn_require(verifier, !insn->function, VNEURON_REJECT_FUNCTION);
	vn_require(verifier, insn->dst.dtype == insn->src[0].dtype, VNEURON_REJECT_DTYPE);
	vn_require(verifier, index_type == VNEURON_DTYPE_INT32 || index_type == VNEURON_DTYPE_INT64,
		   VNEURON_REJECT_DTYPE);
	vn_verify_leading(verifier, &insn->dst, 0, insn->rank);
	vn_verify_leading(verifier, &insn->src[1], 0, insn->rank);
	vn_verify_indexed(verifier, &insn->src[0], gather->extent, gather->stride);
}

static void gather_plan(struct vn_step *step)
{
	vn_walk_plan(step, step->insn->rank, 1);
}

/* Reads an index once, and returns it counted from 0, or -ERANGE. */
static long read_index(const void *address, u32 dtype, u32 extent)
{
	s64 index = dtype == VNEURON_DTYPE_INT32 ? READ_ONCE(*(const s32 *)address) :
						   READ_ONCE(*(const s64 *)address);

	if (index < 0)
		index += extent;
	if (index < 0 || index >= extent)
		return -ERANGE;
	return (long)array_index_nospec((unsigned long)index, (unsigned long)extent);
}

static int gather_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	const struct vneuron_gather *gather = &insn->param.gather;
	const struct vneuron_operand *indices = &insn->src[1];
	u32 size = vneuron_dtype_size(insn->dst.dtype);
	/* A run shares one index. */
	u32 longest = indices->stride[insn->rank - 1] ? 1 : VN_CHUNK;
	struct vn_walk walk;

	vn_walk_start(&walk, step, insn->rank, tile);
	while (vn_walk_next(&walk, longest)) {
		struct vn_span dst = vn_span_of_run(&walk, worker, &insn->dst);
		struct vn_span src = vn_span_of_run(&walk, worker, &insn->src[0]);
		long index;

		if (!vn_spend(worker, VN_MISS_NS + vn_access_ns(dst.stride, walk.run) +
					      vn_access_ns(src.stride, walk.run)))
			return -EINTR;
		index = read_index(vn_walk_element(&walk, worker, indices), indices->dtype,
				   gather->extent);
		if (index < 0)
			return -ERANGE;
		vn_move(dst.start, dst.stride, (u8 *)src.start + index * gather->stride * size,
			src.stride, size, walk.run);
	}
	return 0;
}

const struct vn_op vn_gather_op = {
	.param_size = sizeof(struct vneuron_gather),
	.verify = gather_verify,
	.plan = gather_plan,
	.run = gather_run,
};
