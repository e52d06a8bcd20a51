// SPDX-License-Identifier: MIT
/* Taking one core back from an owner that goes on living. */
#include "faults.h"
#include "uapi.h"

#define TAKEN "core 0 was taken from this process"

static void evict_core_0(void)
{
	open_machine();
	assert_done(vneuron_evict(machine, 0));
}

static void move_in(void)
{
	open_machine();
	assert_done(claim_core(0));
	victim = load(0, doubling_program());
	ck_assert(doubles(&victim, 1));
}

START_TEST(every_call_on_the_core_says_what_happened)
{
	struct vneuron_tensor *tensor = new_tensor(0, VNEURON_ON_DEVICE, BYTES), *another;
	struct vneuron_model *model;
	struct vneuron_job *running, *queued;

	reload(endless_program());
	running = submit_and_see_running(&victim);
	queued = submit(&victim);
	run_in_child(evict_core_0);

	assert_job_ends(running, -ENODEV, VNEURON_STATUS_RESET);
	assert_error_says(TAKEN);
	assert_job_ends(queued, -ENODEV, VNEURON_STATUS_RESET);
	assert_fails(run(&victim), -ENODEV, TAKEN);
	assert_fails(try_load(0, doubling_program(), &model), -ENODEV, TAKEN);
	assert_fails(vneuron_tensor_alloc(machine, 0, VNEURON_ON_DEVICE, 1, &another), -ENODEV,
		     TAKEN);
	assert_fails(vneuron_tensor_check(tensor), -ENODEV, TAKEN);
	assert_fails(vneuron_run(neighbour.model, &tensor, &neighbour.y, NULL), -ENODEV, TAKEN);
	assert_fails(vneuron_check_core(machine, 0), -ENODEV, TAKEN);
	assert_fails(claim_core(0), -EBUSY, TAKEN);
	assert_done(vneuron_check_core(machine, 1));
	assert_done(vneuron_tensor_check(victim.x));
	vneuron_tensor_free(tensor);
}
END_TEST

START_TEST(the_old_owner_cannot_disturb_the_new)
{
	struct vneuron_tensor *tensor = new_tensor(0, VNEURON_ON_DEVICE, 1 << 20);
	struct drm_vneuron_counters before, after;
	u64 used = read_device(0).memory_used;
	pid_t newcomer;

	run_in_child(evict_core_0);
	ck_assert_uint_eq(read_device(0).claimed_cores, BIT(1));
	ck_assert_uint_le(read_device(0).memory_used, used - (1 << 20));
	newcomer = start_child(move_in);
	used = read_device(0).memory_used;

	before = read_counters(0);
	ck_assert_int_eq(run(&victim), -ENODEV);
	assert_fails(vneuron_reset_core(machine, 0), -ENODEV, TAKEN);
	vneuron_tensor_free(tensor);
	unload(&victim);
	victim = (struct loaded){};
	assert_done(vneuron_release(machine, 0));
	after = read_counters(0);
	ck_assert_mem_eq(&before, &after, sizeof(before));
	ck_assert_uint_eq(read_device(0).memory_used, used);
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_MODELS), 2);
	assert_fails(claim_core(0), -EBUSY, pid_text(newcomer));

	kill_child(newcomer);
	assert_done(claim_core(0));
	victim = load(0, doubling_program());
	ck_assert(doubles(&victim, 1));
}
END_TEST

static void try_to_evict_as_nobody(void)
{
	open_machine();
	assert_done(claim_core(2));
	become_nobody();
	ck_assert_int_eq(vneuron_evict(machine, 0), vneuron_reset_core(machine, 1));
	assert_done(vneuron_evict(machine, 2));
}

START_TEST(it_takes_the_permission_of_a_reset)
{
	bool is_guarded = !strcmp(vneuron_backend(machine), "kernel");

	run_in_child(try_to_evict_as_nobody);
	ck_assert_int_eq(vneuron_check_core(machine, 0), is_guarded ? 0 : -ENODEV);
	unload(&neighbour);
	neighbour = load(1, doubling_program());
}
END_TEST

TCase *eviction_case(void)
{
	TCase *tests = faults_case("eviction");

	tcase_set_tags(tests, "root");
	tcase_add_test(tests, every_call_on_the_core_says_what_happened);
	tcase_add_test(tests, the_old_owner_cannot_disturb_the_new);
	tcase_add_test(tests, it_takes_the_permission_of_a_reset);
	return tests;
}
