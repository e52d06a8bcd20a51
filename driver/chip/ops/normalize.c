// SPDX-License-Identifier: MIT
/* Each kind of normalisation is three passes over a row, with a scalar step after two of them. */
#include "chip/ops/walk.h"

enum pass {
	PASS_MAX,
	PASS_SUM,
	PASS_SUM_SQUARES,
	PASS_SUM_EXP,
	PASS_RESCALE,
	PASS_ZERO
};

struct row {
	struct vn_row known;
	struct vn_worker *worker;
	float *dst;
	const float *src;
	const float *gain;
	const float *bias;
	u32 length;
};

static void normalize_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	u32 length = insn->dim[insn->rank - 1], rules = VN_FLOAT32 | VN_PACKED;

	vn_require(verifier, insn->function <= VNEURON_NORM_LAYER, VNEURON_REJECT_FUNCTION);
	vn_require(verifier, length <= VNEURON_MAX_DEPTH, VNEURON_REJECT_SHAPE);
	vn_verify_leading(verifier, &insn->dst, rules, insn->rank);
	vn_verify_leading(verifier, &insn->src[0], rules, insn->rank);
	if (insn->function == VNEURON_NORM_LAYER) {
		vn_verify_shaped(verifier, &insn->src[1], rules | VN_OPTIONAL, length);
		vn_verify_shaped(verifier, &insn->src[2], rules | VN_OPTIONAL, length);
	} else {
		vn_require(verifier, !insn->param.scalars.alpha, VNEURON_REJECT_RESERVED);
	}
}

static void normalize_plan(struct vn_step *step)
{
	const struct vneuron_instruction *insn = step->insn;

	vn_walk_plan(step, insn->rank - 1, insn->dim[insn->rank - 1]);
	step->flops = 5 * vn_volume(insn, insn->rank);
}

static bool sweep(struct row *row, enum pass pass)
{
	const struct vn_kernels *kernels = row->worker->kernels;
	long ns = pass == PASS_SUM_EXP ? kernels->transcendental_ns : 1;

	for (u32 at = 0, count; at < row->length; at += count) {
		const float *src = row->src + at;

		count = min(row->length - at, VN_CHUNK);
		if (!vn_spend(row->worker, VN_MISS_NS + count * ns))
			return false;

		switch (pass) {
		case PASS_MAX:
			kernels->fold(VNEURON_FN_MAX, &row->known.shift, src, count);
			break;
		case PASS_SUM:
			kernels->fold(VNEURON_FN_ADD, &row->known.sum, src, count);
			break;
		case PASS_SUM_SQUARES:
			kernels->sum_squares(&row->known, src, count);
			break;
		case PASS_SUM_EXP:
			kernels->sum_exp(&row->known, row->dst + at, src, count);
			break;
		case PASS_RESCALE:
			kernels->rescale(&row->known, row->dst + at, src,
					 row->gain ? row->gain + at : NULL,
					 row->bias ? row->bias + at : NULL, count);
			break;
		case PASS_ZERO:
			memset(row->dst + at, 0, count * sizeof(u32));
			break;
		}
	}
	return true;
}

static bool is_nan(union vn_value value)
{
	return (value.bits & S32_MAX) > VN_FLOAT_INFINITY;
}

static bool softmax(struct row *row, u32 norm)
{
	row->known.shift.bits = VN_FLOAT_MINUS_INFINITY;
	if (!sweep(row, PASS_MAX) || !sweep(row, PASS_SUM_EXP))
		return false;

	/* A NaN anywhere in the row has reached the sum. */
	if (norm == VNEURON_NORM_SOFTMAX_OR_ZERO && is_nan(row->known.sum))
		return sweep(row, PASS_ZERO);
	if (norm == VNEURON_NORM_LOG_SOFTMAX) {
		vn_row_offset_by_log_sum(&row->known);
	} else {
		vn_row_scale_by_sum(&row->known);
		row->src = row->dst;
	}
	return sweep(row, PASS_RESCALE);
}

static bool layer_norm(struct row *row, u32 epsilon_bits)
{
	if (!sweep(row, PASS_SUM))
		return false;
	vn_row_shift_by_mean(&row->known, row->length);
	if (!sweep(row, PASS_SUM_SQUARES))
		return false;
	vn_row_scale_by_deviation(&row->known, row->length, epsilon_bits);
	return sweep(row, PASS_RESCALE);
}

static int normalize_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	struct vn_walk walk;

	vn_walk_start(&walk, step, insn->rank - 1, tile);
	while (vn_walk_next(&walk, 1)) {
		struct row row = {
			.worker = worker,
			.dst = vn_walk_element(&walk, worker, &insn->dst),
			.src = vn_walk_element(&walk, worker, &insn->src[0]),
			.gain = vn_optional_element(worker, &insn->src[1], 0),
			.bias = vn_optional_element(worker, &insn->src[2], 0),
			.length = insn->dim[insn->rank - 1],
		};
		bool done = insn->function == VNEURON_NORM_LAYER ?
				    layer_norm(&row, insn->param.scalars.alpha) :
				    softmax(&row, insn->function);

		if (!done)
			return -EINTR;
	}
	return 0;
}

const struct vn_op vn_normalize_op = {
	.param_size = offsetof(struct vneuron_scalars, beta),
	.verify = normalize_verify,
	.plan = normalize_plan,
	.run = normalize_run,
};
