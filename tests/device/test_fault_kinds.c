// SPDX-License-Identifier: MIT
/* Each fault's status, counter and recovery. The fixture checks the neighbour after each. */
#include "faults.h"

#define SHORT_TIMEOUT_MS 100
#define AN_HOUR_MS 3600000

static void assert_works_after_a_load(void)
{
	ck_assert_uint_eq(read_counters(0).health, 0);
	assert_fails(run(&victim), -ECANCELED, "load the model again");
	reload(doubling_program());
	ck_assert(doubles(&victim, 1));
}

static void assert_a_reset_mends(void)
{
	assert_done(vneuron_reset_core(machine, 0));
	assert_works_after_a_load();
}

static struct vneuron_job *submit_and_see_struck(u32 rule)
{
	struct vneuron_job *job = submit(&victim);

	await_strike(job, rule);
	return job;
}

START_TEST(the_watchdog_resets_a_hung_core_alone)
{
	inject(HANG);
	vneuron_model_set_timeout(victim.model, SHORT_TIMEOUT_MS);
	assert_job_ends(submit(&victim), -ETIMEDOUT, VNEURON_STATUS_HUNG);
	assert_error_says("core 0 hung in first, and the watchdog reset that core");
	ck_assert_uint_eq(read_counters(0).faults[VNEURON_FAULT_HANG], 1);
	ck_assert_uint_eq(read_counters(0).executions[VNEURON_STATUS_HUNG], 1);
	for (unsigned int core = 0; core < CORES; core++)
		ck_assert_uint_eq(read_counters(core).resets, core == 0);
	assert_works_after_a_load();
}
END_TEST

static void reset_core_0(void)
{
	open_machine();
	assert_done(vneuron_reset_core(machine, 0));
}

START_TEST(another_process_ends_a_hang_with_a_reset)
{
	struct vneuron_job *job;

	vneuron_model_set_timeout(victim.model, AN_HOUR_MS);
	job = submit_and_see_struck(inject(HANG));
	ck_assert(doubles(&neighbour, 1));
	run_in_child(reset_core_0);
	assert_job_ends(job, -ECANCELED, VNEURON_STATUS_RESET);
	ck_assert_uint_eq(read_counters(0).resets, 1);
	assert_works_after_a_load();
}
END_TEST

START_TEST(clearing_the_rule_does_not_end_a_hang)
{
	u32 rule = inject(HANG);
	struct vneuron_job *job;

	vneuron_model_set_timeout(victim.model, AN_HOUR_MS);
	job = submit_and_see_struck(rule);
	assert_done(clear_rule(rule));
	ck_assert_int_eq(vneuron_wait(job, 20 * NSEC_PER_MSEC, NULL), -EAGAIN);
	assert_done(vneuron_reset_device(machine, 1));
	ck_assert_int_eq(vneuron_wait(job, 20 * NSEC_PER_MSEC, NULL), -EAGAIN);
	assert_done(vneuron_reset_core(machine, 0));
	assert_job_ends(job, -ECANCELED, VNEURON_STATUS_RESET);
}
END_TEST

START_TEST(a_slow_execution_is_right_and_its_delay_is_running_time)
{
	struct drm_vneuron_completion completion;

	inject(SLOW, .delay_ms = 20);
	fill_ramp(vneuron_tensor_data(victim.x), LENGTH, 5);
	assert_done(vneuron_run(victim.model, &victim.x, &victim.y, &completion));
	ck_assert(is_doubled_ramp(vneuron_tensor_data(victim.y), 5));
	/* The device's own account, which no load on the host can shorten. */
	ck_assert_uint_ge(completion.device_ns, 20 * NSEC_PER_MSEC);
	ck_assert(doubles(&victim, 1));
	ck_assert_uint_eq(read_counters(0).faults[VNEURON_FAULT_SLOW], 1);
}
END_TEST

START_TEST(a_delay_counts_towards_the_timeout_and_needs_no_reset)
{
	inject(SLOW, .delay_ms = AN_HOUR_MS);
	vneuron_model_set_timeout(victim.model, SHORT_TIMEOUT_MS);
	assert_job_ends(submit(&victim), -ETIMEDOUT, VNEURON_STATUS_TIMEOUT);
	ck_assert_uint_eq(read_counters(0).resets, 0);
	vneuron_model_set_timeout(victim.model, 0);
	ck_assert(doubles(&victim, 1));
}
END_TEST

START_TEST(a_slow_core_does_not_hold_up_its_neighbour)
{
	struct vneuron_job *job;

	vneuron_model_set_timeout(victim.model, AN_HOUR_MS);
	job = submit_and_see_struck(inject(SLOW, .delay_ms = AN_HOUR_MS));
	ck_assert(doubles(&neighbour, 1));
	assert_done(vneuron_reset_core(machine, 0));
	assert_job_ends(job, -ECANCELED, VNEURON_STATUS_RESET);
}
END_TEST

START_TEST(a_corrected_memory_error_only_moves_its_counter)
{
	inject(CORRECTED_MEMORY);
	ck_assert_uint_eq(read_counters(0).faults[VNEURON_FAULT_CORRECTED_MEMORY], 1);
	ck_assert(doubles(&victim, 1));
	ck_assert_uint_eq(read_counters(0).faults[VNEURON_FAULT_CORRECTED_MEMORY], 1);
	ck_assert_uint_eq(read_counters(0).health, 0);
}
END_TEST

