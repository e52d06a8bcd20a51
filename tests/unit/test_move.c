// SPDX-License-Identifier: MIT
/* COPY and GATHER, which move elements without looking at them. */
#include "reference.h"

static const struct shape shapes[] = {
	{ { 1 } },	  { { 2049 } },	   { { 7, 1 } },
	{ { 5, 3, 17 } }, { { 131, 67 } }, { { 2, 3, 1, 3, 2, 5 } },
};

static void expect_moved(struct rig *rig, u64 to, u64 from)
{
	expect(!memcmp(rig_element(rig, DST, to), rig_element(rig, SRC0, from),
		       vneuron_dtype_size(rig->insn.dst.dtype)),
	       "element %llu is not the source's element %llu", to, from);
}

START_TEST(copy_keeps_every_bit)
{
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		for_each_layout(round) {
			build_copy(&rig, _i, shapes[i], round);
			/* Subnormals and signalling NaNs among them. */
			for (u64 at = 0; at < rig.sizes[SRC0]; at++)
				rig.slots[SRC0][at] = random_bits();
			rig_run(&rig, tested_set());
			for (u64 at = 0; at < rig.tensors[DST].count; at++)
				expect_moved(&rig, at, at);
			rig_fini(&rig);
		}
	}
}
END_TEST

START_TEST(copy_transposes)
{
	static const u32 sides[] = { 1, 3, 4, 15, 16, 17, 70, 131 };
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(sides) * ARRAY_SIZE(sides); i++) {
		u32 rows = sides[i / ARRAY_SIZE(sides)], columns = sides[i % ARRAY_SIZE(sides)];

		build_copy(&rig, VNEURON_DTYPE_INT32, SHAPE(2, rows, columns), false);
		rig.insn.src[0].stride[1] = rig.tensors[SRC0].stride[1] = 1;
		rig.insn.src[0].stride[2] = rig.tensors[SRC0].stride[2] = (s32)rows;
		rig_run(&rig, tested_set());
		for (u64 at = 0; at < rig.tensors[DST].count; at++)
			expect_moved(&rig, at, at);
		rig_fini(&rig);
	}
}
END_TEST

static void check_gather(struct rig *rig)
{
	s64 extent = rig->insn.param.gather.extent;

	rig_run(rig, tested_set());
	for (u64 at = 0; at < rig->tensors[DST].count; at++)
		expect_moved(rig, at, at * extent + (rig_integer(rig, SRC1, at) + extent) % extent);
	rig_fini(rig);
}

START_TEST(gather_follows_indices_of_either_sign)
{
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		for_each_layout(round) {
			build_gather(&rig, _i,
				     round % 2 ? VNEURON_DTYPE_INT32 : VNEURON_DTYPE_INT64,
				     shapes[i], 1 + round, round);
			check_gather(&rig);
		}
	}
}
END_TEST

START_TEST(gather_moves_whole_rows)
{
	const u32 rows = 9, length = 1100;
	struct rig rig;

	build_gather(&rig, _i, VNEURON_DTYPE_INT64, SHAPE(rows, length), 5, false);
	rig.insn.src[1].stride[0] = rig.tensors[SRC1].stride[0] = 1;
	rig.insn.src[1].stride[1] = rig.tensors[SRC1].stride[1] = 0;
	rig.sizes[SRC1] = rows * sizeof(s64);
	check_gather(&rig);
}
END_TEST

START_TEST(gather_refuses_an_index_out_of_range)
{
	static const struct {
		u32 dtype;
		s64 index;
	} cases[] = {
		{ VNEURON_DTYPE_INT32, 4 },	    { VNEURON_DTYPE_INT32, -5 },
		{ VNEURON_DTYPE_INT32, S32_MAX },   { VNEURON_DTYPE_INT32, S32_MIN },
		{ VNEURON_DTYPE_INT64, 4 },	    { VNEURON_DTYPE_INT64, -5 },
		{ VNEURON_DTYPE_INT64, 1LL << 32 }, { VNEURON_DTYPE_INT64, S64_MAX },
		{ VNEURON_DTYPE_INT64, S64_MIN },
	};
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		build_gather(&rig, VNEURON_DTYPE_FLOAT32, cases[i].dtype, SHAPE(3, 5), 4, false);
		rig_set_integer(&rig, SRC1, 14, cases[i].index);
		ck_assert_int_eq(rig_try(&rig, tested_set()), -ERANGE);
		rig_fini(&rig);
	}
}
END_TEST

START_TEST(scatter_applies_each_update_in_order)
{
	static const u32 functions[] = { VNEURON_FN_IDENTITY, VNEURON_FN_ADD, VNEURON_FN_MAX };
	const u32 extent = 5, depth = 9, function = functions[_i % ARRAY_SIZE(functions)];
	struct rig rig;

	for_each_layout(round) {
		u32 dtype = round % 2 ? VNEURON_DTYPE_INT64 : VNEURON_DTYPE_INT8;
		s64 *expected;

		build_scatter(&rig, function, dtype, SHAPE(2, 1100, depth), extent, round);
		if (round < 2)
			rig.insn.src[1].stride[1] = rig.tensors[SRC1].stride[1] = 0;
		expected = allocate(rig.tensors[DST].count * sizeof(*expected));
		for (u64 at = 0; at < rig.tensors[DST].count; at++)
			expected[at] = rig_integer(&rig, DST, at);
		for (u64 at = 0; at < rig.tensors[SRC0].count; at++) {
			s64 *target = expected + at / depth * extent +
				      (rig_integer(&rig, SRC1, at) + extent) % extent;

			*target = wrap_to(dtype,
					  reference_integer(function, rig_integer(&rig, SRC0, at),
							    *target, 0));
		}
		ck_assert_int_eq(rig_try(&rig, tested_set()), 0);
		for (u64 at = 0; at < rig.tensors[DST].count; at++)
			expect(rig_integer(&rig, DST, at) == expected[at], "element %llu is wrong",
			       at);

		rig_set_integer(&rig, SRC1, 3, round % 2 ? extent : -1LL - extent);
		ck_assert_int_eq(rig_try(&rig, tested_set()), -ERANGE);
		free(expected);
		rig_fini(&rig);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, copy_transposes);
	int first = VNEURON_DTYPE_FLOAT32, end = VNEURON_DTYPE_BOOL + 1;

	tcase_add_loop_test(tests, copy_keeps_every_bit, first, end);
	tcase_add_loop_test(tests, gather_follows_indices_of_either_sign, first, end);
	tcase_add_loop_test(tests, gather_moves_whole_rows, first, end);
	tcase_add_loop_test(tests, scatter_applies_each_update_in_order, 0, 3);
	tcase_add_test(tests, gather_refuses_an_index_out_of_range);
}
