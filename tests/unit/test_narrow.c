// SPDX-License-Identifier: MIT
/* MATMUL with half panels and with blocks. */
#include <math.h>

#include "reference.h"

#define UNIT VNEURON_BLOCK_UNIT
#define F32 VNEURON_DTYPE_FLOAT32
#define F16 VNEURON_DTYPE_FLOAT16
#define BF16 VNEURON_DTYPE_BFLOAT16

static const struct matmul formats[] = {
	{ .right = PANELS, .dtype = F16 },
	{ .right = PANELS, .dtype = BF16 },
	{ .right = BLOCKS, .dtype = F16, .blocks = { 32, 4 } },
	{ .right = BLOCKS, .dtype = F32, .blocks = { 96, 4, true } },
	{ .right = BLOCKS, .dtype = BF16, .blocks = { 32, 8 } },
	{ .right = BLOCKS, .dtype = F16, .blocks = { 256, 8, true } },
	{ .right = BLOCKS, .dtype = F16, .blocks = { 32, 4 }, .flags = VNEURON_ROUND_TO_BYTES },
	{ .right = BLOCKS,
	  .dtype = BF16,
	  .blocks = { 64, 4, true },
	  .flags = VNEURON_ROUND_TO_BYTES },
	{ .right = BLOCKS, .dtype = F16, .blocks = { 32, 8 }, .flags = VNEURON_ROUND_TO_BYTES },
	{ .right = BLOCKS,
	  .dtype = F32,
	  .blocks = { 160, 8, true },
	  .flags = VNEURON_ROUND_TO_BYTES },
};

/* The depth is rounded up to whole blocks. */
static const struct matmul products[] = {
	{ { { 1, 1, 1, 1, 1 } } },
	{ { { 2, 3, 1, 17, 33 } }, .epilogue = { .scale = -0.5f, .bias = true } },
	{ { { 1, 1, 1, 1100, 64 } }, .epilogue = { .residual = true } },
	{ { { 1, 1, 2, 21, 8300 } }, .epilogue = { VNEURON_FN_CLIP, 0.1f, true, true } },
	{ { { 1, 1, 3, 35, 100 } }, .epilogue = { VNEURON_FN_MUL, 2, true, true } },
	{ { { 1, 1, 4, 16, 70 } } },
	{ { { 1, 1, 5, 16, 70 } } },
	{ { { 1, 1, 6, 70, 2500 } }, .epilogue = { .bias = true } },
	{ { { 1, 1, 53, 67, 801 } }, .epilogue = { VNEURON_FN_SILU, 0.1f, true, true } },
};

static void round_to_bytes(double *values, u64 count)
{
	for (double *unit = values; unit < values + count; unit += UNIT) {
		float step = 0;

		for (int i = 0; i < UNIT; i++)
			step = fmaxf(step, fabsf((float)unit[i]) / 127);
		for (int i = 0; step > 0 && i < UNIT; i++)
			unit[i] = (double)nearbyintf((float)unit[i] * (1 / step)) * step;
	}
}

static void check(struct rig *rig, double tolerance)
{
	u64 rows = rig->insn.dim[2], columns = rig->insn.dim[3], depth = rig->insn.dim[4];
	double *left = rig_doubles(rig, SRC0), *right = rig_doubles(rig, SRC1);
	double scale = float_of(rig->insn.param.matmul.scale);

	if (rig->insn.flags == VNEURON_ROUND_TO_BYTES)
		round_to_bytes(left, rig->tensors[SRC0].count);
	for (u64 i = 0; i < rig->tensors[DST].count; i++) {
		u64 row = i / columns, column = i % columns;
		double other = rig->slots[SRC3] ? *rig_float(rig, SRC3, i) : 0, sum = 0,
		       magnitude = 1;

		for (u64 k = 0; k < depth; k++) {
			double term = left[row * depth + k] *
				      right[(row / rows * depth + k) * columns + column];

			sum += term * scale;
			magnitude += fabs(term * scale);
		}
		sum += rig->slots[SRC2] ? *rig_float(rig, SRC2, column) : 0;
		sum += rig->insn.function == VNEURON_FN_MUL ? 0 : other;
		rig_expect(rig, i, reference_function(rig->insn.function, sum, other, 0),
			   tolerance * magnitude);
	}
	free(left);
	free(right);
}

static struct matmul product_in(const struct matmul *format, const struct matmul *product)
{
	u32 block = format->blocks.depth ?: 1;
	struct matmul spec = *format;

