// SPDX-License-Identifier: MIT
#include <float.h>
#include <math.h>

#include "reference.h"

#define F32 VNEURON_DTYPE_FLOAT32
#define F16 VNEURON_DTYPE_FLOAT16
#define I32 VNEURON_DTYPE_INT32
#define ALL (-1)

enum { HEADS = 2, QUERIES, KEYS, DEPTH };

static const struct attention cases[] = {
	{ { { 1, 1, 1, 1, 1, 1 } }, 1, 0, 0, ALL, ALL },
	{ { { 2, 3, 2, 5, 17, 9 } }, 19, 0, F32, ALL, ALL },
	{ { { 1, 2, 3, 7, 7, 16 } }, 16, F32, 0, ALL, 0 },
	/* More queries than keys, so that some see none. */
	{ { { 1, 1, 2, 9, 4, 3 } }, 5, 0, 0, 2, 0 },
	/* Several stretches, with a window that starts within one. */
	{ { { 1, 2, 3, 1, 1100, 8 } }, 24, F32, I32, ALL, 0 },
	{ { { 2, 2, 1, 2, 1100, 8 } }, 24, F16, I32, 700, 0 },
	{ { { 1, 2, 4, 3, 601, 7 } }, 17, VNEURON_DTYPE_BFLOAT16, I32, 90, 5 },
	{ { { 1, 1, 1, 3, 1030, 4 } }, 256, 0, F32, ALL, ALL, 1.5f },
	/* Several tiles, of which one ends within a query. */
	{ { { 1, 1, 5, 41, 50, 6 } }, 6, F16, I32, 20, 0 },
	{ { { 1, 1, 1, 2, 20, 800 } }, 3, 0, 0, ALL, ALL },
};

struct operands {
	double *queries;
	double *keys;
	double *values;
};

static double score_of(struct rig *rig, const struct operands *in, u64 row, u64 group, long key)
{
	const struct vneuron_attention *param = &rig->insn.param.attention;
	u64 keys = rig->insn.dim[KEYS], depth = rig->insn.dim[DEPTH];
	double score = 0;

	for (u64 d = 0; d < depth; d++)
		score += in->queries[row * depth + d] * in->keys[(group * depth + d) * keys + key];
	score *= float_of(param->scale);
	if (param->cap)
		score = float_of(param->cap) * tanh(score);
	return score +
	       (rig->insn.src[3].dtype == F32 ? *rig_float(rig, SRC3, row * keys + key) : 0);
}

static void check_row(struct rig *rig, const struct operands *in, u64 row)
{
	static const double last_places[] = { [VNEURON_ROUND_TO_FLOAT16] = 0x1p-11, 0x1p-8 };
	const struct vneuron_attention *param = &rig->insn.param.attention;
	const u32 *dim = rig->insn.dim;
	u64 group = row / dim[QUERIES] / dim[HEADS];
	long length = rig->insn.src[3].dtype == I32 ? rig_integer(rig, SRC3, group) : dim[KEYS];
	long own = length - dim[QUERIES] + (long)(row % dim[QUERIES]);
	long first = max(own + param->first, 0L), end = min(own + param->last + 1, length);
	double sums[VNEURON_MAX_HEAD_WIDTH] = {}, total = 0, peak = -INFINITY;

	for (long key = first; key < end; key++)
		peak = fmax(peak, score_of(rig, in, row, group, key));
	for (long key = first; key < end; key++) {
		double weight = exp(score_of(rig, in, row, group, key) - peak);

		total += weight;
		for (u64 i = 0; i < param->width; i++)
			sums[i] += weight *
				   in->values[(group * dim[KEYS] + key) * param->width + i];
	}
	for (u64 i = 0; i < param->width; i++) {
		bool zero = first >= end ||
			    (isnan(total) && rig->insn.function == VNEURON_NORM_SOFTMAX_OR_ZERO);

		rig_expect(rig, row * param->width + i, zero ? 0 : sums[i] / total,
			   zero ? 0 : 2e-5 + last_places[rig->insn.flags]);
	}
}

static void check(struct rig *rig, const struct vn_kernels *kernels)
{
	struct operands in = { rig_doubles(rig, SRC0), rig_doubles(rig, SRC1),
			       rig_doubles(rig, SRC2) };

	for (int which = SRC0; which <= SRC2; which++) {
		double *values = (double *[]){ in.queries, in.keys, in.values }[which - SRC0];

		for (u64 i = 0; !rig_operand(rig, which)->layout && i < rig->tensors[which].count;
		     i++)
			values[i] = reference_rounding(values[i], rig->insn.flags);
	}
	rig_run(rig, kernels);
	for (u64 row = 0; row < rig->tensors[DST].count / rig->insn.param.attention.width; row++)
		check_row(rig, &in, row);
	free(in.queries);
	free(in.keys);
	free(in.values);
	rig_fini(rig);
}

