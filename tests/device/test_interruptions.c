// SPDX-License-Identifier: MIT
/* Resetting, destroying and closing while a job runs. */
#include <pthread.h>

#include "uapi.h"

static struct queue queue;
static u32 endless;

static void set_up(void)
{
	queue = create_queue(0);
	endless = load_program(0, endless_program());
	start(&queue, endless);
}

static void reset_core_0(void)
{
	assert_ok(try_ioctl(RESET, reset, .cores = BIT(0)));
}

START_TEST(a_reset_fails_running_queued_and_later_jobs_until_the_next_load)
{
	u32 doubling = load_program(0, doubling_program());
	u64 resets = counters_of(0).resets;

	prepare(&queue, doubling);
	post(&queue);
	reset_core_0();
	ck_assert_uint_eq(reap(&queue).status, VNEURON_STATUS_RESET);
	ck_assert_uint_eq(reap(&queue).status, VNEURON_STATUS_RESET);
	ck_assert_uint_eq(execute(&queue, doubling).status, VNEURON_STATUS_RESET);
	ck_assert_uint_eq(counters_of(0).resets, resets + 1);
	assert_queue_works(&queue, 0);
}
END_TEST

START_TEST(the_neighbour_runs_beside_a_long_job_and_through_its_reset)
{
	u32 doubling = load_program(1, doubling_program());
	struct queue neighbour = create_queue(1);

	assert_queue_works(&neighbour, 1);
	reset_core_0();
	ck_assert_uint_eq(reap(&queue).status, VNEURON_STATUS_RESET);
	assert_ok(execute(&neighbour, doubling).status);
}
END_TEST

START_TEST(a_device_reset_ends_the_jobs_of_every_core)
{
	struct queue neighbour = create_queue(1);

	start(&neighbour, load_program(1, endless_program()));
	assert_ok(try_ioctl(RESET, reset, .flags = VNEURON_RESET_DEVICE));
	ck_assert_uint_eq(reap(&queue).status, VNEURON_STATUS_RESET);
	ck_assert_uint_eq(reap(&neighbour).status, VNEURON_STATUS_RESET);
	assert_queue_works(&neighbour, 1);
}
END_TEST

static void open_and_reset(void)
{
	open_node();
	reset_core_0();
}

START_TEST(a_reset_reaches_into_another_process)
{
	run_in_child(open_and_reset);
	ck_assert_uint_eq(reap(&queue).status, VNEURON_STATUS_RESET);
}
END_TEST

START_TEST(a_job_holds_what_is_destroyed_under_it)
{
	u64 used = device_info().memory_used;

	unmap_all();
	assert_ok(vn_node_destroy(node, endless));
	assert_ok(vn_node_destroy(node, queue.input.handle));
	assert_ok(vn_node_destroy(node, queue.output.handle));
	ck_assert_uint_eq(device_info().memory_used, used);
	assert_ok(vn_node_destroy(node, queue.handle));
	ck_assert_uint_eq(device_info().memory_used, 0);
	ck_assert_uint_eq(device_info().backing_used, 0);
}
END_TEST

static void *wait_for_second_job(void *result)
{
	*(int *)result = wait_for(&queue, 2, VNEURON_WAIT_FOREVER);
	return NULL;
}

START_TEST(destroying_a_queue_cancels_its_job_and_frees_its_waiter)
{
	pthread_t waiter;
	int result;

	assert_ok(pthread_create(&waiter, NULL, wait_for_second_job, &result));
	pause_briefly();
	assert_ok(vn_node_destroy(node, queue.handle));
	ck_assert_uint_eq(READ_ONCE(queue.rings->cq_tail), 1);
	ck_assert_uint_eq(queue.completions[0].status, VNEURON_STATUS_CANCELLED);
	assert_ok(pthread_join(waiter, NULL));
	/* The second if the waiter came too late to find the queue. */
	ck_assert(result == -ECANCELED || result == -ENOENT);
}
END_TEST

START_TEST(revoking_cancels_the_job_and_leaves_mappings_readable)
{
	node->backend->revoke(node);
	ck_assert_uint_eq(queue.completions[0].status, VNEURON_STATUS_CANCELLED);
	ck_assert_int_eq(try_ioctl(CLAIM, claim, .cores = BIT(2)), -ENODEV);
	ck_assert_int_eq(wait_for(&queue, 1, 0), -ENODEV);
}
END_TEST

TCase *interruptions_case(void)
{
	TCase *tests = uapi_case("interruptions");

	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_test(tests, a_reset_fails_running_queued_and_later_jobs_until_the_next_load);
	tcase_add_test(tests, the_neighbour_runs_beside_a_long_job_and_through_its_reset);
	tcase_add_test(tests, a_device_reset_ends_the_jobs_of_every_core);
	tcase_add_test(tests, a_reset_reaches_into_another_process);
	tcase_add_test(tests, a_job_holds_what_is_destroyed_under_it);
	tcase_add_test(tests, destroying_a_queue_cancels_its_job_and_frees_its_waiter);
	tcase_add_test(tests, revoking_cancels_the_job_and_leaves_mappings_readable);
	return tests;
}
