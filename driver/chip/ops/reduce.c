// SPDX-License-Identifier: MIT
#include "chip/ops/chunk.h"

#define FOLD_NS 1L
/* Results that a tile folds side by side, where they are neighbours in memory. */
#define ACROSS_WIDTH 128U

static void reduce_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	vn_require(verifier, vn_function_folds(insn->function), VNEURON_REJECT_FUNCTION);
	vn_require(verifier, insn->dim[insn->rank - 1] <= VNEURON_MAX_DEPTH, VNEURON_REJECT_SHAPE);
	vn_verify_leading(verifier, &insn->dst, 0, insn->rank - 1);
	vn_verify_leading(verifier, &insn->src[0], 0, insn->rank);
}

/* Whether memory runs from one result to the next, rather than along the folded axis. */
static bool folds_across(const struct vneuron_instruction *insn)
{
	const s32 *stride = insn->src[0].stride;

	return insn->rank > 1 && stride[insn->rank - 1] != 1 && stride[insn->rank - 2] == 1;
}

static void reduce_plan(struct vn_step *step)
{
	const struct vneuron_instruction *insn = step->insn;

	vn_walk_plan_folds(step,
			   folds_across(insn) ? min(insn->dim[insn->rank - 2], ACROSS_WIDTH) : 1);
}

/* Folds the one row that starts at @src into *result. */
static bool fold_along(const struct vneuron_instruction *insn, struct vn_worker *worker,
		       struct vn_span src, union vn_value *result)
{
	bool floats = vneuron_dtype_is_float(src.dtype);
	u32 depth = insn->dim[insn->rank - 1];
	u8 *start = src.start;

	src.stride = insn->src[0].stride[insn->rank - 1];
	for (u32 done = 0; done < depth; done += src.count) {
		const void *values;

		src.start = start + done * src.stride * (long)vneuron_dtype_size(src.dtype);
		src.count = min(depth - done, VN_CHUNK);
		values = vn_chunk_read(worker, floats, &src, vn_staging(worker, 1));
		if (!values ||
		    !vn_spend(worker, src.count * (FOLD_NS + worker->kernels->simple_ns)))
			return false;
		if (floats)
			worker->kernels->fold(insn->function, result, values, src.count);
		else
			vn_integer_fold(insn->function, result, values, src.count);
	}
	return true;
}

/* Folds the rows that start at each element of @src, all at once. */
static bool fold_across(const struct vneuron_instruction *insn, struct vn_worker *worker,
			struct vn_span src, void *results)
{
	struct vn_map map = {
		.function = insn->function,
		.count = src.count,
		.dst = results,
		.src = { results },
	};
	bool floats = vneuron_dtype_is_float(src.dtype);
	u32 depth = insn->dim[insn->rank - 1], most = floats ? VN_CHUNK / src.count : 1;
	struct vn_span part = src;

	src.pitch = part.pitch = insn->src[0].stride[insn->rank - 1];
	map.pitch[1] = vn_chunk_pitch(&part, floats);
	for (u32 k = 0; k < depth; k += most) {
		part.start = vn_span_row(&src, k);
		map.last_row = part.last_row = min(most, depth - k) - 1;
		map.src[1] = vn_chunk_read(worker, floats, &part, vn_staging(worker, 1));
		if (!map.src[1] || !vn_chunk_map(worker, floats, &map))
			return false;
	}
	return true;
}

/* Sets @count results to the value that a fold with @function starts from. */
static void start_folds(void *results, u32 count, u32 function, bool floats)
{
	union vn_value value = { .integer = 0 };

	if (function == VNEURON_FN_MUL)
		value.integer = floats ? VN_FLOAT_ONE : 1;
	else if (function == VNEURON_FN_MIN)
		value.integer = floats ? VN_FLOAT_INFINITY : S64_MAX;
	else if (function == VNEURON_FN_MAX)
		value.integer = floats ? VN_FLOAT_MINUS_INFINITY : S64_MIN;
	if (floats)
		value.bits = value.integer;
	vn_move(results, 1, &value, 0, floats ? sizeof(value.bits) : sizeof(value.integer), count);
}

static int reduce_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	bool floats = vneuron_dtype_is_float(insn->src[0].dtype), across = folds_across(insn);
	void *results = vn_staging(worker, 0);
	struct vn_walk walk;

	vn_walk_start(&walk, step, insn->rank - 1, tile);
	while (vn_walk_next(&walk, across ? VN_CHUNK : 1)) {
		struct vn_span dst = vn_span_of_run(&walk, worker, &insn->dst);
		struct vn_span src = vn_span_of_run(&walk, worker, &insn->src[0]);
		bool done;

		start_folds(results, walk.run, insn->function, floats);
		done = across ? fold_across(insn, worker, src, results) :
				fold_along(insn, worker, src, results);
		if (!done || !vn_chunk_write(worker, floats, &dst, results))
			return -EINTR;
	}
	return 0;
}

VN_DEFINE_OP(reduce, reduce, 0, 0);
