// SPDX-License-Identifier: MIT
/* The two opcodes whose addresses depend on data, which the client can change at any time. */
#include "chip/ops/chunk.h"

static void verify_ends(struct vn_verifier *verifier, const struct vneuron_operand *indexed,
			const struct vneuron_operand *plain)
{
	const struct vneuron_instruction *insn = verifier->insn;
	u32 index_type = insn->src[1].dtype;

	vn_require(verifier, indexed->dtype == plain->dtype, VNEURON_REJECT_DTYPE);
	vn_require(verifier, index_type == VNEURON_DTYPE_INT32 || index_type == VNEURON_DTYPE_INT64,
		   VNEURON_REJECT_DTYPE);
	vn_verify_leading(verifier, plain, 0, insn->rank);
	vn_verify_leading(verifier, &insn->src[1], 0, insn->rank);
	vn_verify_indexed(verifier, indexed, insn->param.gather.extent, insn->param.gather.stride);
}

static void gather_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	vn_require(verifier, !insn->function, VNEURON_REJECT_FUNCTION);
	verify_ends(verifier, &insn->src[0], &insn->dst);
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

VN_DEFINE_OP(gather, gather, 0, sizeof(struct vneuron_gather));

/* Lanes that a tile updates side by side, where they share their indices. */
#define SCATTER_WIDTH 64U

static void scatter_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	vn_require(verifier, !insn->function || vn_function_folds(insn->function),
		   VNEURON_REJECT_FUNCTION);
	vn_require(verifier, insn->dim[insn->rank - 1] <= VNEURON_MAX_DEPTH, VNEURON_REJECT_SHAPE);
	verify_ends(verifier, &insn->dst, &insn->src[0]);
}

static bool lanes_share_indices(const struct vneuron_instruction *insn)
{
	return insn->rank > 1 && !insn->src[1].stride[insn->rank - 2];
}

/* A tile has all the updates of its lanes, so that equal indices meet in order. */
static void scatter_plan(struct vn_step *step)
{
	const struct vneuron_instruction *insn = step->insn;

	vn_walk_plan_folds(step, lanes_share_indices(insn) ?
					 min(insn->dim[insn->rank - 2], SCATTER_WIDTH) :
					 1);
}

static bool update(struct vn_worker *worker, u32 function, const struct vn_span *dst,
		   const struct vn_span *src)
{
	struct vn_map map = { .function = function,
			      .count = dst->count,
			      .dst = vn_staging(worker, 2) };
	bool floats = vneuron_dtype_is_float(dst->dtype);

	if (!vn_spend(worker, vn_access_ns(dst->stride, dst->count) +
				      vn_access_ns(src->stride, src->count)))
		return false;
	if (function == VNEURON_FN_IDENTITY) {
		vn_move(dst->start, dst->stride, src->start, src->stride,
			vneuron_dtype_size(dst->dtype), dst->count);
		return true;
	}
	map.src[0] = vn_chunk_read(worker, floats, dst, vn_staging(worker, 0));
	map.src[1] = map.src[0] ? vn_chunk_read(worker, floats, src, vn_staging(worker, 1)) : NULL;
	if (vn_span_is_native(dst, floats))
		map.dst = dst->start;
	return map.src[1] && vn_chunk_map(worker, floats, &map) &&
	       (map.dst == dst->start || vn_chunk_write(worker, floats, dst, map.dst));
}

static int scatter_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	const struct vneuron_gather *gather = &insn->param.gather;
	const struct vneuron_operand *indices = &insn->src[1];
	long size = vneuron_dtype_size(insn->dst.dtype), last = insn->rank - 1;
	long index_pitch = indices->stride[last] * (long)vneuron_dtype_size(indices->dtype);
	struct vn_walk walk;

	vn_walk_start(&walk, step, last, tile);
	while (vn_walk_next(&walk, lanes_share_indices(insn) ? VN_CHUNK : 1)) {
		struct vn_span dst = vn_span_of_run(&walk, worker, &insn->dst);
		struct vn_span src = vn_span_of_run(&walk, worker, &insn->src[0]);
		u8 *first_dst = dst.start, *first_src = src.start;
		const u8 *first_index = vn_walk_element(&walk, worker, indices);

		for (long k = 0; k < insn->dim[last]; k++) {
			long index = read_index(first_index + k * index_pitch, indices->dtype,
						gather->extent);

			if (index < 0)
				return -ERANGE;
			dst.start = first_dst +
				    (k * insn->dst.stride[last] + index * gather->stride) * size;
			src.start = first_src + k * insn->src[0].stride[last] * size;
			if (!update(worker, insn->function, &dst, &src))
				return -EINTR;
		}
	}
	return 0;
}

VN_DEFINE_OP(scatter, scatter, 0, sizeof(struct vneuron_gather));
