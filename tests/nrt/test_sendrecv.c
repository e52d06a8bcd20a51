// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <nrt/nrt_async_sendrecv.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "harness.h"

#define HOME "127.0.0.1"

static nrt_async_sendrecv_comm_t *sender, *receiver;

/* The ports follow from the cores, and so two runs of this suite must take turns. */
static void meet(void)
{
	int turn = open("/dev/null", O_RDONLY);
	bool sender_done = false, receiver_done = false;

	ck_assert_int_eq(flock(turn, LOCK_EX), 0);
	OK(nrt_async_sendrecv_init(0));
	OK(nrt_async_sendrecv_init(1));
	OK(nrt_async_sendrecv_connect(HOME, 1, 0, &sender));
	OK(nrt_async_sendrecv_test_comm(sender, &sender_done));
	ck_assert(!sender_done);
	FAILS(nrt_async_sendrecv_send_tensor(NULL, 0, 0, sender,
					     &(nrt_async_sendrecv_request_t *){ NULL }),
	      NRT_FAILURE, "have not met");
	OK(nrt_async_sendrecv_accept(HOME, 0, 1, &receiver));
	while (!sender_done || !receiver_done) {
		usleep(1000);
		OK(nrt_async_sendrecv_test_comm(sender, &sender_done));
		OK(nrt_async_sendrecv_test_comm(receiver, &receiver_done));
	}
	close(turn);
}

static NRT_STATUS finish(nrt_async_sendrecv_request_t *request, size_t *size)
{
	bool done = false;
	NRT_STATUS status;

	while (!(status = nrt_async_sendrecv_test_request(request, &done, size)) && !done)
		usleep(1000);
	return status;
}

START_TEST(tensors_arrive_in_order)
{
	struct call from = call_new(NRT_TENSOR_PLACEMENT_DEVICE, 0),
		    to = call_new(NRT_TENSOR_PLACEMENT_DEVICE, 1);
	nrt_async_sendrecv_request_t *requests[4];
	size_t size;

	meet();
	OK(nrt_tensor_write(from.a, "abcdefgh", 0, 8));
	OK(nrt_async_sendrecv_send_tensor(from.a, 5, 3, sender, &requests[0]));
	OK(nrt_async_sendrecv_send_tensor(from.a, 0, 2, sender, &requests[1]));
	call_free(&from);
	FAILS(nrt_async_sendrecv_close(0), NRT_FAILURE, "work under way");
	OK(nrt_async_sendrecv_recv_tensor(to.a, 0, 3, receiver, &requests[2]));
	OK(nrt_async_sendrecv_recv_tensor(to.a, 3, 20, receiver, &requests[3]));
	for (int i = 0; i < 4; i++) {
		OK(finish(requests[i], &size));
		ck_assert_uint_eq(size, 3 - i % 2);
	}
	OK(nrt_async_sendrecv_flush(1));
	ck_assert_str_eq(nrt_tensor_get_va(to.a), "fghab");
	FAILS(finish(requests[0], NULL), NRT_INVALID_HANDLE, "no request");
	OK(nrt_async_sendrecv_close(0));
	FAILS(nrt_async_sendrecv_test_comm(sender, &(bool){ false }), NRT_INVALID_HANDLE,
	      "no communicator");

	OK(nrt_async_sendrecv_recv_tensor(to.a, 0, 3, receiver, &requests[0]));
	ck_assert_int_eq(finish(requests[0], NULL), NRT_FAILURE);
	ck_assert_ptr_nonnull(strstr(take_log(), "has left"));
	call_free(&to);
}

START_TEST(too_much_is_not_sent)
{
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	nrt_async_sendrecv_request_t *sending, *receiving;
	int limit;

	meet();
	FAILS(nrt_async_sendrecv_send_tensor(call.a, 0, 1, receiver, &sending), NRT_FAILURE,
	      "other direction");
	FAILS(nrt_async_sendrecv_send_tensor(call.a, 1, OPERAND_SIZE, sender, &sending),
	      NRT_FAILURE, "do not fit");
	OK(nrt_async_sendrecv_send_tensor(call.a, 0, 5, sender, &sending));
	OK(nrt_async_sendrecv_recv_tensor(call.b, 0, 4, receiver, &receiving));
	ck_assert_int_eq(finish(sending, NULL), NRT_FAILURE);
	ck_assert_int_eq(finish(receiving, NULL), NRT_FAILURE);
	ck_assert_ptr_nonnull(strstr(take_log(), "5 bytes were to be sent to room for 4"));

	OK(nrt_async_sendrecv_get_max_num_pending_request(&limit));
	while (limit--)
		OK(nrt_async_sendrecv_send_tensor(call.a, 0, 1, sender, &sending));
	FAILS(nrt_async_sendrecv_send_tensor(call.a, 0, 1, sender, &sending), NRT_RESOURCE,
	      "requests");
	nrt_close();
	take_log();
	call_free(&call);
}

START_TEST(cores_must_be_held_and_set_up)
{
	FAILS(nrt_async_sendrecv_init(999), NRT_FAILURE, "does not hold");
	FAILS(nrt_async_sendrecv_connect(HOME, 1, 0, &sender), NRT_FAILURE, "not set up");
	OK(nrt_async_sendrecv_init(0));
	FAILS(nrt_async_sendrecv_init(0), NRT_FAILURE, "already");
	FAILS(nrt_async_sendrecv_accept(NULL, 1, 0, &receiver), NRT_FAILURE, "missing");
	OK(nrt_async_sendrecv_close(0));
	FAILS(nrt_async_sendrecv_flush(0), NRT_FAILURE, "not set up");
}

void add_sendrecv_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "sendrecv", true);

	tcase_add_test(tests, tensors_arrive_in_order);
	tcase_add_test(tests, too_much_is_not_sent);
	tcase_add_test(tests, cores_must_be_held_and_set_up);
}
