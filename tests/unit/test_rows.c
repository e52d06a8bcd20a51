// SPDX-License-Identifier: MIT
/* REDUCE and NORMALIZE, which work along the last axis. */
#include <float.h>
#include <math.h>

#include "reference.h"

#define F32 VNEURON_DTYPE_FLOAT32
#define EPSILON 1e-3f

static const u32 folds[] = { VNEURON_FN_ADD, VNEURON_FN_MUL, VNEURON_FN_MIN, VNEURON_FN_MAX };
static const float specials[] = { NAN, INFINITY, -INFINITY };

static const struct shape shapes[] = {
	{ { 1 } },	 { { 7 } },	  { { 5, 1 } },	   { { 3, 8 } },
	{ { 3, 2051 } }, { { 1301, 9 } }, { { 131, 67 } }, { { 2, 3, 1, 3, 2, 17 } },
};

static u32 row_length(const struct rig *rig)
{
	return rig->insn.dim[rig->insn.rank - 1];
}

/* Makes a matrix column-major, so that its results are neighbours in memory. */
static void transpose_source(struct rig *rig)
{
	rig->insn.src[0].stride[0] = rig->tensors[SRC0].stride[0] = 1;
	rig->insn.src[0].stride[1] = rig->tensors[SRC0].stride[1] = (s32)rig->insn.dim[0];
}

static void check_reduce(struct rig *rig, const struct vn_kernels *kernels)
{
	u32 length = row_length(rig), function = rig->insn.function;
	double *src = rig_doubles(rig, SRC0);

	rig_run(rig, kernels);
	for (u64 row = 0; row < rig->tensors[DST].count; row++) {
		double expected = src[row * length], error = 0;

		/* Each step may round by half a unit of what it has so far. */
		for (u32 i = 1; i < length; i++) {
			expected = reference_function(function, expected, src[row * length + i], 0);
			error += fabs(expected) + fabs(src[row * length + i]);
		}
		if (function == VNEURON_FN_MUL)
			error = length * fabs(expected);
		else if (function != VNEURON_FN_ADD)
			error = 0;
		rig_expect(rig, row, expected, error * FLT_EPSILON / 2);
	}
	free(src);
	rig_fini(rig);
}

START_TEST(reduce_floats)
{
	u32 function = folds[_i];
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		for_each_layout(round) {
			build_reduce(&rig, function, F32, shapes[i], round > 1);
			if (round == 1 && rig.insn.rank == 2)
				transpose_source(&rig);
			/* Products stay in range, and a fold that starts from 0 shows. */
			for (u64 at = 0; at < rig.tensors[SRC0].count; at++)
				*rig_float(&rig, SRC0, at) = (round % 2 ? -1.0f : 1.0f) +
							     random_float() / 64;
			check_reduce(&rig, tested_set());
		}
	}
}
END_TEST

START_TEST(reduce_a_special_value_at_each_place)
{
	const u32 length = 19;
	struct rig rig;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(specials); i++) {
		build_reduce(&rig, folds[_i], F32, SHAPE(length, length), false);
		if (i % 2)
			transpose_source(&rig);
		for (u32 row = 0; row < length; row++)
			*rig_float(&rig, SRC0, row * length + row) = specials[i / 2];
		check_reduce(&rig, tested_set());
	}
}
END_TEST

static void check_integer_reduce(struct rig *rig)
{
	u32 length = row_length(rig);

	/* A product of many even numbers would wrap to 0. */
	if (rig->insn.function == VNEURON_FN_MUL)
		for (u64 i = 0; i < rig->sizes[SRC0]; i++)
			rig->slots[SRC0][i] |= 1;
	rig_run(rig, tested_set());
	for (u64 row = 0; row < rig->tensors[DST].count; row++) {
		s64 expected = rig_integer(rig, SRC0, row * length);

		for (u32 i = 1; i < length; i++)
			expected = (s64)reference_integer(rig->insn.function, expected,
							  rig_integer(rig, SRC0, row * length + i),
							  0);
		expect(rig_integer(rig, DST, row) == wrap_to(rig->insn.dst.dtype, expected),
		       "row %llu of type %u is wrong", row, rig->insn.dst.dtype);
	}
	rig_fini(rig);
}

START_TEST(reduce_integers)
{
	struct rig rig;

	for (u32 dtype = VNEURON_DTYPE_INT8; dtype <= VNEURON_DTYPE_BOOL; dtype++) {
		for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
			for_each_layout(round) {
				build_reduce(&rig, folds[_i], dtype, shapes[i], round > 1);
				if (round == 1 && rig.insn.rank == 2)
					transpose_source(&rig);
				check_integer_reduce(&rig);
			}
		}
	}
}
END_TEST

