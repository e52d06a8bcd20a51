// SPDX-License-Identifier: MIT
/* nrt_profile_start() and nrt_profile_stop(). test_nrt_machines.py parses their JSON. */
#include <nrt/nrt_profile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

static char folder[] = "/tmp/vneuron-profile-XXXXXX";
static char path[sizeof(folder) + 16];
static nrt_model_t *model;
static struct call call;

static void start_profile(void)
{
	ck_assert_ptr_nonnull(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/trace.json", folder);
	model = load(subtraction_model(), 0);
	call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	OK(nrt_profile_start(model, path));
	OK(call_run(&call, model, 1));
}

static void check_and_remove_file(void)
{
	FILE *file = fopen(path, "re");
	char text[4096] = {};

	ck_assert_ptr_nonnull(file);
	ck_assert_uint_gt(fread(text, 1, sizeof(text) - 1, file), 0);
	ck_assert_msg(strstr(text, "\"dur\""), "no span in: %s", text);
	fclose(file);
	ck_assert(!unlink(path) && !rmdir(folder));
	call_free(&call);
}

START_TEST(a_model_and_a_file_have_one_profile_at_a_time)
{
	FAILS(nrt_profile_start(model, "other"), NRT_INVALID, "has a profile already");
	FAILS(nrt_profile_start(load(subtraction_model(), 0), path), NRT_INVALID, "another file");
	FAILS(nrt_profile_start(NULL, "other"), NRT_INVALID_HANDLE, "nrt_load()");
	FAILS(nrt_profile_start(model, NULL), NRT_INVALID, "NULL");
	FAILS(nrt_profile_stop(NULL), NRT_INVALID, "NULL");
	OK(nrt_profile_stop(path));
	FAILS(nrt_profile_stop(path), NRT_INVALID, "no profile");
}

START_TEST(a_profile_outlasts_its_model)
{
	OK(nrt_unload(model));
	OK(nrt_profile_stop(path));
	ck_assert_uint_eq(device_memory_used(), 0);
}

START_TEST(a_profile_goes_on_if_it_cannot_be_written)
{
	ck_assert(!rmdir(folder));
	FAILS(nrt_profile_stop(path), NRT_FAILURE, folder);
	ck_assert(!mkdir(folder, 0700));
	OK(nrt_profile_stop(path));
}

START_TEST(close_writes_a_profile_that_was_not_stopped)
{
	ck_assert_int_eq(access(path, F_OK), -1);
	nrt_close();
}

void add_profile_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "profile", true);

	tcase_add_checked_fixture(tests, start_profile, check_and_remove_file);
	tcase_add_test(tests, a_model_and_a_file_have_one_profile_at_a_time);
	tcase_add_test(tests, a_profile_outlasts_its_model);
	tcase_add_test(tests, a_profile_goes_on_if_it_cannot_be_written);
	tcase_add_test(tests, close_writes_a_profile_that_was_not_stopped);
}
