// SPDX-License-Identifier: MIT
/* Tensors, and sets of them. */
#include <stdio.h>

#include "harness.h"

static nrt_tensor_t *allocate(nrt_tensor_placement_t placement, size_t size, const char *name)
{
	nrt_tensor_t *tensor;

	OK(nrt_tensor_allocate(placement, 0, size, name, &tensor));
	return tensor;
}

START_TEST(a_tensor_starts_as_zeroes_and_keeps_what_is_written)
{
	char bytes[8];

	/* The second round gets memory that has been used. */
	for (int round = 0; round < 2; round++) {
		nrt_tensor_t *tensor = allocate(_i, sizeof(bytes), NULL);

		OK(nrt_tensor_read(tensor, bytes, 0, 8));
		ck_assert_mem_eq(bytes, (char[8]){}, 8);
		OK(nrt_tensor_write(tensor, "abc", 5, 3));
		OK(nrt_tensor_read(tensor, bytes, 4, 4));
		ck_assert_mem_eq(bytes, "\0abc", 4);
		nrt_tensor_free(&tensor);
		ck_assert_ptr_null(tensor);
	}
}

START_TEST(only_device_tensors_take_device_memory)
{
	nrt_tensor_t *tensor = allocate(_i, 1 << 20, NULL);

	ck_assert_uint_eq(device_memory_used(), _i == NRT_TENSOR_PLACEMENT_DEVICE ? 1 << 20 : 0);
	nrt_tensor_free(&tensor);
	ck_assert_uint_eq(device_memory_used(), 0);
}

START_TEST(an_empty_tensor_takes_empty_transfers)
{
	nrt_tensor_t *tensor = allocate(_i, 0, NULL);

	OK(nrt_tensor_write(tensor, "", 0, 0));
	FAILS(nrt_tensor_write(tensor, "", 0, 1), NRT_INVALID, "its 0 bytes");
	nrt_tensor_free(&tensor);
}

START_TEST(a_tensor_that_does_not_fit_is_refused)
{
	nrt_tensor_t *tensor = NULL;

	FAILS(nrt_tensor_allocate(_i, 0, 1ULL << 46, "huge", &tensor), NRT_RESOURCE, "'huge'");
	FAILS(nrt_tensor_allocate(_i, 0, SIZE_MAX, "huge", &tensor), NRT_RESOURCE, "'huge'");
	ck_assert_ptr_null(tensor);
}

START_TEST(allocate_refuses_bad_arguments)
{
	int cores = (int)vneuron_core_count(observer());
	nrt_tensor_t *tensor = NULL;

	FAILS(nrt_tensor_allocate(3, 0, 1, "", &tensor), NRT_INVALID, "no placement");
	FAILS(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, -1, 1, "", &tensor), NRT_INVALID,
	      "no core -1");
	FAILS(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, cores, 1, "", &tensor), NRT_INVALID,
	      "no core");
	FAILS(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_HOST, -2, 1, "", &tensor), NRT_INVALID,
	      "no core -2");
	FAILS(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_HOST, -1, 1, "", NULL), NRT_INVALID, "NULL");
	ck_assert_ptr_null(tensor);
	nrt_tensor_free(&tensor);
	nrt_tensor_free(NULL);
}

START_TEST(transfers_stay_within_the_tensor)
{
	static const size_t ranges[][2] = {
		{ 0, 9 }, { 8, 1 }, { 9, 0 }, { 2, SIZE_MAX }, { SIZE_MAX, 2 }
	};
	nrt_tensor_t *tensor = allocate(NRT_TENSOR_PLACEMENT_HOST, 8, "eight");
	char bytes[16] = {};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		FAILS(nrt_tensor_read(tensor, bytes, ranges[i][0], ranges[i][1]), NRT_INVALID,
		      "'eight'");
		FAILS(nrt_tensor_write(tensor, bytes, ranges[i][0], ranges[i][1]), NRT_INVALID,
		      "'eight'");
	}
	OK(nrt_tensor_read(tensor, bytes, 8, 0));
	FAILS(nrt_tensor_read(NULL, bytes, 0, 1), NRT_INVALID, "tensor is NULL");
	FAILS(nrt_tensor_read(tensor, NULL, 0, 1), NRT_INVALID, "buffer is NULL");
	FAILS(nrt_tensor_write(NULL, bytes, 0, 1), NRT_INVALID, "tensor is NULL");
	FAILS(nrt_tensor_write(tensor, NULL, 0, 1), NRT_INVALID, "buffer is NULL");
	nrt_tensor_free(&tensor);
}

