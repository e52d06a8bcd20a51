// SPDX-License-Identifier: MIT
/*
 * Each fault, as a program meets it: the status, the counter, the recovery, and the
 * core next door. On the kernel backend, these need root.
 */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "common/atomic.h"
#include "harness.h"

#define VICTIM 0
#define NEIGHBOUR 1

static struct side {
	nrt_model_t *model;
	struct call call;
} sides[2];

static NRT_STATUS run_on(int core)
{
	static atomic64_t seed;

	return call_run(&sides[core].call, sides[core].model, atomic64_add_return(1, &seed) % 1000);
}

static void start(void)
{
	OK(init());
	for (int core = 0; core < 2; core++)
		sides[core] = (struct side){ load(subtraction_model(), core),
					     call_new(NRT_TENSOR_PLACEMENT_DEVICE, core) };
}

static void stop(void)
{
	for (int core = 0; core < 2; core++)
		call_free(&sides[core].call);
	nrt_close();
}

static void act(enum vneuron_fault_action action)
{
	ck_assert_msg(!vneuron_fault(observer(), 0, action, NULL), "%s", vneuron_error());
	/* All but a clearing may revoke the caller too. */
	close_observer();
}

/* Also before a test, as one that fails does not clean up. */
static void restore_and_start(void)
{
	act(VNEURON_FAULT_RESTORE);
	start();
}

static void stop_and_restore(void)
{
	stop();
	act(VNEURON_FAULT_RESTORE);
}

static void add_rule(struct drm_vneuron_fault_rule rule)
{
	rule.cores = BIT(VICTIM);
	ck_assert_msg(!vneuron_fault(observer(), 0, VNEURON_FAULT_ADD, &rule), "%s",
		      vneuron_error());
}

static void inject(enum vneuron_fault_kind kind)
{
	add_rule((struct drm_vneuron_fault_rule){ .kind = kind });
}

static void check_struck_once(enum vneuron_fault_kind kind)
{
	ck_assert_uint_eq(counters_of(VICTIM).faults[kind], 1);
	ck_assert_uint_eq(counters_of(NEIGHBOUR).faults[kind], 0);
	OK(run_on(NEIGHBOUR));
}

static void reload_victim(const char *timeout)
{
	OK(nrt_unload(sides[VICTIM].model));
	setenv("NEURON_RT_EXEC_TIMEOUT", timeout, 1);
	sides[VICTIM].model = load(subtraction_model(), VICTIM);
	unsetenv("NEURON_RT_EXEC_TIMEOUT");
}

static void *run_victim(void *status)
{
	*(NRT_STATUS *)status = run_on(VICTIM);
	return NULL;
}

/* Returns with the victim's execution hung, having run the neighbour until then. */
static pthread_t hang_victim(NRT_STATUS *status)
{
	pthread_t thread;

	inject(VNEURON_FAULT_HANG);
	ck_assert(!pthread_create(&thread, NULL, run_victim, status));
	while (!counters_of(VICTIM).faults[VNEURON_FAULT_HANG]) {
		OK(run_on(NEIGHBOUR));
		sched_yield();
	}
	OK(run_on(NEIGHBOUR));
	return thread;
}

START_TEST(a_hang_times_out_and_the_watchdog_resets_that_core)
{
	u64 resets = counters_of(VICTIM).resets;
	NRT_STATUS status;

	reload_victim("1");
	pthread_join(hang_victim(&status), NULL);
	FAILS(status, NRT_TIMEOUT, "core 0");
	check_struck_once(VNEURON_FAULT_HANG);
	ck_assert_uint_eq(counters_of(VICTIM).executions[VNEURON_STATUS_HUNG], 1);
	ck_assert_uint_eq(counters_of(VICTIM).resets, resets + 1);
	ck_assert_uint_eq(counters_of(NEIGHBOUR).resets, resets);

	FAILS(run_on(VICTIM), NRT_HW_ERROR, "load the model again");
	reload_victim("0");
	OK(run_on(VICTIM));
}

START_TEST(a_slow_execution_gives_the_right_answer)
{
	add_rule((struct drm_vneuron_fault_rule){ .kind = VNEURON_FAULT_SLOW, .delay_ms = 20 });
	OK(run_on(VICTIM));
	check_struck_once(VNEURON_FAULT_SLOW);
	OK(run_on(VICTIM));
}

START_TEST(an_execution_slower_than_the_timeout_fails_alone)
{
	u64 resets = counters_of(VICTIM).resets;

	reload_victim("2");
	add_rule((struct drm_vneuron_fault_rule){ .kind = VNEURON_FAULT_SLOW, .delay_ms = 10000 });
	FAILS(run_on(VICTIM), NRT_TIMEOUT, "after 2 s");
	check_struck_once(VNEURON_FAULT_SLOW);
	ck_assert_uint_eq(counters_of(VICTIM).executions[VNEURON_STATUS_TIMEOUT], 1);
	ck_assert_uint_eq(counters_of(VICTIM).resets, resets);
	OK(run_on(VICTIM));
}

