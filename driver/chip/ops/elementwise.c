// SPDX-License-Identifier: MIT
#include "chip/ops/chunk.h"

static void elementwise_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	vn_verify_function(verifier, vneuron_dtype_is_float(insn->src[0].dtype),
			   insn->param.scalars);
	/* Only a function that exists has an arity. */
	if (verifier->reject)
		return;

	vn_verify_leading(verifier, &insn->dst, 0, insn->rank);
	for (u32 i = 0; i < vneuron_function_arity(insn->function); i++)
		vn_verify_leading(verifier, &insn->src[i], 0, insn->rank);
}

static void elementwise_plan(struct vn_step *step)
{
	vn_walk_plan(step, step->insn->rank, 1);
	step->flops = vn_volume(step->insn, step->insn->rank);
}

static int elementwise_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	struct vn_map map = { .function = insn->function, .scalars = insn->param.scalars };
	bool floats = vneuron_dtype_is_float(insn->src[0].dtype);
	u32 arity = vneuron_function_arity(insn->function);
	struct vn_span last_read[VNEURON_MAX_SOURCES] = {};
	struct vn_walk walk;

	vn_walk_start(&walk, step, insn->rank, tile);
	while (vn_walk_next_rows(&walk, floats ? VN_CHUNK : 0)) {
		struct vn_span dst = vn_span_of_run(&walk, worker, &insn->dst);
		bool in_place = vn_span_is_native(&dst, floats);

		for (u32 i = 0; i < arity; i++) {
			struct vn_span src = vn_span_of_run(&walk, worker, &insn->src[i]);

			/* A number is staged once for the whole tile. */
			if (src.start == last_read[i].start && src.count == last_read[i].count &&
			    src.last_row == last_read[i].last_row)
				continue;
			last_read[i] = src;
			map.src[i] = vn_chunk_read(worker, floats, &src, vn_staging(worker, i));
			map.pitch[i] = vn_chunk_pitch(&src, floats);
			if (!map.src[i])
				return -EINTR;
		}
		map.count = walk.run;
		map.last_row = walk.last_row;
		map.dst_pitch = in_place ? dst.pitch : walk.run;
		map.dst = in_place ? dst.start : vn_staging(worker, arity);
		if (!vn_chunk_map(worker, floats, &map))
			return -EINTR;
		if (!in_place && !vn_chunk_write(worker, floats, &dst, map.dst))
			return -EINTR;
	}
	return 0;
}

VN_DEFINE_OP(elementwise, elementwise, 0, sizeof(struct vneuron_scalars));