START_TEST(a_name_cannot_forge_a_log_line)
{
	nrt_tensor_t *tensor = allocate(NRT_TENSOR_PLACEMENT_HOST, 1, "%n\n\033[2J");

	FAILS(nrt_tensor_write(tensor, "", 1, 1), NRT_INVALID, "'%n\\x0a\\x1b[2J'");
	nrt_tensor_free(&tensor);
}

START_TEST(a_set_adds_replaces_and_finds)
{
	nrt_tensor_t *one = allocate(NRT_TENSOR_PLACEMENT_HOST, 1, "one");
	nrt_tensor_t *two = allocate(NRT_TENSOR_PLACEMENT_HOST, 1, "two"), *found = one;
	nrt_tensor_set_t *set;
	char name[16];

	OK(nrt_allocate_tensor_set(&set));
	FAILS(nrt_get_tensor_from_tensor_set(set, "one", &found), NRT_FAILURE, "holds nothing");
	ck_assert_ptr_eq(found, one);
	for (int i = 0; i < 20; i++) {
		snprintf(name, sizeof(name), "key%d", i);
		OK(nrt_add_tensor_to_tensor_set(set, name, one));
	}
	OK(nrt_add_tensor_to_tensor_set(set, "key7", two));
	OK(nrt_add_tensor_to_tensor_set(set, "key7", two));
	OK(nrt_get_tensor_from_tensor_set(set, "key7", &found));
	ck_assert_ptr_eq(found, two);
	OK(nrt_get_tensor_from_tensor_set(set, "key19", &found));
	ck_assert_ptr_eq(found, one);
	FAILS(nrt_get_tensor_from_tensor_set(set, "key", &found), NRT_FAILURE,
	      "'key7' and 12 more");

	nrt_destroy_tensor_set(&set);
	ck_assert_ptr_null(set);
	OK(nrt_tensor_write(one, "", 0, 1));
	nrt_tensor_free(&one);
	nrt_tensor_free(&two);
}

START_TEST(a_set_does_not_keep_a_freed_tensor)
{
	struct call call = call_new(NRT_TENSOR_PLACEMENT_DEVICE, 0);
	u64 used = device_memory_used();

	nrt_tensor_free(&call.a);
	ck_assert_uint_lt(device_memory_used(), used);
	FAILS(nrt_get_tensor_from_tensor_set(call.inputs, "a", &call.a), NRT_FAILURE, "freed");
	call_free(&call);
}

START_TEST(sets_refuse_null)
{
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	nrt_tensor_set_t *none = NULL;
	nrt_tensor_t *found;

	FAILS(nrt_allocate_tensor_set(NULL), NRT_INVALID, "NULL");
	FAILS(nrt_add_tensor_to_tensor_set(NULL, "a", call.a), NRT_INVALID, "set is NULL");
	FAILS(nrt_add_tensor_to_tensor_set(call.inputs, NULL, call.a), NRT_INVALID, "name is NULL");
	FAILS(nrt_add_tensor_to_tensor_set(call.inputs, "a", NULL), NRT_INVALID, "tensor is NULL");
	FAILS(nrt_get_tensor_from_tensor_set(NULL, "a", &found), NRT_INVALID, "set is NULL");
	FAILS(nrt_get_tensor_from_tensor_set(call.inputs, NULL, &found), NRT_INVALID,
	      "name is NULL");
	FAILS(nrt_get_tensor_from_tensor_set(call.inputs, "a", NULL), NRT_INVALID,
	      "tensor is NULL");
	nrt_destroy_tensor_set(&none);
	nrt_destroy_tensor_set(NULL);
	call_free(&call);
}

void add_tensor_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "tensor", true);

	tcase_add_loop_test(tests, a_tensor_starts_as_zeroes_and_keeps_what_is_written, 0,
			    PLACEMENTS);
	tcase_add_loop_test(tests, only_device_tensors_take_device_memory, 0, PLACEMENTS);
	tcase_add_loop_test(tests, an_empty_tensor_takes_empty_transfers, 0, PLACEMENTS);
	tcase_add_loop_test(tests, a_tensor_that_does_not_fit_is_refused, 0, PLACEMENTS);
	tcase_add_test(tests, allocate_refuses_bad_arguments);
	tcase_add_test(tests, transfers_stay_within_the_tensor);
	tcase_add_test(tests, a_name_cannot_forge_a_log_line);
	tcase_add_test(tests, a_set_adds_replaces_and_finds);
	tcase_add_test(tests, a_set_does_not_keep_a_freed_tensor);
	tcase_add_test(tests, sets_refuse_null);
}
