// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "harness.h"

#define PENDING ((NRT_STATUS)-1)

START_TEST(transfers_keep_their_order_and_their_tensors)
{
	struct call call = call_new(_i, 1);
	NRT_STATUS results[3] = { PENDING, PENDING, PENDING };
	nrta_seq_t first, last, completed;
	char text[8] = "........";

	OK(nrta_tensor_write(call.a, "abcdef", 2, 6, 1, &results[0], &first));
	OK(nrta_tensor_copy(call.a, 3, call.b, 10, 4, 1, &results[1], NULL));
	OK(nrta_tensor_read(text, call.b, 9, 6, 1, &results[2], &last));
	call_free(&call);
	await(last);
	ck_assert_ptr_null(memchr_inv(results, 0, sizeof(results)));
	ck_assert_mem_eq(text, "\0bcde\0..", sizeof(text));
	ck_assert_uint_eq(last, first + 2);
	OK(nrta_get_sequence(1, NRTA_XU_TENSOR_OP, 1, &completed));
	ck_assert_uint_eq(completed, last);
	ck_assert_uint_eq(device_memory_used(), 0);
}

START_TEST(executions_queue_up_to_a_depth)
{
	nrt_model_t *model = load(subtraction_model(), 0);
	struct call call = call_new(NRT_TENSOR_PLACEMENT_DEVICE, 0);
	NRT_STATUS results[3] = { PENDING, PENDING, PENDING };
	nrta_seq_t sequence, untouched = 7;
	int each = eventfd(0, 0);
	eventfd_t count;
	float difference;
	bool is_completed;

	setenv("NEURON_RT_XU_COMPUTE_MAX_QUEUED_REQUESTS", "2", 1);
	inject_on(0, (struct drm_vneuron_fault_rule){ .kind = VNEURON_FAULT_HANG });
	OK(nrta_event_register_xu_completion(0, NRTA_XU_COMPUTE, 0, each));
	for (int i = 0; i < 2; i++)
		OK(nrta_execute_schedule(model, call.inputs, call.outputs, 0, &results[i],
					 &sequence));
	FAILS(nrta_execute_schedule(model, call.inputs, call.outputs, 0, &results[2], &untouched),
	      NRT_QUEUE_FULL, "its 2 requests");
	ck_assert_uint_eq(untouched, 7);
	OK(nrta_is_completed(sequence, &is_completed));
	ck_assert(!is_completed);

	ck_assert_int_eq(vneuron_reset_core(observer(), 0), 0);
	await(sequence);
	ck_assert(is_one_line_with(take_log(), "was reset"));
	ck_assert_int_eq(results[0], NRT_HW_ERROR);
	ck_assert_int_eq(results[1], NRT_EXEC_UNIT_UNRECOVERABLE);
	ck_assert_int_eq(results[2], PENDING);
	ck_assert(!eventfd_read(each, &count) && count == 2);
	FAILS(nrta_execute_schedule(model, call.inputs, call.outputs, 0, NULL, NULL),
	      NRT_EXEC_UNIT_UNRECOVERABLE, "earlier request");

	OK(nrt_tensor_write(call.b, &(float){ 5 }, 0, sizeof(float)));
	OK(nrta_execute_schedule(load(subtraction_model(), 1), call.inputs, call.outputs, 0,
				 &results[2], &sequence));
	await(sequence);
	OK(results[2]);
	OK(nrt_tensor_read(call.difference, &difference, 0, sizeof(difference)));
	ck_assert_float_eq(difference, -5);
	call_free(&call);
	close(each);
}

START_TEST(closing_ends_what_is_queued)
{
	nrt_model_t *model = load(subtraction_model(), 0);
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, 0);
	NRT_STATUS results[2];
	nrta_seq_t sequence;

	inject_on(0, (struct drm_vneuron_fault_rule){ .kind = VNEURON_FAULT_HANG });
	for (int i = 0; i < 2; i++)
		OK(nrta_execute_schedule(model, call.inputs, call.outputs, 0, &results[i],
					 &sequence));
	nrt_close();
	take_log();
	ck_assert_int_eq(results[0], NRT_CLOSED);
	ck_assert_int_eq(results[1], NRT_CLOSED);
	FAILS(nrta_is_completed(sequence, &(bool){ false }), NRT_CLOSED, "closed");
	ck_assert_int_eq(vneuron_fault(observer(), 0, VNEURON_FAULT_CLEAR, NULL), 0);
	call_free(&call);
}

START_TEST(bad_requests_are_refused_at_once)
{
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	nrta_seq_t sequence;
	char byte;

	FAILS(nrta_tensor_read(&byte, call.a, OPERAND_SIZE, 1, 0, NULL, NULL), NRT_INVALID,
	      "do not fit");
	FAILS(nrta_tensor_read(NULL, call.a, 0, 1, 0, NULL, NULL), NRT_INVALID, "NULL");
	FAILS(nrta_tensor_copy(call.a, 0, NULL, 0, 1, 0, NULL, NULL), NRT_INVALID, "NULL");
	FAILS(nrta_tensor_write(call.a, &byte, 0, 1, 2, NULL, NULL), NRT_INVALID, "no queue 2");
	FAILS(nrta_execute_schedule(NULL, call.inputs, call.outputs, 0, NULL, NULL),
	      NRT_INVALID_HANDLE, "not a loaded");
	FAILS(nrta_execute_schedule(load(subtraction_model(), 0), call.inputs, NULL, 0, NULL, NULL),
	      NRT_INVALID, "NULL");
	FAILS(nrta_get_sequence(999, NRTA_XU_COMPUTE, 0, &sequence), NRT_INVALID, "no core 999");
	FAILS(nrta_get_sequence(0, NRTA_XU_TYPE_NUM, 0, &sequence), NRT_INVALID, "no unit 3");
	OK(nrta_get_sequence(0, NRTA_XU_COMPUTE, 0, &sequence));
	FAILS(nrta_event_register_seq_id_completion(sequence + 1, -1), NRT_INVALID,
	      "no request has");
	FAILS(nrta_event_register_xu_completion(0, NRTA_XU_COMPUTE, 0, 9999), NRT_INVALID,
	      "not an open");
	FAILS(nrta_is_completed(UINT64_MAX, &(bool){ false }), NRT_INVALID, "no request has");
	call_free(&call);
}

void add_async_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "async", true);

	tcase_add_loop_test(tests, transfers_keep_their_order_and_their_tensors, 0, PLACEMENTS);
	tcase_add_test(tests, executions_queue_up_to_a_depth);
	tcase_add_test(tests, closing_ends_what_is_queued);
	tcase_add_test(tests, bad_requests_are_refused_at_once);
}
