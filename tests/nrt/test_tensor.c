// SPDX-License-Identifier: MIT
/* Tensors, and sets of them. */
#include <stdio.h>
#include <unistd.h>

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

START_TEST(a_slice_shares_memory_and_keeps_it)
{
	nrt_tensor_t *whole = allocate(_i, 8, "whole"), *part, *inner;
	char bytes[4];

	FAILS(nrt_tensor_allocate_slice(whole, 5, 4, "", &part), NRT_INVALID, "'whole'");
	FAILS(nrt_tensor_allocate_slice(whole, SIZE_MAX, 2, "", &part), NRT_INVALID, "'whole'");
	FAILS(nrt_tensor_allocate_slice(whole, 0, 1, "", NULL), NRT_INVALID, "NULL");
	OK(nrt_tensor_allocate_slice(whole, 2, 5, NULL, &part));
	OK(nrt_tensor_allocate_slice(part, 1, 4, "inner", &inner));
	ck_assert_uint_eq(nrt_tensor_get_size(inner), 4);
	OK(nrt_memcpy_to_device(nrt_tensor_get_va(whole), "abcdefgh", 8));
	OK(nrt_tensor_memset(part, 2, '-', 2));
	FAILS(nrt_tensor_memset(part, 2, 0, 4), NRT_INVALID, "its 5 bytes");
	nrt_tensor_free(&whole);
	nrt_tensor_free(&part);
	OK(nrt_tensor_read(inner, bytes, 0, 4));
	ck_assert_mem_eq(bytes, "d--g", 4);
	nrt_tensor_free(&inner);
	ck_assert_uint_eq(device_memory_used(), 0);
}

/* The offsets are not all aligned as the device needs. */
START_TEST(a_model_runs_on_slices)
{
	nrt_tensor_t *whole = allocate(_i, 128, NULL);
	struct call call = call_new(_i, 0);

	nrt_tensor_free(&call.a);
	nrt_tensor_free(&call.difference);
	OK(nrt_tensor_allocate_slice(whole, 8, OPERAND_SIZE, NULL, &call.a));
	OK(nrt_tensor_allocate_slice(whole, 67, OPERAND_SIZE, NULL, &call.difference));
	OK(nrt_add_tensor_to_tensor_set(call.inputs, "a", call.a));
	OK(nrt_add_tensor_to_tensor_set(call.outputs, "difference", call.difference));
	OK(call_run(&call, load(subtraction_model(), 0), 1));
	nrt_tensor_free(&whole);
	call_free(&call);
}

START_TEST(a_model_runs_on_attached_buffers)
{
	struct call call = call_new(NRT_TENSOR_PLACEMENT_DEVICE, 0);
	float a[OPERAND_LENGTH] = { 7, 8 }, difference[OPERAND_LENGTH] = {};
	nrt_model_t *model = load(subtraction_model(), 3);
	u64 used = device_memory_used();
	nrt_tensor_t *empty, *found;

	OK(nrt_tensor_allocate_empty("empty", &empty));
	OK(nrt_add_tensor_to_tensor_set(call.inputs, "a", empty));
	OK(nrt_get_tensor_from_tensor_set(call.inputs, "a", &found));
	ck_assert_uint_eq(nrt_tensor_get_size(found), 0);
	FAILS(!nrt_tensor_get_va(empty), true, "'empty' has no memory");
	FAILS(nrt_execute(model, call.inputs, call.outputs), NRT_INVALID, "'empty' has no memory");
	FAILS(nrt_tensor_attach_buffer(empty, NULL, 1), NRT_INVALID, "buffer is NULL");

	OK(nrt_tensor_attach_buffer(empty, a, sizeof(a)));
	OK(nrt_tensor_attach_buffer(call.difference, difference, sizeof(difference)));
	ck_assert_uint_lt(device_memory_used(), used);
	ck_assert_ptr_eq(nrt_tensor_get_va(empty), a);
	OK(nrt_execute(model, call.inputs, call.outputs));
	ck_assert_mem_eq(difference, a, sizeof(a));
	nrt_tensor_free(&empty);
	call_free(&call);
}

START_TEST(a_copy_stays_within_a_bank_or_goes_through_the_host)
{
	nrt_tensor_t *near = allocate(NRT_TENSOR_PLACEMENT_DEVICE, 4, "near"), *far;
	nrt_tensor_t *host = allocate(NRT_TENSOR_PLACEMENT_HOST, 4, "host");

	OK(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, 3, 4, "far", &far));
	OK(nrt_tensor_write(near, "abcd", 0, 4));
	OK(nrt_tensor_copy(near, 0, near, 1, 3));
	FAILS(nrt_tensor_copy(near, 0, far, 0, 4), NRT_INVALID, "different banks");
	FAILS(nrt_tensor_copy(near, 1, host, 0, 4), NRT_INVALID, "'near'");
	FAILS(nrt_tensor_copy(near, 0, host, 1, 4), NRT_INVALID, "'host'");
	OK(nrt_tensor_copy(near, 0, host, 0, 4));
	OK(nrt_tensor_copy(host, 0, far, 0, 4));
	ck_assert_mem_eq(nrt_tensor_get_va(far), "aabc", 4);
	nrt_tensor_free(&near);
	nrt_tensor_free(&far);
	nrt_tensor_free(&host);
}

START_TEST(memory_statistics_are_by_core)
{
	nrt_vnc_memory_stats_t stats;
	nrt_tensor_t *tensor;

	OK(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, 3, 1 << 20, NULL, &tensor));
	for (u32 core = 0; core < 4; core++) {
		OK(nrt_get_vnc_memory_stats(core, &stats, sizeof(stats), NULL));
		ck_assert_uint_eq(stats.bytes_used, core == 3 ? 1 << 20 : 0);
		ck_assert_uint_eq(stats.bytes_limit, device_info(0).memory_size);
	}
	FAILS(nrt_get_vnc_memory_stats(999, &stats, sizeof(stats), NULL), NRT_INVALID,
	      "no core 999");
	nrt_tensor_free(&tensor);
}