START_TEST(a_corrected_memory_error_only_counts)
{
	inject(VNEURON_FAULT_CORRECTED_MEMORY);
	OK(run_on(VICTIM));
	check_struck_once(VNEURON_FAULT_CORRECTED_MEMORY);
}

static const struct {
	enum vneuron_fault_kind kind;
	enum vneuron_status health;
	NRT_STATUS status;
} lasting[] = {
	{ VNEURON_FAULT_UNCORRECTED_MEMORY, VNEURON_STATUS_MEMORY_ERROR, NRT_EXEC_HW_ERR_HBM_UE },
	{ VNEURON_FAULT_DMA_ABORT, VNEURON_STATUS_DMA_ABORT, NRT_EXEC_HW_ERR_DMA_ABORT },
};

START_TEST(a_broken_core_stays_so_until_init_resets_it)
{
	add_rule((struct drm_vneuron_fault_rule){
		.kind = lasting[_i].kind, .trigger = VNEURON_TRIGGER_NTH, .nth = 2 });
	OK(run_on(VICTIM));
	FAILS(run_on(VICTIM), lasting[_i].status, "core 0");
	FAILS(run_on(VICTIM), lasting[_i].status, "nrt_init()");
	check_struck_once(lasting[_i].kind);
	ck_assert_uint_eq(counters_of(VICTIM).executions[lasting[_i].health], 2);

	stop();
	setenv("NEURON_RT_RESET_CORES", "0", 1);
	start();
	FAILS(run_on(VICTIM), lasting[_i].status, "NEURON_RT_RESET_CORES");
	stop();
	unsetenv("NEURON_RT_RESET_CORES");
	start();
	ck_assert_uint_eq(counters_of(VICTIM).health, 0);
	OK(run_on(VICTIM));
}

START_TEST(a_failed_allocation_spares_everything_else)
{
	nrt_tensor_t *tensor;

	inject(VNEURON_FAULT_ALLOCATION);
	FAILS(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, VICTIM, 8, "", &tensor),
	      NRT_RESOURCE, "cannot allocate");
	check_struck_once(VNEURON_FAULT_ALLOCATION);
	OK(run_on(VICTIM));
	OK(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, VICTIM, 8, "", &tensor));
	nrt_tensor_free(&tensor);
}

/* The fault strikes the second replica, so the first must be undone. */
START_TEST(a_failed_load_leaves_the_other_models_working)
{
	struct drm_vneuron_fault_rule rule = { .kind = VNEURON_FAULT_ALLOCATION, .cores = BIT(1) };
	struct vn_blob file = subtraction_model();
	u64 used = device_memory_used();
	nrt_model_t *model;

	ck_assert_int_eq(vneuron_fault(observer(), 0, VNEURON_FAULT_ADD, &rule), 0);
	FAILS(nrt_load(file.data, file.size, 0, 2, &model), NRT_RESOURCE, "cannot allocate");
	ck_assert_uint_eq(counters_of(1).events[VNEURON_EVENT_NO_MEMORY], 1);
	ck_assert_uint_eq(device_memory_used(), used);
	OK(run_on(0));
	OK(run_on(1));
	OK(nrt_load(file.data, file.size, 0, 2, &model));
	OK(call_run(&sides[0].call, model, 1));
	free(file.data);
}

START_TEST(a_failed_reset_fails_init_and_frees_the_cores)
{
	stop();
	inject(VNEURON_FAULT_RESET);
	FAILS(init(), NRT_EXEC_UNIT_UNRECOVERABLE, "reset");
	ck_assert_uint_eq(claimed_cores(), 0);
	start();
	check_struck_once(VNEURON_FAULT_RESET);
	OK(run_on(VICTIM));
}

START_TEST(a_core_that_the_watchdog_cannot_reset_is_unrecoverable)
{
	reload_victim("1");
	inject(VNEURON_FAULT_RESET);
	inject(VNEURON_FAULT_HANG);
	FAILS(run_on(VICTIM), NRT_TIMEOUT, "core 0");
	reload_victim("0");
	FAILS(run_on(VICTIM), NRT_EXEC_UNIT_UNRECOVERABLE, "core 0");
	check_struck_once(VNEURON_FAULT_RESET);
	stop();
	start();
	OK(run_on(VICTIM));
}

