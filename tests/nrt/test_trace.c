// SPDX-License-Identifier: MIT
/* The system trace, and inspections. test_nrt_machines.py parses their JSON. */
#include <glob.h>
#include <nrt/nrt_profile.h>
#include <nrt/nrt_sys_trace.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness.h"

#define RUNS "\"nc_exec_running\",\"phase\":\"stop\""
#define EVENTS "\"event_type\""

static char folder[] = "/tmp/vneuron-inspect-XXXXXX";
static nrt_sys_trace_fetch_options_t *options;
static nrt_sys_trace_config_t *config;
static nrt_inspect_config_t *inspection;
static nrt_model_t *models[2];
static struct call call;
static char *fetched;

static void set_up(void)
{
	ck_assert_ptr_nonnull(mkdtemp(folder));
	for (int core = 0; core < 2; core++)
		models[core] = load(subtraction_model(), core);
	call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	OK(nrt_sys_trace_config_allocate(&config));
	OK(nrt_sys_trace_fetch_options_allocate(&options));
	OK(nrt_inspect_config_allocate(&inspection));
	OK(nrt_inspect_config_set_output_dir(inspection, folder));
}

/* Removes what matches @pattern within the folder, and returns how many that were. */
static size_t remove_output(const char *pattern)
{
	glob_t found = {};
	char path[128];
	size_t count;

	snprintf(path, sizeof(path), "%s/%s", folder, pattern);
	glob(path, 0, NULL, &found);
	for (count = 0; count < found.gl_pathc; count++)
		ck_assert(!remove(found.gl_pathv[count]));
	globfree(&found);
	return count;
}

static void tear_down(void)
{
	remove_output("*/*");
	remove_output("*");
	ck_assert(!rmdir(folder));
	OK(nrt_inspect_config_free(inspection));
	nrt_sys_trace_fetch_options_free(options);
	nrt_sys_trace_config_free(config);
	nrt_sys_trace_buffer_free(fetched);
	call_free(&call);
}

static int count_of(const char *words)
{
	int count = 0;

	for (const char *at = fetched; (at = strstr(at, words)); at++)
		count++;
	return count;
}

/* Returns how often @words are in the result. */
static int fetch(const char *words)
{
	size_t size;

	nrt_sys_trace_buffer_free(fetched);
	OK(nrt_sys_trace_fetch_events(&fetched, &size, options));
	ck_assert_uint_eq(size, strlen(fetched));
	return count_of(words);
}

static void run_on(int core, int times)
{
	while (times--)
		OK(nrt_execute(models[core], call.inputs, call.outputs));
}

START_TEST(events_are_fetched_once_and_by_core)
{
	run_on(0, 1);
	OK(nrt_sys_trace_start(config));
	run_on(0, 2);
	run_on(1, 3);
	nrt_sys_trace_fetch_options_set_nc_idx(options, 1);
	ck_assert_int_eq(fetch(RUNS), 3);
	ck_assert_int_eq(fetch(EVENTS), 0);
	nrt_sys_trace_fetch_options_set_defaults(options);
	ck_assert_int_eq(fetch(RUNS), 2);

	OK(call_run(&call, models[0], 1));
	ck_assert_int_eq(fetch("nrt_tensor_write"), 4);
	run_on(0, 1);
	OK(nrt_sys_trace_stop());
	OK(nrt_sys_trace_start(NULL));
	ck_assert_int_eq(fetch(EVENTS), 0);
}

START_TEST(a_core_keeps_its_latest_events_and_gives_its_oldest)
{
	nrt_sys_trace_config_set_max_events_per_nc(config, 7);
	OK(nrt_sys_trace_config_set_capture_enabled_for_event_type(config, "nrt_execute", false));
	OK(nrt_sys_trace_start(config));
	run_on(0, 5);
	nrt_sys_trace_fetch_options_set_max_events_per_nc(options, 1);
	ck_assert_int_eq(fetch(EVENTS), 2);
	ck_assert_int_eq(count_of("\"exec_id\":3,"), 2);
	ck_assert_int_eq(count_of("\"dropped_events\":4}"), 1);
	nrt_sys_trace_fetch_options_set_max_events_per_nc(options, 0);
	ck_assert_int_eq(fetch(RUNS), 2);
	ck_assert_int_eq(count_of("\"dropped_events\":0}"), 1);
}

