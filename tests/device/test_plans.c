// SPDX-License-Identifier: MIT
/* Buckets, state, loops and borrowed weights. */
#include <pthread.h>
#include <unistd.h>

#include "counter.h"
#include "faults.h"

#define THREADS 4
#define CALLS 50

static struct vneuron_model *model;

static void set_up(void)
{
	model = load_counter(NULL);
}

static void tear_down(void)
{
	vneuron_model_unload(model);
}

static s32 read_total(void)
{
	s32 total;

	assert_done(vneuron_state_read(model, 0, &total, sizeof(total)));
	return total;
}

START_TEST(a_loop_takes_its_turns_and_the_state_outlasts_it)
{
	ck_assert_int_eq(count(model, LOOP, 0), 0);
	ck_assert_int_eq(count(model, LOOP, 1), 1);
	ck_assert_int_eq(count(model, LOOP, 40), 41);
	ck_assert_int_eq(count(model, PEEK, 7), 41);
}
END_TEST

START_TEST(state_is_read_written_and_cleared_in_turn_with_the_jobs)
{
	struct loaded loop = counter_call(model, LOOP, 30), peek = counter_call(model, PEEK, 0);
	struct vneuron_job *jobs[] = { submit(&loop), NULL };

	ck_assert_int_eq(read_total(), 30);
	jobs[1] = submit(&peek);
	assert_done(vneuron_state_write(model, 0, &(s32){ 100 }, sizeof(s32)));
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		assert_done(vneuron_wait(jobs[i], 0, NULL));
	ck_assert_int_eq(result_of(&peek), 30);
	ck_assert_int_eq(count(model, LOOP, 1), 101);
	assert_done(vneuron_state_clear(model));
	ck_assert_int_eq(read_total(), 0);

	ck_assert_str_eq(vneuron_model_port(model, VNEURON_STATE_INPUT, 0)->name, "total");
	ck_assert_str_eq(vneuron_model_port(model, VNEURON_STATE_OUTPUT, 0)->name, "next");
	assert_fails(vneuron_state_write(model, 0, "", 1), -EINVAL, "'total' has 4 bytes");
	assert_fails(vneuron_state_read(model, 1, &(s32){ 0 }, 4), -EINVAL,
		     "none with the index 1");
	free_call(&loop);
	free_call(&peek);
}
END_TEST

START_TEST(sizes_that_fit_no_bucket_are_refused_with_the_list)
{
	struct loaded call = { model, new_tensor(0, VNEURON_ON_HOST, 12),
			       new_tensor(0, VNEURON_ON_HOST, 4) };
	struct vneuron_shape shape = { (u32[]){ 2, 1 }, 1 };
	unsigned int bucket;

	assert_fails(run(&call), -EINVAL, "input 'x' has 12 bytes, and no bucket");
	assert_error_says("scalar (loop, 4 bytes), 2 (peek, 8 bytes)");
	assert_fails(vneuron_run_bucket(model, PEEK, &call.y, &call.y, NULL), -EINVAL, "needs 8");
	assert_fails(vneuron_run_bucket(model, 2, &call.x, &call.y, NULL), -EINVAL, "no bucket 2");

	assert_done(vneuron_bucket_of_shapes(model, &shape, &bucket));
	ck_assert_uint_eq(bucket, PEEK);
	shape.rank = 2;
	assert_fails(vneuron_bucket_of_shapes(model, &shape, &bucket), -EINVAL, "the shape 2x1");
	ck_assert_uint_eq(vneuron_model_bucket_count(model), 2);
	ck_assert_uint_eq(vneuron_bucket_port(model, PEEK, VNEURON_INPUT, 0)->size, 8);
	ck_assert_ptr_null(vneuron_bucket_port(model, 2, VNEURON_INPUT, 0));
	free_call(&call);
}
END_TEST

/* The peek goes straight onto the ring if it can, and must not pass the loop or come within it. */
static void *count_in_tens(void *context)
{
	struct loaded *calls = context;

	for (int i = 0; i < CALLS; i++) {
		struct vneuron_job *loop;

		if (vneuron_submit(model, &calls[LOOP].x, &calls[LOOP].y, &loop) ||
		    run(&calls[PEEK]) || vneuron_wait(loop, 0, NULL) ||
		    result_of(&calls[PEEK]) % 10 ||
		    result_of(&calls[PEEK]) < result_of(&calls[LOOP]))
			return "out of order";
	}
	return NULL;
}

START_TEST(jobs_of_one_step_and_of_many_keep_their_order)
{
	struct loaded calls[THREADS][2];
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++) {
		calls[i][LOOP] = counter_call(model, LOOP, 10);
		calls[i][PEEK] = counter_call(model, PEEK, 0);
		ck_assert_int_eq(pthread_create(&threads[i], NULL, count_in_tens, calls[i]), 0);
	}
	for (int i = 0; i < THREADS; i++) {
		void *failed;

		pthread_join(threads[i], &failed);
		ck_assert_ptr_null(failed);
		free_call(&calls[i][LOOP]);
		free_call(&calls[i][PEEK]);
	}
	ck_assert_int_eq(read_total(), 10LL * THREADS * CALLS);
}
END_TEST