START_TEST(batches_are_done_in_order_or_not_at_all)
{
	nrt_tensor_t *first = allocate(_i, 4, "first"), *second = allocate(_i, 2, "second");
	char bytes[7] = "";
	nrt_tensor_batch_op_t writes[] = { { 0, 4, "abcd" }, { 1, 2, "XY" }, { 0, 2, "ef" } };
	nrt_tensor_batch_op_t reads[] = { { 2, 2, bytes },
					  { 0, 2, bytes + 2 },
					  { 0, 2, bytes + 4 } };
	const nrt_tensor_batch_t in[] = { { first, writes, 2 }, { second, writes + 2, 1 } };
	const nrt_tensor_batch_t out[] = { { first, reads, 2 }, { second, reads + 2, 1 } };

	OK(nrt_tensor_write_batch(in, 2, false));
	writes[0].buffer = "none";
	writes[2].offset = 1;
	FAILS(nrt_tensor_write_batch(in, 2, true), NRT_INVALID,
	      "batch 1: operation 0: 2 bytes at offset 1 do not fit in tensor 'second'");
	OK(nrt_tensor_read_batch(out, 2, true));
	ck_assert_str_eq(bytes, "YdaXef");

	reads[1].buffer = NULL;
	FAILS(nrt_tensor_read_batch(out, 2, false), NRT_INVALID,
	      "batch 0: operation 1: the buffer");
	FAILS(nrt_tensor_read_batch(&(nrt_tensor_batch_t){ NULL, reads, 1 }, 1, false), NRT_INVALID,
	      "the tensor is NULL");
	FAILS(nrt_tensor_read_batch(&(nrt_tensor_batch_t){ first, NULL, 1 }, 1, false), NRT_INVALID,
	      "operations is NULL");
	FAILS(nrt_tensor_read_batch(NULL, 1, false), NRT_INVALID, "batches is NULL");
	OK(nrt_tensor_read_batch(NULL, 0, false));
	nrt_tensor_free(&first);
	nrt_tensor_free(&second);
}

START_TEST(a_model_runs_on_pinned_memory_which_its_tensors_keep)
{
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, 0);
	nrt_model_t *model = load(subtraction_model(), 0);
	char *pinned = nrt_pinned_malloc(256, _i), *other = nrt_pinned_malloc(1, _i);

	ck_assert(pinned && other);
	ck_assert_uint_eq((uintptr_t)pinned % getpagesize(), 0);
	ck_assert_mem_eq(pinned, (char[256]){}, 256);
	OK(nrt_tensor_attach_buffer(call.a, pinned, OPERAND_SIZE));
	OK(nrt_tensor_attach_buffer(call.difference, pinned + 64, OPERAND_SIZE));
	FAILS(nrt_tensor_attach_buffer(call.b, pinned + 255, 2), NRT_INVALID, "its 256 bytes");
	OK(call_run(&call, model, 5));
	ck_assert_float_eq(*(float *)(pinned + 64), 4);

	nrt_pinned_free(pinned);
	/* It would lie in the same place, and be zeroed there, had that been given back. */
	pinned = nrt_pinned_malloc(256, _i);
	ck_assert_float_eq(*(float *)nrt_tensor_get_va(call.difference), 4);
	nrt_pinned_free(pinned);
	nrt_pinned_free(other);
	call_free(&call);
}

START_TEST(pinned_memory_refuses_misuse)
{
	char *pinned = nrt_pinned_malloc(8, NRT_PINNED_MALLOC);
	nrt_tensor_t *tensor = allocate(NRT_TENSOR_PLACEMENT_HOST, 8, NULL);

	FAILS(!nrt_pinned_malloc(0, NRT_PINNED_MALLOC), true, "size is 0");
	FAILS(!nrt_pinned_malloc(8, 3), true, "3 is no kind");
	FAILS(!nrt_pinned_malloc(SIZE_MAX, NRT_PINNED_MALLOC), true, "out of host memory");
	FAILS(!nrt_pinned_malloc(1ULL << 60, NRT_PINNED_MALLOC), true, "1.0 EiB");
	FAILS((nrt_pinned_free(pinned + 1), 0), 0, "is not pinned memory");
	nrt_pinned_free(NULL);

	nrt_close();
	FAILS(!nrt_pinned_malloc(8, NRT_PINNED_MALLOC), true, "has been closed");
	OK(init());
	FAILS(nrt_tensor_attach_buffer(tensor, pinned, 8), NRT_INVALID, "before nrt_close()");
	nrt_pinned_free(pinned);
	FAILS((nrt_pinned_free(pinned), 0), 0, "is not pinned memory");
	nrt_tensor_free(&tensor);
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
	tcase_add_loop_test(tests, a_slice_shares_memory_and_keeps_it, 0, PLACEMENTS);
	tcase_add_loop_test(tests, a_model_runs_on_slices, 0, PLACEMENTS);
	tcase_add_test(tests, a_model_runs_on_attached_buffers);
	tcase_add_test(tests, a_copy_stays_within_a_bank_or_goes_through_the_host);
	tcase_add_loop_test(tests, batches_are_done_in_order_or_not_at_all, 0, PLACEMENTS);
	tcase_add_loop_test(tests, a_model_runs_on_pinned_memory_which_its_tensors_keep, 0,
			    NRT_PINNED_HUGEPAGE_1G + 1);
	tcase_add_test(tests, pinned_memory_refuses_misuse);
	tcase_add_test(tests, memory_statistics_are_by_core);
}