START_TEST(cores_and_types_can_be_left_out)
{
	const char **types;
	size_t count;

	OK(nrt_sys_trace_get_event_types(&types, &count));
	for (size_t i = 0; i < count; i++)
		OK(nrt_sys_trace_config_set_capture_enabled_for_event_type(config, types[i],
									   false));
	nrt_sys_trace_free_event_types(types, count);
	OK(nrt_sys_trace_config_set_capture_enabled_for_event_type(config, "nrt_execute", true));
	OK(nrt_sys_trace_config_set_capture_enabled_for_event_type(config, "cc_running", false));
	FAILS(nrt_sys_trace_config_set_capture_enabled_for_event_type(config, "cc_running", true),
	      NRT_INVALID, "no event type 'cc_running'");
	OK(nrt_sys_trace_config_get_enabled_event_types(config, &types, &count));
	ck_assert_uint_eq(count, 1);
	ck_assert_str_eq(types[0], "nrt_execute");
	nrt_sys_trace_free_event_types(types, count);

	nrt_sys_trace_config_set_capture_enabled_for_nc(config, 0, false);
	OK(nrt_sys_trace_start(config));
	run_on(0, 1);
	run_on(1, 2);
	ck_assert_int_eq(fetch(EVENTS), 4);
	OK(nrt_sys_trace_stop());
	nrt_sys_trace_config_set_defaults(config);
	OK(nrt_sys_trace_start(config));
	run_on(0, 1);
	ck_assert_int_eq(fetch(RUNS), 1);
}

static void *run_many(void *model)
{
	struct call own = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);

	for (int i = 0; i < 100; i++)
		ck_assert_int_eq(call_run(&own, model, i), NRT_SUCCESS);
	call_free(&own);
	return NULL;
}

START_TEST(no_event_is_lost_to_a_fetch_from_another_thread)
{
	pthread_t thread;
	int count = 0;

	OK(nrt_sys_trace_start(NULL));
	ck_assert(!pthread_create(&thread, NULL, run_many, models[1]));
	for (int i = 0; i < 100; i++) {
		run_on(1, 1);
		count += fetch(RUNS);
	}
	ck_assert(!pthread_join(thread, NULL));
	ck_assert_int_eq(count + fetch(RUNS), 200);
}

START_TEST(misuse_of_the_trace_is_named)
{
	size_t size;

	FAILS(nrt_sys_trace_stop(), NRT_INVALID, "no system trace");
	FAILS(nrt_sys_trace_fetch_events(&fetched, &size, NULL), NRT_INVALID, "no system trace");
	OK(nrt_sys_trace_start(NULL));
	FAILS(nrt_sys_trace_start(NULL), NRT_INVALID, "already");
	FAILS(nrt_sys_trace_fetch_events(NULL, &size, NULL), NRT_INVALID, "buffer is NULL");
	nrt_sys_trace_fetch_options_set_nc_idx(options, 1ULL << 32);
	FAILS(nrt_sys_trace_fetch_events(&fetched, &size, options), NRT_INVALID, "4294967296");
	FAILS((nrt_sys_trace_config_set_capture_enabled_for_nc(config, 512, true), 0), 0, "512");
	FAILS(nrt_sys_trace_config_allocate(NULL), NRT_INVALID, "NULL");
	FAILS(nrt_sys_trace_get_event_types(NULL, &size), NRT_INVALID, "NULL");
	OK(nrt_inspect_config_set_enable_inspect(inspection, true));
	FAILS(nrt_inspect_begin_with_options(inspection), NRT_INVALID, "nrt_sys_trace_stop()");
}

START_TEST(an_inspection_records_nothing_unless_it_is_enabled)
{
	OK(nrt_inspect_begin_with_options(inspection));
	run_on(0, 1);
	OK(nrt_inspect_stop());
	ck_assert_uint_eq(remove_output("*"), 0);

	OK(nrt_inspect_config_set_enable_inspect_on_fail(inspection, true));
	OK(nrt_inspect_begin_with_options(inspection));
	run_on(0, 1);
	ck_assert_int_eq(fetch(RUNS), 1);
	OK(nrt_inspect_stop());
	ck_assert_uint_eq(remove_output("*/*"), 0);
}