START_TEST(a_lost_device_fails_everything_until_it_is_back)
{
	struct drm_vneuron_device_info before = device_info(0);
	volatile char *mapped = nrt_tensor_get_va(sides[VICTIM].call.a);
	nrt_tensor_t *tensor;
	NRT_STATUS status;
	pthread_t thread;
	char byte = 0;

	reload_victim("3600");
	thread = hang_victim(&status);
	act(VNEURON_FAULT_UNPLUG);
	pthread_join(thread, NULL);
	FAILS(status, NRT_HW_ERROR, "device");
	FAILS(run_on(NEIGHBOUR), NRT_HW_ERROR, "device");
	FAILS(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, 0, 8, "", &tensor), NRT_HW_ERROR,
	      "device");
	FAILS(nrt_tensor_read(sides[VICTIM].call.a, &byte, 0, 1), NRT_HW_ERROR, "was lost");
	FAILS(nrt_tensor_write(sides[VICTIM].call.a, &byte, 0, 1), NRT_HW_ERROR, "was lost");
	FAILS(nrt_tensor_memset(sides[VICTIM].call.a, 0, 0, 1), NRT_HW_ERROR, "was lost");
	FAILS(nrt_tensor_copy(sides[VICTIM].call.a, 0, sides[VICTIM].call.b, 0, 1), NRT_HW_ERROR,
	      "was lost");
	/* A SIGBUS would end the test. */
	mapped[0] = mapped[1];
	ck_assert_uint_eq(device_info(0).unplugs, before.unplugs + 1);

	stop();
	FAILS(init(), NRT_HW_ERROR, "device");
	ck_assert_uint_eq(claimed_cores(), 0);
	act(VNEURON_FAULT_PLUG);
	start();
	OK(run_on(VICTIM));
	OK(run_on(NEIGHBOUR));
}

static void hang_core(void)
{
	inject(VNEURON_FAULT_HANG);
}

static void halt_core(void)
{
	inject(VNEURON_FAULT_DMA_ABORT);
}

static void reset_core(void)
{
	ck_assert_int_eq(vneuron_reset_core(observer(), VICTIM), 0);
}

static void take_core(void)
{
	ck_assert_int_eq(vneuron_evict(observer(), VICTIM), 0);
}

static const struct {
	void (*strike)(void);
	NRT_STATUS status;
	const char *words;
} blows[] = {
	{ hang_core, NRT_TIMEOUT, "the watchdog reset that core" },
	{ halt_core, NRT_EXEC_HW_ERR_DMA_ABORT, "halted core 0" },
	{ reset_core, NRT_HW_ERROR, "core 0 was reset" },
	{ take_core, NRT_HW_ERROR, "core 0 was taken from this process" },
};

START_TEST(a_broken_replica_fails_once_and_is_then_passed_over)
{
	struct vn_blob file = subtraction_model();
	struct call *call = &sides[NEIGHBOUR].call;
	nrt_model_t *model;

	setenv("NEURON_RT_EXEC_TIMEOUT", "1", 1);
	OK(nrt_load(file.data, file.size, VICTIM, 2, &model));
	free(file.data);
	blows[_i].strike();
	FAILS(call_run(call, model, 0), blows[_i].status, blows[_i].words);
	for (int seed = 1; seed < 10; seed++)
		OK(call_run(call, model, seed));

	ck_assert_int_eq(vneuron_reset_core(observer(), NEIGHBOUR), 0);
	for (int seed = 0; seed < 3; seed++) {
		ck_assert_int_ne(call_run(call, model, seed), NRT_SUCCESS);
		ck_assert(is_one_line_with(take_log(), "core"));
	}
}

START_TEST(host_memory_for_no_core_in_particular_outlasts_the_first)
{
	nrt_tensor_t *tensor;

	take_core();
	OK(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_HOST, -1, 8, "", &tensor));
	OK(nrt_tensor_memset(tensor, 0, 1, 8));
	nrt_tensor_free(&tensor);
}

void add_fault_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "faults", false);

	tcase_add_checked_fixture(tests, restore_and_start, stop_and_restore);
	tcase_add_test(tests, a_hang_times_out_and_the_watchdog_resets_that_core);
	tcase_add_test(tests, a_slow_execution_gives_the_right_answer);
	tcase_add_test(tests, an_execution_slower_than_the_timeout_fails_alone);
	tcase_add_test(tests, a_corrected_memory_error_only_counts);
	tcase_add_loop_test(tests, a_broken_core_stays_so_until_init_resets_it, 0,
			    ARRAY_SIZE(lasting));
	tcase_add_test(tests, a_failed_allocation_spares_everything_else);
	tcase_add_test(tests, a_failed_load_leaves_the_other_models_working);
	tcase_add_test(tests, a_failed_reset_fails_init_and_frees_the_cores);
	tcase_add_test(tests, a_core_that_the_watchdog_cannot_reset_is_unrecoverable);
	tcase_add_test(tests, a_lost_device_fails_everything_until_it_is_back);
	tcase_add_loop_test(tests, a_broken_replica_fails_once_and_is_then_passed_over, 0,
			    ARRAY_SIZE(blows));
	tcase_add_test(tests, host_memory_for_no_core_in_particular_outlasts_the_first);
}