static const struct {
	enum vneuron_fault_kind kind;
	enum vneuron_status status;
	int err;
	const char *cause;
} halts[] = {
	{ VNEURON_FAULT_UNCORRECTED_MEMORY, VNEURON_STATUS_MEMORY_ERROR, -EHWPOISON,
	  "core 0 met an uncorrected memory error; reset the core" },
	{ VNEURON_FAULT_DMA_ABORT, VNEURON_STATUS_DMA_ABORT, -ECOMM,
	  "a DMA abort halted core 0; reset the core" },
};

START_TEST(an_idle_core_halts_at_its_next_execution_until_a_reset)
{
	u32 rule = add_rule((struct drm_vneuron_fault_rule){ .kind = halts[_i].kind });

	assert_job_ends(submit(&victim), halts[_i].err, halts[_i].status);
	assert_error_says(halts[_i].cause);
	ck_assert_uint_eq(read_counters(0).health, halts[_i].status);
	ck_assert(doubles(&neighbour, 1));

	assert_done(clear_rule(rule));
	reload(doubling_program());
	assert_job_ends(submit(&victim), halts[_i].err, halts[_i].status);
	ck_assert_uint_eq(read_counters(0).faults[halts[_i].kind], 1);
	ck_assert_uint_eq(read_counters(0).executions[halts[_i].status], 2);
	ck_assert_uint_eq(read_counters(1).faults[halts[_i].kind], 0);
	assert_a_reset_mends();
}
END_TEST

START_TEST(a_running_core_halts_in_that_execution)
{
	struct vneuron_job *running, *queued;

	reload(endless_program());
	running = submit_and_see_running(&victim);
	queued = submit(&victim);
	add_rule((struct drm_vneuron_fault_rule){ .kind = halts[_i].kind });
	assert_job_ends(running, halts[_i].err, halts[_i].status);
	assert_job_ends(queued, halts[_i].err, halts[_i].status);
	ck_assert_uint_eq(read_counters(0).faults[halts[_i].kind], 1);
	assert_a_reset_mends();
}
END_TEST

START_TEST(a_failed_allocation_leaves_nothing_and_the_next_works)
{
	u64 used = read_device(0).memory_used;
	struct vneuron_tensor *tensor;
	struct vneuron_model *model;

	inject(ALLOCATION);
	vneuron_tensor_free(new_tensor(1, VNEURON_ON_DEVICE, BYTES));
	vneuron_tensor_free(new_tensor(0, VNEURON_ON_HOST, BYTES));
	assert_fails(vneuron_tensor_alloc(machine, 0, VNEURON_ON_DEVICE, BYTES, &tensor), -ENOBUFS,
		     "an injected allocation fault");
	/* The dense model's code, weights and activations, in turn. */
	for (u32 nth = 1; nth <= 3; nth++) {
		inject(ALLOCATION, .trigger = VNEURON_TRIGGER_NTH, .nth = nth);
		assert_fails(try_load(0, dense_program(), &model), -ENOBUFS, "injected");
	}
	ck_assert_uint_eq(read_device(0).memory_used, used);
	ck_assert_uint_eq(read_counters(0).faults[VNEURON_FAULT_ALLOCATION], 4);
	ck_assert_uint_eq(read_counters(0).events[VNEURON_EVENT_NO_MEMORY], 4);
	ck_assert(doubles(&victim, 1));
	reload(doubling_program());
	ck_assert(doubles(&victim, 2));
}
END_TEST

static void assert_down_until_another_reset(void)
{
	ck_assert_uint_eq(read_counters(0).faults[VNEURON_FAULT_RESET], 1);
	ck_assert_uint_eq(read_counters(0).health, VNEURON_STATUS_RESET_FAILED);
	reload(doubling_program());
	assert_job_ends(submit(&victim), -ENOTRECOVERABLE, VNEURON_STATUS_RESET_FAILED);
	ck_assert(doubles(&neighbour, 1));
	assert_a_reset_mends();
}

START_TEST(a_failed_reset_leaves_the_core_down)
{
	inject(RESET);
	ck_assert(doubles(&victim, 1));
	assert_fails(vneuron_reset_core(machine, 0), -ENOTRECOVERABLE, "did not come back");
	assert_down_until_another_reset();
}
END_TEST

START_TEST(the_watchdogs_reset_can_fail_too)
{
	inject(RESET);
	inject(HANG);
	vneuron_model_set_timeout(victim.model, SHORT_TIMEOUT_MS);
	assert_job_ends(submit(&victim), -ETIMEDOUT, VNEURON_STATUS_HUNG);
	assert_down_until_another_reset();
}
END_TEST

TCase *fault_kinds_case(void)
{
	TCase *tests = faults_case("fault-kinds");

	tcase_add_test(tests, the_watchdog_resets_a_hung_core_alone);
	tcase_add_test(tests, another_process_ends_a_hang_with_a_reset);
	tcase_add_test(tests, clearing_the_rule_does_not_end_a_hang);
	tcase_add_test(tests, a_slow_execution_is_right_and_its_delay_is_running_time);
	tcase_add_test(tests, a_delay_counts_towards_the_timeout_and_needs_no_reset);
	tcase_add_test(tests, a_slow_core_does_not_hold_up_its_neighbour);
	tcase_add_test(tests, a_corrected_memory_error_only_moves_its_counter);
	tcase_add_loop_test(tests, an_idle_core_halts_at_its_next_execution_until_a_reset, 0,
			    ARRAY_SIZE(halts));
	tcase_add_loop_test(tests, a_running_core_halts_in_that_execution, 0, ARRAY_SIZE(halts));
	tcase_add_test(tests, a_failed_allocation_leaves_nothing_and_the_next_works);
	tcase_add_test(tests, a_failed_reset_leaves_the_core_down);
	tcase_add_test(tests, the_watchdogs_reset_can_fail_too);
	return tests;
}
