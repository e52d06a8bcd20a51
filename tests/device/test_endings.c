// SPDX-License-Identifier: MIT
/* Hearing of a job's end through an eventfd, and cancelling one. */
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "faults.h"
#include "libvneuron/channel.h"

static struct vneuron_job *submit_for(int eventfd, struct loaded *loaded)
{
	struct vneuron_job *job;

	assert_done(vneuron_submit_bucket(loaded->model, VNEURON_ANY_BUCKET, &loaded->x, &loaded->y,
					  eventfd, &job));
	return job;
}

static bool is_signalled(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms);
}

START_TEST(an_eventfd_counts_the_jobs_that_have_ended)
{
	int fd = eventfd(0, EFD_SEMAPHORE);
	struct vneuron_job *jobs[3];
	eventfd_t value;

	fill_ramp(vneuron_tensor_data(victim.x), LENGTH, 5);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = submit_for(fd, &victim);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		ck_assert_int_eq(eventfd_read(fd, &value), 0);
		assert_done(vneuron_wait(jobs[i], 0, NULL));
	}
	ck_assert(is_doubled_ramp(vneuron_tensor_data(victim.y), 5));
	ck_assert(!is_signalled(fd, 0));
	close(fd);
	assert_fails(vneuron_submit_bucket(victim.model, 0, &victim.x, &victim.y, fd, jobs), -EBADF,
		     "pass an eventfd");
}
END_TEST

START_TEST(an_eventfd_is_silent_until_the_end_and_tells_of_a_failure_too)
{
	u32 rule = inject(HANG, .trigger = VNEURON_TRIGGER_NTH, .nth = 1);
	int fd = eventfd(0, 0);
	struct vneuron_job *job = submit_for(fd, &victim);

	await_strike(job, rule);
	ck_assert(!is_signalled(fd, 0));
	assert_done(vneuron_reset_core(machine, 0));
	ck_assert(is_signalled(fd, -1));
	ck_assert_int_eq(vneuron_wait(job, 0, NULL), -ECANCELED);
	close(fd);
}
END_TEST

/* A job that runs until its timeout, which leaves the core as it was. */
static struct vneuron_job *block_core(struct loaded *blocker)
{
	*blocker = load(0, endless_program());
	vneuron_model_set_timeout(blocker->model, 2000);
	return submit_and_see_running(blocker);
}

START_TEST(a_cancelled_job_never_runs_and_those_around_it_do)
{
	int fd = _i ? eventfd(0, 0) : -1;
	struct loaded blocker, spared = load(0, doubling_program());
	struct vneuron_job *running = block_core(&blocker), *cancelled, *last;

	fill_ramp(vneuron_tensor_data(victim.x), LENGTH, 1);
	fill_ramp(vneuron_tensor_data(spared.x), LENGTH, 2);
	cancelled = submit_for(fd, &victim);
	last = submit(&spared);
	vneuron_cancel(cancelled);
	vneuron_cancel(running);

	assert_job_ends(cancelled, -EINTR, VNEURON_STATUS_CANCELLED);
	assert_error_says("was cancelled");
	ck_assert(!is_doubled_ramp(vneuron_tensor_data(victim.y), 1));
	assert_job_ends(running, -ETIMEDOUT, VNEURON_STATUS_TIMEOUT);
	assert_job_ends(last, 0, VNEURON_STATUS_OK);
	ck_assert(is_doubled_ramp(vneuron_tensor_data(spared.y), 2));
	ck_assert_uint_eq(read_counters(0).executions[VNEURON_STATUS_CANCELLED], 1);
	ck_assert(doubles(&victim, 3));
	unload(&blocker);
	unload(&spared);
	close(fd);
}
END_TEST

START_TEST(cancelling_a_job_that_has_ended_changes_nothing)
{
	struct vneuron_job *job = submit(&victim);

	ck_assert(doubles(&victim, 1));
	vneuron_cancel(job);
	assert_job_ends(job, 0, VNEURON_STATUS_OK);
}
END_TEST

START_TEST(jobs_with_an_eventfd_fill_the_queue_as_others_do)
{
	static struct vneuron_job *jobs[VN_CHANNEL_ENTRIES];
	u32 rule = inject(HANG, .trigger = VNEURON_TRIGGER_NTH, .nth = 1);
	struct vneuron_job *refused;
	int fd = eventfd(0, 0);
	eventfd_t ended;

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = submit_for(fd, &victim);
	await_strike(jobs[0], rule);
	assert_fails(vneuron_submit(victim.model, &victim.x, &victim.y, &refused), -EAGAIN,
		     "is full");
	assert_done(vneuron_reset_core(machine, 0));
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		ck_assert_int_eq(vneuron_wait(jobs[i], VNEURON_FOREVER, NULL), -ECANCELED);
	ck_assert_int_eq(eventfd_read(fd, &ended), 0);
	ck_assert_uint_eq(ended, ARRAY_SIZE(jobs));
	close(fd);
}
END_TEST

TCase *endings_case(void)
{
	TCase *tests = faults_case("endings");

	tcase_add_test(tests, an_eventfd_counts_the_jobs_that_have_ended);
	tcase_add_test(tests, an_eventfd_is_silent_until_the_end_and_tells_of_a_failure_too);
	tcase_add_loop_test(tests, a_cancelled_job_never_runs_and_those_around_it_do, 0, 2);
	tcase_add_test(tests, cancelling_a_job_that_has_ended_changes_nothing);
	tcase_add_test(tests, jobs_with_an_eventfd_fill_the_queue_as_others_do);
	return tests;
}
