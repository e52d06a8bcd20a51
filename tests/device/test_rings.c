// SPDX-License-Identifier: MIT
/* The protocol of the rings: order, the doorbell, back-pressure and waiting. */
#include <sched.h>

#include "uapi.h"

static s64 soon(void)
{
	return (s64)vn_clock_ns(CLOCK_MONOTONIC) + 20 * NSEC_PER_MSEC;
}

static bool is_asleep(const struct queue *queue)
{
	return READ_ONCE(queue->rings->flags) & VNEURON_RING_NEED_DOORBELL;
}

START_TEST(a_core_has_one_queue_at_a_time)
{
	struct queue queue = create_queue(0);

	ck_assert_int_eq(try_ioctl(QUEUE_CREATE, queue_create, 0, ENTRIES, BINDINGS), -EBUSY);
	assert_queue_works(&queue, 0);
	assert_ok(vn_node_destroy(node, queue.handle));
	queue = create_queue(0);
	assert_queue_works(&queue, 0);
}
END_TEST

START_TEST(jobs_keep_their_order_and_bindings_as_the_rings_wrap)
{
	struct buffer results = create_buffer(1, VNEURON_USE_TENSORS, 3 * BYTES);
	u32 program = load_program(0, doubling_program());
	struct queue queue = create_queue(0);

	for (int round = 0; round < 5 * ENTRIES; round++) {
		fill_ramp(queue.input.data, LENGTH, round);
		for (int i = 0; i < 3; i++) {
			prepare(&queue, program);
			binding_of(&queue, SLOT_OUTPUT)->buffer = results.handle;
			binding_of(&queue, SLOT_OUTPUT)->offset = i * BYTES;
			post(&queue);
		}
		for (int i = 0; i < 3; i++) {
			assert_ok(reap(&queue).status);
			ck_assert(is_doubled_ramp(results.data + i * BYTES, round));
		}
	}
}
END_TEST

START_TEST(a_sleeping_device_starts_at_the_doorbell_and_sleeps_again)
{
	struct queue queue = create_queue(0);

	prepare(&queue, load_program(0, doubling_program()));
	post(&queue);
	pause_briefly();
	ck_assert(is_asleep(&queue));
	ck_assert_uint_eq(READ_ONCE(queue.rings->sq_head), 0);

	assert_ok(try_ioctl(DOORBELL, doorbell, .queue = queue.handle));
	await(smp_load_acquire(&queue.rings->cq_tail) == 1 && is_asleep(&queue));
	assert_ok(reap(&queue).status);
}
END_TEST

/* The delays sweep across the moment at which the device goes to sleep. A lost job hangs. */
START_TEST(no_job_is_lost_between_waking_and_sleeping)
{
	u32 program = load_program(0, doubling_program());
	struct queue queue = create_queue(0);

	for (u32 job = 0; job < 400; job++) {
		u64 resume = vn_clock_ns(CLOCK_MONOTONIC) + job * 300;

		while (vn_clock_ns(CLOCK_MONOTONIC) < resume)
			;
		prepare(&queue, program);
		post(&queue);
		ring_if_asleep(&queue);
		while (smp_load_acquire(&queue.rings->cq_tail) == job)
			sched_yield();
		assert_ok(reap(&queue).status);
	}
}
END_TEST

START_TEST(a_full_completion_ring_holds_jobs_back)
{
	u32 program = load_program(0, doubling_program());
	struct queue queue = create_queue(0);

	for (int i = 0; i < ENTRIES; i++)
		start(&queue, program);
	prepare(&queue, program);
	post(&queue);
	assert_ok(wait_for(&queue, ENTRIES, VNEURON_WAIT_FOREVER));
	ck_assert_int_eq(wait_for(&queue, ENTRIES + 1, soon()), -ETIME);
	ck_assert_uint_eq(READ_ONCE(queue.rings->sq_head), ENTRIES);
	for (int i = 0; i <= ENTRIES; i++)
		assert_ok(reap(&queue).status);
}
END_TEST

START_TEST(a_wait_ends_at_its_deadline)
{
	struct queue queue = create_queue(0);

	assert_ok(wait_for(&queue, 0, 0));
	ck_assert_int_eq(wait_for(&queue, 1, soon()), -ETIME);
	start(&queue, load_program(0, endless_program()));
	ck_assert_int_eq(wait_for(&queue, 1, INT64_MIN), -ETIME);
	ck_assert_int_eq(wait_for(&queue, 1, 0), -ETIME);
	ck_assert_int_eq(wait_for(&queue, 1, soon()), -ETIME);
	ck_assert_uint_eq(READ_ONCE(queue.rings->cq_tail), 0);
}
END_TEST

START_TEST(a_wild_tail_runs_no_more_than_a_ring_of_entries)
{
	struct queue queue = create_queue(0), neighbour = create_queue(1);

	smp_store_release(&queue.rings->sq_tail, 0x80000001);
	assert_ok(wait_for(&queue, ENTRIES, VNEURON_WAIT_FOREVER));
	await(is_asleep(&queue));
	ck_assert_uint_eq(READ_ONCE(queue.rings->cq_tail), ENTRIES);
	ck_assert_uint_eq(queue.completions[0].status, VNEURON_STATUS_BAD_PROGRAM);
	assert_queue_works(&neighbour, 1);
}
END_TEST

/* The program's handle is far below the queue's, and jobs keep starting while the client goes. */
START_TEST(a_closing_client_loses_its_queues_before_what_their_jobs_name)
{
	u32 program = load_program(0, endless_program());
	struct queue queue;

	for (int i = 0; i < 2000; i++)
		assert_ok(try_ioctl(BUFFER_CREATE, buffer_create, .size = 1,
				    .use = VNEURON_USE_TENSORS));
	queue = create_queue(0);
	for (int i = 0; i < ENTRIES; i++) {
		prepare(&queue, program)->timeout_ms = 2;
		post(&queue);
	}
	ring_if_asleep(&queue);
	await(READ_ONCE(queue.rings->sq_head));
	node->backend->revoke(node);

	ck_assert_uint_gt(queue.rings->cq_tail, 0);
	for (u32 i = 0; i < queue.rings->cq_tail; i++)
		if (queue.completions[i].status != VNEURON_STATUS_TIMEOUT)
			ck_assert_uint_eq(queue.completions[i].status, VNEURON_STATUS_CANCELLED);
}
END_TEST

TCase *rings_case(void)
{
	TCase *tests = uapi_case("rings");

	tcase_add_test(tests, a_core_has_one_queue_at_a_time);
	tcase_add_test(tests, jobs_keep_their_order_and_bindings_as_the_rings_wrap);
	tcase_add_test(tests, a_sleeping_device_starts_at_the_doorbell_and_sleeps_again);
	tcase_add_test(tests, no_job_is_lost_between_waking_and_sleeping);
	tcase_add_test(tests, a_full_completion_ring_holds_jobs_back);
	tcase_add_test(tests, a_wait_ends_at_its_deadline);
	tcase_add_test(tests, a_wild_tail_runs_no_more_than_a_ring_of_entries);
	tcase_add_test(tests, a_closing_client_loses_its_queues_before_what_their_jobs_name);
	return tests;
}