	spec.shape = product->shape;
	spec.shape.dim[4] = DIV_ROUND_UP(spec.shape.dim[4], block) * block;
	spec.epilogue = product->epilogue;
	return spec;
}

/* Every set but the plain one must give the same bytes as the first that has vectors. */
static void run_and_compare(struct rig *rig, double tolerance)
{
	u8 *ours = allocate(rig->sizes[DST]);

	rig_run(rig, tested_set());
	check(rig, tolerance);
	memcpy(ours, rig->slots[DST], rig->sizes[DST]);
	if (tested_set() != &vn_plain_kernels) {
		ck_assert_int_eq(
			rig_try(rig, vn_kernels_select("avx2") ?: vn_kernels_select("neon")), 0);
		ck_assert(!memcmp(ours, rig->slots[DST], rig->sizes[DST]));
	}
	free(ours);
	rig_fini(rig);
}

START_TEST(each_format)
{
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(products); i++) {
		struct matmul spec = product_in(&formats[_i], &products[i]);

		build_matmul(&rig, &spec, i % 2);
		run_and_compare(&rig, 1e-6);
	}
}
END_TEST

/* Pairs of the largest products would saturate 16 bits. Each unit has a 127, so its step is 1. */
START_TEST(whole_bytes_give_exact_sums)
{
	static const float ends[] = { -127, 127 };
	struct matmul spec = { SHAPE(1, 1, 1 + _i % 7, 19, 256),
			       BLOCKS,
			       {},
			       F16,
			       { 256, _i % 2 ? 4 : 8, true },
			       VNEURON_ROUND_TO_BYTES };
	struct rig rig;

	for (int round = 0; round < 3; round++) {
		build_matmul(&rig, &spec, false);
		for (u64 at = 0; round < 2 && at < rig.sizes[SRC1]; at++)
			rig.slots[SRC1][at] = at % (rig.sizes[SRC1] / 2) < 48 ? 0 : U8_MAX;
		rig_set_scales(&rig, SRC1, 1);
		for (u64 i = 0; i < rig.tensors[SRC0].count; i++)
			*rig_float(&rig, SRC0, i) = round < 2 || i % UNIT == 0 ?
							    ends[round % 2] :
							    (float)random_below(255) - 127;
		run_and_compare(&rig, 0);
	}
}
END_TEST

START_TEST(rounding_to_bytes_keeps_special_values_to_their_row)
{
	static const float specials[] = { NAN, INFINITY, 0, 1e-37f };
	struct matmul spec = { SHAPE(1, 1, 5, 19, 64), BLOCKS, {}, F16, { 32, 4 },
			       VNEURON_ROUND_TO_BYTES };
	struct rig rig;

	build_matmul(&rig, &spec, false);
	*rig_float(&rig, SRC0, 7) = specials[0];
	*rig_float(&rig, SRC0, 64 + 50) = specials[1];
	for (u64 i = 128; i < 256; i++)
		*rig_float(&rig, SRC0, i) = specials[i / 64];
	rig_run(&rig, tested_set());
	for (u64 i = 0; i < rig.tensors[DST].count; i++) {
		float result = *rig_float(&rig, DST, i);

		ck_assert(i / 19 < 2 ? !isfinite(result) :
			  i / 19 < 4 ? result == 0 :
				       isnormal(result));
	}
	rig_fini(&rig);
}
END_TEST

START_TEST(every_half_is_read_as_it_is)
{
	struct matmul spec = { SHAPE(1, 1, _i % 2 ? 1 : 7, 1 << 16, 1), PANELS,
			       .dtype = _i / 2 % 2 ? F16 : BF16 };
	struct rig rig;
	double *weights;

	build_matmul(&rig, &spec, false);
	*rig_float(&rig, SRC0, 0) = 1;
	for (u32 i = 0; i < 1 << 16; i++)
		rig_set_integer(&rig, SRC1, i, i);
	weights = rig_doubles(&rig, SRC1);
	ck_assert_int_eq(rig_try(&rig, tested_set()), 0);
	for (u32 i = 0; i < 1 << 16; i++)
		rig_expect(&rig, i, fabs(weights[i]) < 0x1p-126 ? 0 : weights[i], 0);
	free(weights);
	rig_fini(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_format, 0, ARRAY_SIZE(formats));
	tcase_add_loop_test(tests, whole_bytes_give_exact_sums, 0, 14);
	tcase_add_test(tests, rounding_to_bytes_keeps_special_values_to_their_row);
	tcase_add_loop_test(tests, every_half_is_read_as_it_is, 0, 4);
}