START_TEST(a_loop_that_never_ends_meets_the_timeout)
{
	struct loaded call = counter_call(model, LOOP, ENDLESS);
	struct drm_vneuron_completion completion;

	vneuron_model_set_timeout(model, 200);
	assert_fails(vneuron_run(model, &call.x, &call.y, &completion), -ETIMEDOUT, "after 0.2 s");
	ck_assert_uint_eq(completion.status, VNEURON_STATUS_TIMEOUT);
	ck_assert(!vneuron_model_is_broken(model));
	vneuron_model_set_timeout(model, 0);
	assert_done(vneuron_state_clear(model));
	ck_assert_int_eq(count(model, LOOP, 2), 2);
	free_call(&call);
}
END_TEST

/* Returns once the loop has gone round. */
static struct vneuron_job *start_endless(struct loaded *call)
{
	u64 before = read_counters(0).executions[VNEURON_STATUS_OK];
	struct vneuron_job *job;

	*call = counter_call(model, LOOP, ENDLESS);
	vneuron_model_set_timeout(model, UINT32_MAX);
	job = submit(call);
	while (read_counters(0).executions[VNEURON_STATUS_OK] < before + 3)
		ck_assert_int_eq(vneuron_wait(job, NSEC_PER_MSEC, NULL), -EAGAIN);
	return job;
}

START_TEST(a_loop_ends_when_it_is_cancelled)
{
	struct loaded call;
	struct vneuron_job *job = start_endless(&call);

	vneuron_cancel(job);
	assert_job_ends(job, -EINTR, VNEURON_STATUS_CANCELLED);
	ck_assert_int_ge(count(model, PEEK, 0), 2);
	free_call(&call);
}
END_TEST

START_TEST(a_loop_ends_at_a_reset_and_leaves_its_state_to_be_read)
{
	struct loaded call;
	struct vneuron_job *job = start_endless(&call);

	assert_done(vneuron_reset_core(machine, 0));
	assert_job_ends(job, -ECANCELED, VNEURON_STATUS_RESET);
	ck_assert(vneuron_model_is_broken(model));
	ck_assert_int_ge(read_total(), 2);
	free_call(&call);
}
END_TEST

START_TEST(a_loop_ends_when_the_machine_is_closed)
{
	struct loaded call;
	struct vneuron_job *job = start_endless(&call);

	close_machine();
	ck_assert_int_eq(vneuron_wait(job, VNEURON_FOREVER, NULL), -ENODEV);
	ck_assert_int_eq(vneuron_state_clear(model), -ENODEV);
	free_call(&call);
}
END_TEST

START_TEST(a_borrower_shares_weights_and_state_and_may_outlive_its_lender)
{
	u64 before = read_device(0).memory_used;
	struct vneuron_model *borrower = load_counter(model), *another;
	int fd = counter_file(vneuron_model_uuid(model));

	/* Four programs. The scratch is the lender's. */
	ck_assert_uint_eq(read_device(0).memory_used - before, 4ULL * VNEURON_MEMORY_GRANULE);
	ck_assert_int_eq(count(model, LOOP, 2), 2);
	vneuron_model_unload(model);
	model = borrower;
	ck_assert_int_eq(count(borrower, LOOP, 3), 5);
	assert_done(vneuron_model_load_file(machine, 0, fd, borrower, &another));
	ck_assert_int_eq(count(another, LOOP, 1), 6);
	vneuron_model_unload(another);
	close(fd);
}
END_TEST

START_TEST(a_borrower_needs_its_own_lender_on_its_own_core)
{
	struct loaded stranger = load(0, doubling_program());
	int fd = counter_file(vneuron_model_uuid(model));
	struct vneuron_model *borrower;

	assert_done(claim_core(1));
	assert_fails(vneuron_model_load_file(machine, 0, fd, NULL, &borrower), -EINVAL, "borrows");
	assert_fails(vneuron_model_load_file(machine, 0, fd, stranger.model, &borrower), -EINVAL,
		     "borrows");
	assert_fails(vneuron_model_load_file(machine, 1, fd, model, &borrower), -EINVAL, "borrows");
	close(fd);

	/* It names the stranger, and has sizes that only the counter would fit. */
	fd = counter_file(vneuron_model_uuid(stranger.model));
	assert_fails(vneuron_model_load_file(machine, 0, fd, stranger.model, &borrower), -EBADMSG,
		     "does not fit");
	close(fd);
	assert_fails(vneuron_model_load_file(machine, 0, fd, NULL, &borrower), -EINVAL,
		     "regular file");
	unload(&stranger);
}
END_TEST

TCase *plans_case(void)
{
	TCase *tests = runtime_case("plans");

	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_loop_takes_its_turns_and_the_state_outlasts_it);
	tcase_add_test(tests, state_is_read_written_and_cleared_in_turn_with_the_jobs);
	tcase_add_test(tests, sizes_that_fit_no_bucket_are_refused_with_the_list);
	tcase_add_test(tests, jobs_of_one_step_and_of_many_keep_their_order);
	tcase_add_test(tests, a_loop_that_never_ends_meets_the_timeout);
	tcase_add_test(tests, a_loop_ends_when_it_is_cancelled);
	tcase_add_test(tests, a_loop_ends_at_a_reset_and_leaves_its_state_to_be_read);
	tcase_add_test(tests, a_loop_ends_when_the_machine_is_closed);
	tcase_add_test(tests, a_borrower_shares_weights_and_state_and_may_outlive_its_lender);
	tcase_add_test(tests, a_borrower_needs_its_own_lender_on_its_own_core);
	return tests;
}
