// SPDX-License-Identifier: MIT
/* Tensors over other memory, and the check for NaN. */
#include <math.h>
#include <stdlib.h>

#include "faults.h"

static struct vneuron_tensor *slice_of(struct vneuron_tensor *whole, size_t offset, size_t size)
{
	struct vneuron_tensor *slice;

	assert_done(vneuron_tensor_slice(whole, offset, size, &slice));
	return slice;
}

/* Frees both. Their memory may be unaligned. */
static void assert_doubles_between(struct vneuron_tensor *x, struct vneuron_tensor *y)
{
	float values[LENGTH];

	fill_ramp(values, LENGTH, 4);
	memcpy(vneuron_tensor_data(x), values, BYTES);
	assert_done(vneuron_run(victim.model, &x, &y, NULL));
	memcpy(values, vneuron_tensor_data(y), BYTES);
	ck_assert(is_doubled_ramp(values, 4));
	vneuron_tensor_free(x);
	vneuron_tensor_free(y);
}

START_TEST(wrapped_memory_is_copied_in_and_out)
{
	char input[BYTES + 1], output[BYTES + 3];
	struct vneuron_tensor *x, *y;

	assert_fails(vneuron_tensor_wrap(machine, 0, NULL, BYTES, &x), -EINVAL, "NULL");
	assert_done(vneuron_tensor_wrap(machine, 0, input + 1, BYTES, &x));
	assert_done(vneuron_tensor_wrap(machine, 0, output, sizeof(output), &y));
	ck_assert_ptr_eq(vneuron_tensor_data(x), input + 1);
	ck_assert_uint_eq(vneuron_tensor_buffer(x), 0);
	assert_doubles_between(x, slice_of(y, 3, BYTES));
	vneuron_tensor_free(y);
}
END_TEST

static u64 host_memory(void)
{
	return read_device(0).backing_used;
}

/* Whose ports are so large that each copy needs a chunk of its own. */
START_TEST(the_copies_of_large_tensors_keep_their_memory_while_the_model_stays)
{
	const size_t sizes[] = { 3 << 20, 7 << 20 };
	float *x = calloc(1, sizes[0]), *y = calloc(1, sizes[1]);
	struct program program = doubling_program();
	struct loaded loaded;
	struct vneuron *first = machine;
	u64 before, warm;

	setenv("VNEURON_HUGEPAGES", "off", 1);
	open_machine();
	assert_done(claim_core(2));
	program.slot_sizes[SLOT_INPUT] = sizes[0];
	program.slot_sizes[SLOT_OUTPUT] = sizes[1];
	assert_done(try_load(2, program, &loaded.model));
	assert_done(vneuron_tensor_wrap(machine, 2, x, sizes[0], &loaded.x));
	assert_done(vneuron_tensor_wrap(machine, 2, y, sizes[1], &loaded.y));

	before = host_memory();
	ck_assert(doubles(&loaded, 0));
	warm = host_memory();
	ck_assert_uint_eq(warm - before, (4 + 8) << 20);
	for (int round = 1; round < 4; round++) {
		ck_assert(doubles(&loaded, round));
		ck_assert_uint_eq(host_memory(), warm);
	}

	/* No model could want this one again. */
	vneuron_tensor_free(new_tensor(2, VNEURON_ON_HOST, 24 << 20));
	ck_assert_uint_eq(host_memory(), warm);
	unload(&loaded);
	ck_assert_uint_le(host_memory(), before);
	close_machine();
	machine = first;
	free(x);
	free(y);
}
END_TEST

/* Of the input and the output: apart, unaligned, the same, and overlapping from either side. */
static const size_t offsets[][2] = {
	{ 0, BYTES }, { 1, BYTES + 6 }, { 8, 8 }, { 0, 8 }, { 128, 0 }, { 4, BYTES + 3 },
};

START_TEST(slices_give_the_right_answer_wherever_they_lie)
{
	for (int placement = VNEURON_ON_DEVICE; placement <= VNEURON_ON_HOST; placement++) {
		struct vneuron_tensor *whole = new_tensor(0, placement, 3 * BYTES);
		const u8 *bytes = vneuron_tensor_data(whole);

		assert_doubles_between(slice_of(whole, offsets[_i][0], BYTES),
				       slice_of(whole, offsets[_i][1], BYTES));
		for (size_t at = max(offsets[_i][0], offsets[_i][1]) + BYTES; at < 3 * BYTES; at++)
			ck_assert_uint_eq(bytes[at], 0);
		vneuron_tensor_free(whole);
	}
}
END_TEST

START_TEST(a_slice_keeps_its_whole_alive_and_must_fit)
{
	u64 used = read_device(0).memory_used;
	struct vneuron_tensor *whole = new_tensor(0, VNEURON_ON_DEVICE, 4 * BYTES);
	struct vneuron_tensor *half = slice_of(whole, 2 * BYTES, 2 * BYTES), *x, *y;

	assert_fails(vneuron_tensor_slice(half, BYTES + 1, BYTES, &x), -EINVAL, "do not fit");
	ck_assert_int_eq(vneuron_tensor_slice(half, 8, SIZE_MAX, &x), -EINVAL);
	x = slice_of(half, 0, BYTES);
	y = slice_of(half, BYTES, BYTES);
	ck_assert_ptr_eq(vneuron_tensor_data(y), (char *)vneuron_tensor_data(whole) + 3 * BYTES);
	vneuron_tensor_free(whole);
	vneuron_tensor_free(half);
	ck_assert_uint_gt(read_device(0).memory_used, used);
	assert_doubles_between(x, y);
	ck_assert_uint_eq(read_device(0).memory_used, used);
}
END_TEST

START_TEST(a_nan_fails_only_a_model_that_checks_and_the_output_is_kept)
{
	float *input = vneuron_tensor_data(victim.x), *output = vneuron_tensor_data(victim.y);

	input[LENGTH - 1] = NAN;
	assert_done(run(&victim));
	vneuron_model_check_nan(victim.model, true);
	input[0] = 4;
	assert_fails(run(&victim), -EDOM, "output 'y' holds a NaN, first at element 63");
	ck_assert_float_eq(output[0], 8);
	ck_assert_uint_eq(read_counters(0).events[VNEURON_EVENT_NAN], 1);
	input[LENGTH - 1] = -INFINITY;
	assert_done(run(&victim));
}
END_TEST

TCase *tensors_case(void)
{
	TCase *tests = faults_case("tensors");

	tcase_add_test(tests, wrapped_memory_is_copied_in_and_out);
	tcase_add_test(tests, the_copies_of_large_tensors_keep_their_memory_while_the_model_stays);
	tcase_add_loop_test(tests, slices_give_the_right_answer_wherever_they_lie, 0,
			    ARRAY_SIZE(offsets));
	tcase_add_test(tests, a_slice_keeps_its_whole_alive_and_must_fit);
	tcase_add_test(tests, a_nan_fails_only_a_model_that_checks_and_the_output_is_kept);
	return tests;
}
