// SPDX-License-Identifier: MIT
/* What outlives what in libvneuron: frees, closes, resets and forks. */
#include <pthread.h>

#include "runtime.h"

/* A forked child finds it here. */
static struct loaded loaded;

START_TEST(a_job_outlives_its_model_and_input)
{
	struct vneuron_job *job;

	loaded = load(0, doubling_program());
	fill_ramp(vneuron_tensor_data(loaded.x), LENGTH, 1);
	job = submit(&loaded);
	vneuron_model_unload(loaded.model);
	vneuron_tensor_free(loaded.x);
	assert_done(vneuron_wait(job, VNEURON_FOREVER, NULL));
	ck_assert(is_doubled_ramp(vneuron_tensor_data(loaded.y), 1));
	vneuron_tensor_free(loaded.y);
	assert_done(vneuron_release(machine, 0));
}
END_TEST

START_TEST(a_core_is_released_once_it_is_empty)
{
	loaded = load(0, doubling_program());
	assert_fails(vneuron_release(machine, 0), -EBUSY, "still has 3 models or tensors");
	unload(&loaded);
	assert_done(vneuron_release(machine, 0));
	assert_done(claim_core(0));
	loaded = load(0, doubling_program());
	ck_assert(doubles(&loaded, 1));
	unload(&loaded);
}
END_TEST

START_TEST(a_recycled_host_tensor_is_zero)
{
	static const u8 zeroes[BYTES];

	for (int round = 0; round < 2; round++) {
		struct vneuron_tensor *tensor = new_tensor(0, VNEURON_ON_HOST, BYTES);

		ck_assert_mem_eq(vneuron_tensor_data(tensor), zeroes, BYTES);
		memset(vneuron_tensor_data(tensor), 0xff, BYTES);
		vneuron_tensor_free(tensor);
	}
}
END_TEST

START_TEST(a_reset_fails_the_job_and_the_next_load_works)
{
	struct drm_vneuron_completion completion;
	struct vneuron_job *job;

	loaded = load(0, endless_program());
	job = submit(&loaded);
	assert_fails(vneuron_wait(job, 5 * NSEC_PER_MSEC, NULL), -EAGAIN, "still under way");
	assert_done(vneuron_reset_core(machine, 0));
	assert_fails(vneuron_wait(job, VNEURON_FOREVER, &completion), -ECANCELED,
		     "core 0 was reset");
	ck_assert_uint_eq(completion.status, VNEURON_STATUS_RESET);
	assert_fails(run(&loaded), -ECANCELED, "load the model again");
	unload(&loaded);
	loaded = load(0, doubling_program());
	ck_assert(doubles(&loaded, 1));
	unload(&loaded);
}
END_TEST

static void *wait_for_job(void *job)
{
	return (void *)(long)vneuron_wait(job, VNEURON_FOREVER, NULL);
}

START_TEST(closing_ends_the_jobs_and_frees_the_cores_at_once)
{
	struct vneuron_job *running, *queued;
	pthread_t waiter;
	void *result;

	loaded = load(0, endless_program());
	running = submit(&loaded);
	queued = submit(&loaded);
	assert_ok(pthread_create(&waiter, NULL, wait_for_job, queued));
	pause_briefly();
	close_machine();
	assert_ok(pthread_join(waiter, &result));
	ck_assert_int_eq((long)result, -ENODEV);
	assert_fails(vneuron_wait(running, VNEURON_FOREVER, NULL), -ENODEV, "closed");
	assert_fails(run(&loaded), -ENODEV, "closed");

	open_machine();
	assert_done(claim_core(0));
	unload(&loaded);
}
END_TEST

static void use_inherited_then_own(void)
{
	assert_fails(run(&loaded), -EPERM, "before fork()");
	assert_fails(claim_core(1), -EPERM, "open them in the child");
	unload(&loaded);
	close_machine();

	open_machine();
	ck_assert_int_eq(claim_core(0), -EBUSY);
	assert_done(claim_core(1));
	loaded = load(1, doubling_program());
	ck_assert(doubles(&loaded, 2));
}

START_TEST(a_child_cannot_use_or_harm_what_it_inherits)
{
	loaded = load(0, doubling_program());
	run_in_child(use_inherited_then_own);
	ck_assert(doubles(&loaded, 1));
	unload(&loaded);
}
END_TEST

static void do_nothing(void)
{
}

START_TEST(a_lingering_child_keeps_no_core)
{
	pid_t child = start_child(do_nothing);

	close_machine();
	open_machine();
	assert_done(claim_core(0));
	kill_child(child);
}
END_TEST

TCase *lifetimes_case(void)
{
	TCase *tests = runtime_case("lifetimes");

	tcase_add_test(tests, a_job_outlives_its_model_and_input);
	tcase_add_test(tests, a_core_is_released_once_it_is_empty);
	tcase_add_test(tests, a_recycled_host_tensor_is_zero);
	tcase_add_test(tests, a_reset_fails_the_job_and_the_next_load_works);
	tcase_add_test(tests, closing_ends_the_jobs_and_frees_the_cores_at_once);
	tcase_add_test(tests, a_child_cannot_use_or_harm_what_it_inherits);
	tcase_add_test(tests, a_lingering_child_keeps_no_core);
	return tests;
}
