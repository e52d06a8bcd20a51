// SPDX-License-Identifier: MIT
/* The NEURON_* variables. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

static u32 visible_cores(void)
{
	u32 physical, logical;

	OK(nrt_get_visible_nc_count(&physical));
	OK(nrt_get_visible_vnc_count(&logical));
	ck_assert_uint_eq(physical, logical);
	return logical;
}

START_TEST(named_cores_are_claimed_and_renumbered)
{
	u64 loads = counters_of(1).program_loads;
	nrt_tensor_t *tensor;
	struct call call;
	u32 total;

	setenv("NEURON_RT_VISIBLE_CORES", " 2, 1-1", 1);
	setenv("NEURON_RT_NUM_CORES", "ignored", 1);
	ck_assert_uint_eq(visible_cores(), 2);
	ck_assert_uint_eq(claimed_cores(), 0);
	OK(init());
	ck_assert_uint_eq(claimed_cores(), 0x6);
	unsetenv("NEURON_RT_VISIBLE_CORES");
	ck_assert_uint_eq(visible_cores(), 2);
	OK(nrt_get_total_vnc_count(&total));
	ck_assert_uint_eq(total, vneuron_core_count(observer()));

	call = call_new(NRT_TENSOR_PLACEMENT_DEVICE, 1);
	OK(call_run(&call, load(subtraction_model(), 0), 1));
	ck_assert_uint_eq(counters_of(1).program_loads, loads + 1);
	FAILS(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, 2, 1, "", &tensor), NRT_INVALID,
	      "0 to 1");
	call_free(&call);

	nrt_close();
	setenv("NEURON_RT_VISIBLE_CORES", "3", 1);
	OK(init());
	ck_assert_uint_eq(claimed_cores(), 0x8);
}

START_TEST(a_gap_needs_permission)
{
	u64 loads = counters_of(3).program_loads;

	setenv("NEURON_RT_VISIBLE_CORES", "3,0", 1);
	FAILS(init(), NRT_INVALID, "NEURON_RT_VISIBLE_CORES is '3,0': '3' leaves a gap");
	setenv("VNEURON_ALLOW_CORE_GAPS", "1", 1);
	OK(init());
	ck_assert_uint_eq(claimed_cores(), 0x9);
	load(subtraction_model(), 1);
	ck_assert_uint_eq(counters_of(3).program_loads, loads + 1);
}

START_TEST(an_empty_list_means_no_cores)
{
	const char *cause = "NEURON_RT_VISIBLE_CORES was empty";
	nrt_vnc_memory_stats_t stats;
	nrt_tensor_t *tensor;
	nrt_model_t *model;

	setenv("NEURON_RT_VISIBLE_CORES", "", 1);
	ck_assert_uint_eq(visible_cores(), 0);
	OK(init());
	ck_assert_uint_eq(claimed_cores(), 0);
	FAILS(nrt_load("", 1, -1, -1, &model), NRT_LOAD_NOT_ENOUGH_NC, cause);
	FAILS(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_HOST, -1, 1, "", &tensor), NRT_INVALID,
	      cause);
	FAILS(nrt_get_vnc_memory_stats(0, &stats, sizeof(stats), NULL), NRT_INVALID, cause);
}

START_TEST(a_number_of_cores_takes_the_lowest_free_run)
{
	ck_assert_int_eq(vneuron_claim(observer(), &(unsigned int){ 1 }, 1), 0);
	setenv("NEURON_RT_NUM_CORES", "0", 1);
	ck_assert_uint_eq(visible_cores(), vneuron_core_count(observer()));
	setenv("NEURON_RT_NUM_CORES", "2", 1);
	ck_assert_uint_eq(visible_cores(), 2);
	OK(init());
	ck_assert_uint_eq(claimed_cores(), 0xe);
}

START_TEST(a_busy_core_takes_none_and_says_how_to_ask_for_fewer)
{
	ck_assert_int_eq(vneuron_claim(observer(), &(unsigned int){ 3 }, 1), 0);
	FAILS(init(), NRT_FAILURE, "To ask for fewer, set NEURON_RT_NUM_CORES=1");
	setenv("NEURON_RT_VISIBLE_CORES", "1-3", 1);
	FAILS(init(), NRT_FAILURE, "change NEURON_RT_VISIBLE_CORES");
	ck_assert_uint_eq(claimed_cores(), 0x8);
}

START_TEST(init_resets_its_own_cores_unless_told_not_to)
{
	u64 before[] = { counters_of(0).resets, counters_of(1).resets };

	setenv("NEURON_RT_VISIBLE_CORES", "1", 1);
	OK(init());
	nrt_close();
	setenv("NEURON_RT_RESET_CORES", "0", 1);
	OK(init());
	ck_assert_uint_eq(counters_of(0).resets, before[0]);
	ck_assert_uint_eq(counters_of(1).resets, before[1] + 1);
}

static const char *const bad_values[][3] = {
	{ "NEURON_RT_NUM_CORES", "-1", "is '-1'; set it to a whole number" },
	{ "NEURON_RT_NUM_CORES", "999", "is '999', and this process sees" },
	{ "NEURON_RT_VISIBLE_CORES", "0,999", "'999' names a core that is not there" },
	{ "NEURON_RT_RESET_CORES", "2", "is '2'; set it to 0, 1, false or true" },
	{ "NEURON_RT_LOG_LEVEL", "LOUD", "is 'LOUD'; set it to QUIET, ERROR" },
	{ "NEURON_RT_LOG_LOCATION", "/tmp", "is '/tmp'; set it to console or syslog" },
	{ "NEURON_RT_NUMERICAL_ERRORS_VERBOSITY", "1", "set it to none or critical" },
	{ "NEURON_FAIL_ON_NAN", "maybe", "NEURON_FAIL_ON_NAN is 'maybe'" },
};

START_TEST(a_bad_value_is_refused)
{
	setenv(bad_values[_i][0], bad_values[_i][1], 1);
	FAILS(nrt_unload(NULL), NRT_UNINITIALIZED, "call nrt_init() first");
	FAILS(init(), NRT_INVALID, bad_values[_i][2]);
	ck_assert_uint_eq(claimed_cores(), 0);
	unsetenv(bad_values[_i][0]);
	OK(init());
}

START_TEST(each_load_reads_the_timeout)
{
	static const char *const good[] = { "0", "2147483647", "4294968" };
	struct vn_blob file = subtraction_model();
	nrt_model_t *model;
	struct call call;

	OK(init());
	call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	setenv("NEURON_RT_EXEC_TIMEOUT", "1.5", 1);
	FAILS(nrt_load(file.data, file.size, 0, 1, &model), NRT_INVALID, "whole number of seconds");
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		setenv("NEURON_RT_EXEC_TIMEOUT", good[i], 1);
		OK(call_run(&call, load(subtraction_model(), 0), 1));
	}
	call_free(&call);
	free(file.data);
}

START_TEST(the_level_picks_the_lines)
{
	struct call call;

	setenv("NEURON_RT_LOG_LEVEL", "quiet", 1);
	ck_assert_int_eq(nrt_unload(NULL), NRT_UNINITIALIZED);
	ck_assert_str_eq(take_log(), "");

	setenv("NEURON_RT_LOG_LEVEL", "INFO", 1);
	setenv("NEURON_RT_LOG_LOCATION", "CONSOLE", 1);
	OK(init());
	ck_assert(is_one_line_with(take_log(), " INFO NRT:nrt_init holding "));
	nrt_close();

	setenv("NEURON_RT_LOG_LEVEL", "TRACE", 1);
	OK(init());
	call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	OK(call_run(&call, load(subtraction_model(), 1), 1));
	call_free(&call);
	nrt_close();
	ck_assert_ptr_nonnull(strstr(peek_log(), " DEBUG NRT:nrt_init core 0 is"));
	ck_assert_ptr_nonnull(strstr(take_log(), " TRACE NRT:nrt_execute "));

	setenv("NEURON_RT_LOG_LEVEL", "WARNING", 1);
	setenv("NEURON_RT_VISIBLE_CORES", "", 1);
	OK(init());
	ck_assert(is_one_line_with(take_log(), " WARN NRT:nrt_init holding 0 of"));
}

static const char *const nan_settings[][2] = {
	{ "NEURON_FAIL_ON_NAN", "0" },
	{ "NEURON_FAIL_ON_NAN", "1" },
	{ "NEURON_RT_NUMERICAL_ERRORS_VERBOSITY", "critical" },
};

START_TEST(a_nan_is_an_error_only_on_request)
{
	u64 before = counters_of(0).events[VNEURON_EVENT_NAN];
	bool checked = _i > 0;
	nrt_model_t *model;
	struct call call;
	float result;

	setenv(nan_settings[_i][0], nan_settings[_i][1], 1);
	OK(init());
	model = load(subtraction_model(), 0);
	call = call_new(NRT_TENSOR_PLACEMENT_DEVICE, 0);
	OK(nrt_tensor_write(call.a, &(float){ NAN }, sizeof(float), sizeof(float)));
	if (checked)
		FAILS(nrt_execute(model, call.inputs, call.outputs),
		      NRT_EXEC_COMPLETED_WITH_NUM_ERR, "NaN");
	else
		OK(nrt_execute(model, call.inputs, call.outputs));
	OK(nrt_tensor_read(call.difference, &result, sizeof(float), sizeof(float)));
	ck_assert(isnan(result));
	ck_assert_uint_eq(counters_of(0).events[VNEURON_EVENT_NAN], before + checked);
	OK(call_run(&call, model, 1));
	call_free(&call);
}

void add_settings_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "settings", false);

	tcase_add_test(tests, named_cores_are_claimed_and_renumbered);
	tcase_add_test(tests, a_gap_needs_permission);
	tcase_add_test(tests, an_empty_list_means_no_cores);
	tcase_add_test(tests, a_number_of_cores_takes_the_lowest_free_run);
	tcase_add_test(tests, a_busy_core_takes_none_and_says_how_to_ask_for_fewer);
	tcase_add_test(tests, init_resets_its_own_cores_unless_told_not_to);
	tcase_add_loop_test(tests, a_bad_value_is_refused, 0, ARRAY_SIZE(bad_values));
	tcase_add_test(tests, each_load_reads_the_timeout);
	tcase_add_test(tests, the_level_picks_the_lines);
	tcase_add_loop_test(tests, a_nan_is_an_error_only_on_request, 0, ARRAY_SIZE(nan_settings));
}