START_TEST(in_any_layout)
{
	struct rig rig;

	for_each_layout(round) {
		build_attention(&rig, &cases[_i], round);
		check(&rig, tested_set());
	}
}
END_TEST

/* What is left to round is the weights, each by at most a part in 2^8 or 2^11. */
START_TEST(with_rounded_factors)
{
	u32 flags = VNEURON_ROUND_TO_FLOAT16 + _i % 2;
	struct rig rig;

	build_attention(&rig, &cases[_i / 2], false);
	rig.insn.flags = flags;
	check(&rig, tested_set());
}
END_TEST

/* Rows whose greatest score comes late, that are masked in part or whole, or that hold a NaN. */
START_TEST(with_extreme_biases)
{
	const u64 keys = 1100;
	struct rig rig;

	build_attention(&rig,
			&(struct attention){ SHAPE(1, 1, 1, 6, keys, 4), 5, 0, F32, ALL, ALL },
			false);
	rig.insn.function = _i ? VNEURON_NORM_SOFTMAX_OR_ZERO : VNEURON_NORM_SOFTMAX;
	for (u64 key = 0; key < keys; key++) {
		const float biases[] = {
			(float)key / 32, key < 1030 ? -INFINITY : 0, -INFINITY,
			-FLT_MAX,	 key == 600 ? NAN : 0,	     key == 5 ? 200 : 0
		};

		for (u64 row = 0; row < ARRAY_SIZE(biases); row++)
			*rig_float(&rig, SRC3, row * keys + key) = biases[row];
	}
	check(&rig, tested_set());
}
END_TEST

START_TEST(what_lies_beyond_the_length_has_no_part)
{
	const u64 keys = 40, length = 21;
	struct rig rig;

	build_attention(&rig,
			&(struct attention){ SHAPE(1, 1, 2, 2, keys, 4), 4, F32, I32, ALL, ALL },
			false);
	rig_set_integer(&rig, SRC3, 0, length);
	for (u64 i = 0; i < 4 * keys; i++) {
		if (i % keys >= length)
			*rig_float(&rig, SRC1, i) = NAN;
		if (i / 4 >= length)
			*rig_float(&rig, SRC2, i) = NAN;
	}
	check(&rig, tested_set());
}
END_TEST

START_TEST(a_length_outside_the_keys_ends_the_execution)
{
	static const s32 lengths[] = { 20, -1, S32_MAX, S32_MIN };
	struct rig rig;

	build_sample(&rig, SAMPLE_CACHE, false);
	rig_set_integer(&rig, SRC3, 3, lengths[_i]);
	ck_assert_int_eq(rig_try(&rig, tested_set()), -ERANGE);
	rig_fini(&rig);
}
END_TEST

static bool count_section(void *sections)
{
	++*(u32 *)sections;
	return false;
}

START_TEST(the_work_goes_by_the_length_and_not_by_the_room)
{
	u32 sections[2] = {};

	for (int full = 0; full < 2; full++) {
		struct vn_worker worker;
		struct vn_step step;
		struct rig rig;

		build_attention(&rig,
				&(struct attention){ SHAPE(1, 1, 1, 1, 16384, 16), 16, F32, I32,
						     ALL, 0 },
				false);
		rig_set_integer(&rig, SRC3, 0, full ? 16384 : 64);
		worker = rig_worker(&rig, tested_set(), 0);
		worker.must_stop = count_section;
		worker.context = &sections[full];
		ck_assert_int_eq(rig_prepare(&rig, &step), VNEURON_REJECT_NONE);
		ck_assert_int_eq(vn_step_run(&step, &worker, 0, step.tiles), 0);
		rig_fini(&rig);
	}
	ck_assert_uint_eq(sections[0], 0);
	ck_assert_uint_gt(sections[1], 1);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, with_rounded_factors, 0, 2 * ARRAY_SIZE(cases));
	tcase_add_loop_test(tests, in_any_layout, 0, ARRAY_SIZE(cases));
	tcase_add_loop_test(tests, with_extreme_biases, 0, 2);
	tcase_add_test(tests, what_lies_beyond_the_length_has_no_part);
	tcase_add_loop_test(tests, a_length_outside_the_keys_ends_the_execution, 0, 4);
	tcase_add_test(tests, the_work_goes_by_the_length_and_not_by_the_room);
}