START_TEST(an_inspection_keeps_no_unloaded_model)
{
	OK(nrt_inspect_config_set_enable_inspect(inspection, true));
	OK(nrt_inspect_config_set_inspect_device_profile_mode(
		inspection, NRT_INSPECT_DEVICE_PROFILE_MODE_SESSION));
	OK(nrt_inspect_begin_with_options(inspection));
	FAILS(nrt_inspect_begin_with_options(inspection), NRT_INVALID, "under way already");
	FAILS(nrt_sys_trace_stop(), NRT_INVALID, "nrt_inspect_stop()");
	for (int core = 0; core < 2; core++) {
		run_on(core, 2);
		ck_assert_uint_eq(remove_output("*/*/*"), 0);
		OK(nrt_unload(models[core]));
		ck_assert_uint_eq(remove_output("*/*/model_*.json"), 1);
	}
	ck_assert_uint_eq(device_memory_used(), 0);
	OK(nrt_inspect_stop());
	ck_assert_uint_eq(remove_output("*/*/system.json"), 1);
}

START_TEST(an_inspection_takes_its_options)
{
	const char **list;
	size_t count;

	OK(nrt_inspect_config_get_all_activity_types(&list, &count));
	ck_assert_uint_eq(count, 2);
	nrt_inspect_config_free_activity_types(list, count);
	OK(nrt_inspect_config_set_activity(inspection, "all", false));
	OK(nrt_inspect_config_set_activity(inspection, "system_profile", true));
	FAILS(nrt_inspect_config_set_activity(inspection, "cpu_util", true), NRT_INVALID,
	      "no activity 'cpu_util'");
	OK(nrt_inspect_config_get_enabled_activity_types(inspection, &list, &count));
	ck_assert_uint_eq(count, 1);
	ck_assert_str_eq(list[0], "system_profile");
	nrt_inspect_config_free_activity_types(list, count);
	FAILS(nrt_inspect_config_set_inspect_device_profile_mode(inspection, 3), NRT_INVALID,
	      "3 is no mode");

	OK(nrt_inspect_config_set_enable_inspect(inspection, true));
	OK(nrt_inspect_config_set_capture_enabled_for_nc(inspection, 0, false));
	OK(nrt_inspect_config_set_capture_enabled_for_event_type_string(inspection, "nrt_execute",
									false));
	OK(nrt_inspect_config_set_sys_trace_max_events_per_nc(inspection, 4));
	OK(nrt_inspect_begin_with_options(inspection));
	run_on(0, 1);
	run_on(1, 3);
	ck_assert_int_eq(fetch(RUNS), 2);
	nrt_close();
	ck_assert_uint_eq(remove_output("*/*/*"), 1);
}

START_TEST(an_inspection_that_cannot_be_written_says_so_and_ends)
{
	FAILS(nrt_inspect_config_set_output_dir(inspection, ""), NRT_INVALID, "0 bytes");
	OK(nrt_inspect_config_set_enable_inspect(inspection, true));
	OK(nrt_inspect_begin_with_options(inspection));
	ck_assert_uint_eq(remove_output("*/*"), 1);
	FAILS(nrt_inspect_stop(), NRT_FAILURE, "system.json");

	OK(nrt_inspect_config_set_output_dir(inspection, "/dev/null/below"));
	FAILS(nrt_inspect_begin_with_options(inspection), NRT_FAILURE, "'/dev/null/below'");
	OK(nrt_sys_trace_start(NULL));
}

void add_trace_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "trace", true);

	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, events_are_fetched_once_and_by_core);
	tcase_add_test(tests, a_core_keeps_its_latest_events_and_gives_its_oldest);
	tcase_add_test(tests, cores_and_types_can_be_left_out);
	tcase_add_test(tests, no_event_is_lost_to_a_fetch_from_another_thread);
	tcase_add_test(tests, misuse_of_the_trace_is_named);
	tcase_add_test(tests, an_inspection_records_nothing_unless_it_is_enabled);
	tcase_add_test(tests, an_inspection_keeps_no_unloaded_model);
	tcase_add_test(tests, an_inspection_takes_its_options);
	tcase_add_test(tests, an_inspection_that_cannot_be_written_says_so_and_ends);
}
