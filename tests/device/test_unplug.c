// SPDX-License-Identifier: MIT
/* Losing device 0 and getting it back, and restoring it. */
#include "faults.h"

static enum vneuron_fault_action action;

static void open_and_act(void)
{
	open_machine();
	assert_done(vneuron_fault(machine, 0, action, NULL));
}

/* From another process, as the vneuron command would. */
static void act(enum vneuron_fault_action chosen)
{
	action = chosen;
	run_in_child(open_and_act);
}

static void reopen(void)
{
	close_machine();
	open_machine();
}

static void assert_core_works(unsigned int core)
{
	struct loaded loaded;

	assert_done(claim_core(core));
	loaded = load(core, doubling_program());
	ck_assert(doubles(&loaded, 1));
	unload(&loaded);
}

static void assert_memory_holds(struct vneuron_tensor *tensor)
{
	fill_ramp(vneuron_tensor_data(tensor), LENGTH, 3);
	ck_assert_float_eq(((volatile float *)vneuron_tensor_data(tensor))[LENGTH - 1], LENGTH + 2);
}

static void set_up(void)
{
	open_machine();
	assert_done(claim_core(0));
	assert_done(claim_core(CORES));
	victim = load(0, endless_program());
	neighbour = load(CORES, doubling_program());
}

static void tear_down(void)
{
	unload(&victim);
	unload(&neighbour);
}

START_TEST(an_unplug_under_load_fails_the_jobs_and_spares_other_devices)
{
	struct vneuron_job *running = submit_and_see_running(&victim), *queued = submit(&victim);

	act(VNEURON_FAULT_UNPLUG);
	assert_job_ends(running, -ENODEV, VNEURON_STATUS_DEVICE_LOST);
	assert_error_says("device 0 was lost");
	assert_job_ends(queued, -ENODEV, VNEURON_STATUS_DEVICE_LOST);
	assert_fails(run(&victim), -ENODEV, "vneuron plug");
	ck_assert(doubles(&neighbour, 1));
}
END_TEST

START_TEST(an_unplug_ends_a_hang)
{
	u32 rule = inject(HANG);
	struct vneuron_job *job = submit(&victim);

	await_strike(job, rule);
	act(VNEURON_FAULT_UNPLUG);
	assert_job_ends(job, -ENODEV, VNEURON_STATUS_DEVICE_LOST);
}
END_TEST

START_TEST(old_clients_stay_dead_and_old_mappings_stay_usable)
{
	struct vneuron_tensor *untouched = new_tensor(0, VNEURON_ON_DEVICE, 1 << 20), *another;
	struct vneuron_tensor *input;

	assert_done(vneuron_tensor_slice(untouched, 0, BYTES, &input));
	for (int step = 0; step < 2; step++) {
		act(step ? VNEURON_FAULT_PLUG : VNEURON_FAULT_UNPLUG);
		ck_assert_int_eq(claim_core(1), -ENODEV);
		ck_assert_int_eq(count_records(0, VNEURON_QUERY_DEVICE), -ENODEV);
		ck_assert_int_eq(vneuron_reset_core(machine, 0), -ENODEV);
		ck_assert_int_eq(vneuron_tensor_alloc(machine, 0, VNEURON_ON_DEVICE, 1, &another),
				 -ENODEV);
		ck_assert_int_eq(run(&victim), -ENODEV);
		assert_fails(vneuron_tensor_check(untouched), -ENODEV, "device 0 was lost");
		assert_fails(vneuron_run(neighbour.model, &input, &neighbour.y, NULL), -ENODEV,
			     "input 'x': core 0 is gone: device 0 was lost");
		assert_done(vneuron_tensor_check(victim.x));
		assert_memory_holds(victim.x);
		assert_memory_holds(untouched);
		memset(vneuron_tensor_data(untouched), 1, vneuron_tensor_size(untouched));
	}
	vneuron_tensor_free(input);
	vneuron_tensor_free(untouched);
}
END_TEST

START_TEST(a_lost_device_keeps_its_number_and_comes_back_free)
{
	unsigned int first;

	assert_done(vneuron_fault(machine, 0, VNEURON_FAULT_UNPLUG, NULL));
	ck_assert_int_eq(vneuron_fault(machine, 0, VNEURON_FAULT_PLUG, NULL), -ENODEV);
	reopen();
	for (unsigned int device = 0; device < DEVICES; device++) {
		ck_assert_uint_eq(read_device(device).index, device);
		ck_assert_uint_eq(read_device(device).flags, device ? 0 : VNEURON_DEVICE_LOST);
	}
	assert_fails(claim_core(0), -ENODEV, "device 0 was lost");
	assert_done(vneuron_claim_free(machine, 1, &first));
	ck_assert_uint_eq(first, CORES);

	act(VNEURON_FAULT_PLUG);
	reopen();
	ck_assert_uint_eq(read_device(0).flags, 0);
	ck_assert_uint_eq(read_device(0).unplugs, 1);
	ck_assert_uint_eq(read_device(0).claimed_cores, 0);
	ck_assert_uint_eq(read_device(0).memory_used, 0);
	assert_core_works(0);
}
END_TEST

START_TEST(a_plug_mends_only_a_lost_device)
{
	inject(DMA_ABORT);
	ck_assert_int_eq(run(&victim), -ECOMM);
	act(VNEURON_FAULT_PLUG);
	ck_assert_int_eq(run(&victim), -ECOMM);
	act(VNEURON_FAULT_UNPLUG);
	act(VNEURON_FAULT_UNPLUG);
	act(VNEURON_FAULT_PLUG);
	reopen();
	ck_assert_uint_eq(read_device(0).unplugs, 1);
	assert_core_works(0);
}
END_TEST

static void keep_core_1_busy(void)
{
	open_machine();
	assert_done(claim_core(1));
	victim = load(1, endless_program());
	submit_and_see_running(&victim);
}

START_TEST(a_restore_evicts_holders_and_leaves_the_device_as_new)
{
	static const struct drm_vneuron_counters zeroes;
	pid_t holder = start_child(keep_core_1_busy);

	inject(DMA_ABORT);
	inject(HANG, .cores = BIT(2));
	ck_assert_int_eq(run(&victim), -ECOMM);
	act(VNEURON_FAULT_RESTORE);
	ck_assert_int_eq(run(&victim), -ENODEV);
	ck_assert(doubles(&neighbour, 1));

	reopen();
	ck_assert_uint_eq(read_device(0).claimed_cores, 0);
	ck_assert_uint_eq(read_device(0).memory_used, 0);
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_CLIENTS), 1);
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_FAULTS), 0);
	for (unsigned int core = 0; core < CORES; core++) {
		struct drm_vneuron_counters counters = read_counters(core);

		ck_assert_mem_eq(&counters, &zeroes, sizeof(zeroes));
		assert_core_works(core);
	}
	/* Its end must take nothing from the core's new owner. */
	kill_child(holder);
	ck_assert_uint_eq(read_device(0).claimed_cores, ALL_CORES);
}
END_TEST

TCase *unplug_case(void)
{
	TCase *tests = restored_case("unplug");

	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, an_unplug_under_load_fails_the_jobs_and_spares_other_devices);
	tcase_add_test(tests, an_unplug_ends_a_hang);
	tcase_add_test(tests, old_clients_stay_dead_and_old_mappings_stay_usable);
	tcase_add_test(tests, a_lost_device_keeps_its_number_and_comes_back_free);
	tcase_add_test(tests, a_plug_mends_only_a_lost_device);
	tcase_add_test(tests, a_restore_evicts_holders_and_leaves_the_device_as_new);
	return tests;
}
