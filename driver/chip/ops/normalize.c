// SPDX-License-Identifier: MIT
/* Each kind of normalisation is a few passes over a row, with scalar steps between them. */
#include "chip/ops/walk.h"

/* A pass over a short row is one chain of dependent steps, so the CPU is given several. */
#define GROUP_ROWS 8U

enum pass {
	PASS_MAX,
	PASS_SUM,
	PASS_SUM_SQUARES,
	PASS_SUM_EXP,
	PASS_SUM_BESIDE_PEAKS,
	PASS_RESCALE,
	PASS_ZERO
};

struct group {
	struct vn_row known[GROUP_ROWS];
	struct vn_worker *worker;
	float *dst;
	const float *src;
	const float *gain;
	const float *bias;
	long dst_stride;
	long src_stride;
	u32 rows;
	u32 length;
};

static void normalize_verify(struct vn_verifier *verifier, const struct vneuron_instruction *insn)
{
	u32 length = insn->dim[insn->rank - 1], rules = VN_FLOAT32 | VN_PACKED;

	vn_require(verifier, insn->function <= VNEURON_NORM_RMS, VNEURON_REJECT_FUNCTION);
	vn_require(verifier, length <= VNEURON_MAX_DEPTH, VNEURON_REJECT_SHAPE);
	vn_verify_leading(verifier, &insn->dst, rules, insn->rank);
	vn_verify_leading(verifier, &insn->src[0], rules, insn->rank);
	if (insn->function >= VNEURON_NORM_LAYER) {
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

static __always_inline bool sweep_row(struct group *group, long row, enum pass pass)
{
	const struct vn_kernels *kernels = group->worker->kernels;
	long ns = pass == PASS_SUM_EXP ? kernels->transcendental_ns : kernels->simple_ns;
	struct vn_row *known = &group->known[row];

	for (u32 at = 0, count; at < group->length; at += count) {
		const float *src = group->src + row * group->src_stride + at;
		float *dst = group->dst + row * group->dst_stride + at;

		count = min(group->length - at, VN_CHUNK);
		if (!vn_spend(group->worker, VN_MISS_NS + count * ns))
			return false;

		switch (pass) {
		case PASS_MAX:
			kernels->fold(VNEURON_FN_MAX, &known->shift, src, count);
			break;
		case PASS_SUM:
			kernels->fold(VNEURON_FN_ADD, &known->sum, src, count);
			break;
		case PASS_SUM_SQUARES:
			kernels->sum_squares(known, src, count);
			break;
		case PASS_SUM_EXP:
			kernels->sum_exp(known, dst, src, count);
			break;
		case PASS_SUM_BESIDE_PEAKS:
			vn_row_sum_beside_peaks(known, dst, count);
			break;
		case PASS_RESCALE:
			kernels->rescale(known, dst, src, group->gain ? group->gain + at : NULL,
					 group->bias ? group->bias + at : NULL, count);
			break;
		case PASS_ZERO:
			memset(dst, 0, count * sizeof(u32));
			break;
		}
	}
	return true;
}

static __always_inline bool sweep(struct group *group, enum pass pass)
{
	for (u32 row = 0; row < group->rows; row++)
		if (!sweep_row(group, row, pass))
			return false;
	return true;
}

static bool softmax(struct group *group, u32 norm)
{
	for (u32 row = 0; row < group->rows; row++)
		group->known[row].shift.bits = VN_FLOAT_MINUS_INFINITY;
	if (!sweep(group, PASS_MAX) || !sweep(group, PASS_SUM_EXP))
		return false;

	if (norm == VNEURON_NORM_LOG_SOFTMAX) {
		if (!sweep(group, PASS_SUM_BESIDE_PEAKS))
			return false;
		for (u32 row = 0; row < group->rows; row++)
			vn_row_offset_by_log_sum(&group->known[row]);
		return sweep(group, PASS_RESCALE);
	}

	for (u32 row = 0; row < group->rows; row++)
		vn_row_scale_by_sum(&group->known[row]);
	group->src = group->dst;
	group->src_stride = group->dst_stride;
	for (u32 row = 0; row < group->rows; row++) {
		/* A NaN anywhere in the row has reached the sum. */
		bool zero = norm == VNEURON_NORM_SOFTMAX_OR_ZERO &&
			    vn_is_nan(group->known[row].sum);

		if (!sweep_row(group, row, zero ? PASS_ZERO : PASS_RESCALE))
			return false;
	}
	return true;
}

static bool layer_norm(struct group *group, u32 norm, u32 epsilon_bits)
{
	if (norm == VNEURON_NORM_LAYER && !sweep(group, PASS_SUM))
		return false;
	for (u32 row = 0; row < group->rows; row++)
		vn_row_shift_by_mean(&group->known[row], group->length);
	if (!sweep(group, PASS_SUM_SQUARES))
		return false;
	for (u32 row = 0; row < group->rows; row++)
		vn_row_scale_by_deviation(&group->known[row], group->length, epsilon_bits);
	return sweep(group, PASS_RESCALE);
}

static int normalize_run(const struct vn_step *step, struct vn_worker *worker, u64 tile)
{
	const struct vneuron_instruction *insn = step->insn;
	struct vn_walk walk;

	vn_walk_start(&walk, step, insn->rank - 1, tile);
	while (vn_walk_next(&walk, GROUP_ROWS)) {
		struct group group = {
			.worker = worker,
			.dst = vn_walk_element(&walk, worker, &insn->dst),
			.src = vn_walk_element(&walk, worker, &insn->src[0]),
			.gain = vn_optional_element(worker, &insn->src[1], 0),
			.bias = vn_optional_element(worker, &insn->src[2], 0),
			.dst_stride = vn_walk_stride(&walk, &insn->dst),
			.src_stride = vn_walk_stride(&walk, &insn->src[0]),
			.rows = walk.run,
			.length = insn->dim[insn->rank - 1],
		};
		bool done = insn->function >= VNEURON_NORM_LAYER ?
				    layer_norm(&group, insn->function, insn->param.scalars.alpha) :
				    softmax(&group, insn->function);

		if (!done)
			return -EINTR;
	}
	return 0;
}

VN_DEFINE_OP(normalize, normalize, 0, offsetof(struct vneuron_scalars, beta));