static void check_softmax(struct rig *rig, const struct vn_kernels *kernels)
{
	double *src = rig_doubles(rig, SRC0);
	u32 length = row_length(rig);

	rig_run(rig, kernels);
	for (u64 start = 0; start < rig->tensors[DST].count; start += length) {
		double largest = -INFINITY, sum = 0;

		for (u64 i = start; i < start + length; i++)
			largest = fmax(largest, src[i]);
		for (u64 i = start; i < start + length; i++)
			sum += exp(src[i] - largest);
		for (u64 i = start; i < start + length; i++) {
			double logarithm = src[i] - largest - log(sum);

			if (rig->insn.function == VNEURON_NORM_LOG_SOFTMAX)
				rig_expect(rig, i, logarithm, 2e-6 * (1 + fabs(logarithm)));
			else if (rig->insn.function == VNEURON_NORM_SOFTMAX_OR_ZERO &&
				 isnan(logarithm))
				rig_expect(rig, i, 0, 0);
			else
				rig_expect(rig, i, exp(logarithm), 1e-5 * exp(logarithm));
		}
	}
	free(src);
	rig_fini(rig);
}

START_TEST(softmax)
{
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		for_each_layout(round) {
			/* Far enough from 0 to overflow or vanish, unless the row is shifted. */
			float centre = (float)(round % 3 - 1) * 1e4f;

			build_normalize(&rig, _i, shapes[i], round);
			for (u64 at = 0; at < rig.tensors[SRC0].count; at++)
				*rig_float(&rig, SRC0, at) = centre + 8 * random_float();
			check_softmax(&rig, tested_set());
		}
	}
}
END_TEST

/* A masked element gives exactly 0; a NaN, +infinity or a wholly masked row gives NaN. */
START_TEST(softmax_of_special_values)
{
	const u32 length = 19;
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(specials); i++) {
		build_normalize(&rig, _i, SHAPE(length + 2, length), false);
		for (u32 at = 0; at < length; at++) {
			*rig_float(&rig, SRC0, at * length + at) = specials[i];
			*rig_float(&rig, SRC0, length * length + at) = specials[i];
		}
		check_softmax(&rig, tested_set());
	}
}
END_TEST

static void check_layer_norm(struct rig *rig, const struct vn_kernels *kernels, double tolerance)
{
	double *src = rig_doubles(rig, SRC0);
	u32 length = row_length(rig);

	rig->insn.param.scalars.alpha = bits_of(EPSILON);
	rig_run(rig, kernels);
	for (u64 start = 0; start < rig->tensors[DST].count; start += length) {
		double mean = 0, variance = 0;

		for (u32 i = 0; i < length && rig->insn.function == VNEURON_NORM_LAYER; i++)
			mean += src[start + i] / length;
		for (u32 i = 0; i < length; i++)
			variance += pow(src[start + i] - mean, 2) / length;
		for (u32 i = 0; i < length; i++) {
			double gain = rig->slots[SRC1] ? *rig_float(rig, SRC1, i) : 1;
			double bias = rig->slots[SRC2] ? *rig_float(rig, SRC2, i) : 0;

			rig_expect(rig, start + i,
				   (src[start + i] - mean) / sqrt(variance + EPSILON) * gain + bias,
				   tolerance);
		}
	}
	free(src);
	rig_fini(rig);
}

START_TEST(layer_and_rms_norm)
{
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		for_each_layout(round) {
			build_normalize(&rig, VNEURON_NORM_LAYER + _i, shapes[i], round);
			if (round & 1)
				rig_add(&rig, SRC1, F32, SHAPE(row_length(&rig)), PACKED);
			if (round & 2)
				rig_add(&rig, SRC2, F32, SHAPE(row_length(&rig)), PACKED);
			check_layer_norm(&rig, tested_set(), 4e-6);
		}
	}
}
END_TEST

/* The mean of the squares less the square of the mean would lose every digit here. */
START_TEST(layer_norm_far_from_zero)
{
	struct rig rig;

	build_normalize(&rig, VNEURON_NORM_LAYER, SHAPE(4, 16), false);
	for (u64 i = 0; i < rig.tensors[SRC0].count; i++)
		*rig_float(&rig, SRC0, i) = (float)(10000 + random_below(4));
	*rig_float(&rig, SRC0, 20) = NAN;
	*rig_float(&rig, SRC0, 40) = INFINITY;
	check_layer_norm(&rig, tested_set(), 4e-6);
}
END_TEST

void add_tests(TCase *tests)
{
	int per_fold = ARRAY_SIZE(folds);
	int per_softmax = VNEURON_NORM_SOFTMAX_OR_ZERO + 1;

	tcase_add_loop_test(tests, reduce_floats, 0, per_fold);
	tcase_add_loop_test(tests, reduce_a_special_value_at_each_place, 0, per_fold);
	tcase_add_loop_test(tests, reduce_integers, 0, ARRAY_SIZE(folds));
	tcase_add_loop_test(tests, softmax, 0, per_softmax);
	tcase_add_loop_test(tests, softmax_of_special_values, 0, per_softmax);
	tcase_add_loop_test(tests, layer_and_rms_norm, 0, 2);
	tcase_add_test(tests, layer_norm_far_from_zero);
}
