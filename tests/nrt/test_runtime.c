// SPDX-License-Identifier: MIT
/* nrt_init(), nrt_close() and the log. */
#include <nrt/nrt_profile.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/atomic.h"
#include "harness.h"

static void check_all_refuse(const struct call *call, nrt_model_t *model, NRT_STATUS status)
{
	const char *remedy = "call nrt_init()";
	nrt_tensor_info_array_t *info;
	nrt_tensor_set_t *set;
	nrt_tensor_t *tensor;
	char byte = 0;

	FAILS(nrt_load(&byte, 1, -1, -1, &model), status, remedy);
	FAILS(nrt_unload(model), status, remedy);
	FAILS(nrt_get_model_tensor_info(model, &info), status, remedy);
	FAILS(nrt_execute(model, call->inputs, call->outputs), status, remedy);
	FAILS(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_HOST, -1, 1, "", &tensor), status, remedy);
	FAILS(nrt_tensor_read(call->a, &byte, 0, 1), status, remedy);
	FAILS(nrt_tensor_write(call->a, &byte, 0, 1), status, remedy);
	FAILS(nrt_tensor_allocate_empty("", &tensor), status, remedy);
	FAILS(nrt_tensor_allocate_slice(call->a, 0, 1, "", &tensor), status, remedy);
	FAILS(nrt_tensor_attach_buffer(call->a, &byte, 1), status, remedy);
	FAILS(nrt_tensor_memset(call->a, 0, 0, 1), status, remedy);
	FAILS(nrt_tensor_copy(call->a, 0, call->b, 0, 1), status, remedy);
	FAILS(!nrt_tensor_get_va(call->a), true, remedy);
	FAILS(nrt_profile_start(model, "trace"), status, remedy);
	FAILS(nrt_profile_stop("trace"), status, remedy);
	FAILS(nrt_allocate_tensor_set(&set), status, remedy);
	FAILS(nrt_add_tensor_to_tensor_set(call->inputs, "a", call->a), status, remedy);
}

START_TEST(nothing_works_before_init)
{
	nrt_close();
	check_all_refuse(&(struct call){}, NULL, NRT_UNINITIALIZED);
}

START_TEST(only_freeing_works_after_close)
{
	nrt_tensor_t *tensor;
	nrt_model_t *model;
	struct call call;

	OK(init());
	model = load(subtraction_model(), 0);
	call = call_new(_i, 0);
	nrt_close();
	nrt_close();
	check_all_refuse(&call, model, NRT_CLOSED);
	OK(nrt_get_tensor_from_tensor_set(call.inputs, "a", &tensor));
	ck_assert_ptr_eq(tensor, call.a);
	call_free(&call);
	ck_assert_uint_eq(device_memory_used(), 0);
}

START_TEST(init_holds_every_core_until_close)
{
	unsigned int first, count = vneuron_core_count(observer());

	OK(nrt_init(NRT_FRAMEWORK_TYPE_PYTORCH, NULL, NULL));
	ck_assert_int_eq(vneuron_claim_free(observer(), 1, &first), -EBUSY);
	FAILS(init(), NRT_FAILURE, "initialised already");
	nrt_close();
	ck_assert_int_eq(vneuron_claim_free(observer(), count, &first), 0);
}

START_TEST(init_names_the_holder_of_a_busy_core)
{
	unsigned int core = 1;
	char holder[32];

	snprintf(holder, sizeof(holder), "PID %d", getpid());
	ck_assert_int_eq(vneuron_claim(observer(), &core, 1), 0);
	FAILS(init(), NRT_FAILURE, holder);
	FAILS(nrt_unload(NULL), NRT_UNINITIALIZED, "nrt_init()");
	ck_assert_int_eq(vneuron_release(observer(), core), 0);
	OK(init());
}

START_TEST(init_refuses_a_bad_setting)
{
	setenv("VNEURON_BACKEND", "silicon", 1);
	FAILS(init(), NRT_INVALID, "VNEURON_BACKEND is 'silicon'");
}

START_TEST(a_second_init_starts_afresh)
{
	nrt_model_t *old_model, *model;
	struct call old_call, call;

	OK(init());
	old_model = load(subtraction_model(), 0);
	old_call = call_new(_i, 0);
	nrt_close();
	OK(init());
	model = load(subtraction_model(), 0);
	call = call_new(_i, 0);

	FAILS(call_run(&call, old_model, 1), NRT_INVALID_HANDLE, "not a loaded model");
	FAILS(call_run(&old_call, model, 1), NRT_INVALID, "before nrt_close()");
	FAILS(nrt_execute(model, old_call.inputs, call.outputs), NRT_INVALID, "before nrt_close()");
	call_free(&old_call);
	OK(call_run(&call, model, 1));
	call_free(&call);
}

START_TEST(a_forked_child_is_refused_and_harms_nothing)
{
	nrt_model_t *model;
	struct call call;
	int status;

	OK(init());
	model = load(subtraction_model(), 0);
	call = call_new(NRT_TENSOR_PLACEMENT_DEVICE, 0);
	if (!fork()) {
		bool refused = call_run(&call, model, 1) == NRT_FAILURE &&
			       is_one_line_with(take_log(), "NRT_STATE_CHILD") &&
			       nrt_execute(model, call.inputs, call.outputs) == NRT_FAILURE &&
			       init() == NRT_FAILURE;

		call_free(&call);
		nrt_close();
		_exit(!refused);
	}
	ck_assert_int_gt(wait(&status), 0);
	ck_assert_int_eq(status, 0);
	OK(call_run(&call, model, 2));
	call_free(&call);
}

START_TEST(a_log_line_says_when_who_and_where)
{
	char pattern[160];
	regex_t line;

	snprintf(
		pattern, sizeof(pattern),
		"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8}\\.[0-9]{6} %d:%d ERROR NRT:nrt_unload the .*\n$",
		getpid(), gettid());
	ck_assert_int_eq(regcomp(&line, pattern, REG_EXTENDED | REG_NOSUB), 0);
	ck_assert_int_eq(nrt_unload(NULL), NRT_UNINITIALIZED);
	ck_assert_msg(!regexec(&line, peek_log(), 0, NULL, 0), "logged: %s", peek_log());
	take_log();
	regfree(&line);
}

static bool stopping;

/* It allocates nothing, since a sanitizer's allocator is not safe across a fork. */
static void *hold_locks(void *model)
{
	char from = 0, to;
	u32 count;

	while (!READ_ONCE(stopping)) {
		nrt_memcpy_to_device(&to, &from, 1);
		nrt_get_model_nc_count(model, &count);
	}
	return NULL;
}

static bool child_is_refused(nrt_model_t *model)
{
	u32 count;

	nrt_close();
	return init() == NRT_FAILURE && is_one_line_with(take_log(), "NRT_STATE_CHILD") &&
	       nrt_unload(model) == NRT_FAILURE && nrt_profile_stop("") == NRT_FAILURE &&
	       nrt_get_visible_nc_count(&count) == NRT_FAILURE;
}

START_TEST(a_child_is_refused_while_other_threads_hold_locks)
{
	nrt_model_t *model;
	pthread_t thread;

	OK(init());
	model = load(subtraction_model(), 0);
	ck_assert(!pthread_create(&thread, NULL, hold_locks, model));
	for (int round = 0; round < 30; round++) {
		int status;

		if (!fork())
			_exit(!child_is_refused(model));
		ck_assert_int_gt(wait(&status), 0);
		ck_assert_int_eq(status, 0);
	}
	WRITE_ONCE(stopping, true);
	pthread_join(thread, NULL);
}

START_TEST(a_child_may_init_after_its_parent_counted_cores_or_closed)
{
	int status;
	u32 count;

	OK(nrt_get_total_nc_count(&count));
	ck_assert_uint_eq(count, vneuron_core_count(observer()));
	close_observer();
	if (_i) {
		OK(init());
		nrt_close();
	}
	if (!fork())
		_exit(init());
	ck_assert_int_gt(wait(&status), 0);
	ck_assert_int_eq(status, 0);
	OK(init());
}

void add_runtime_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "runtime", false);

	tcase_add_test(tests, nothing_works_before_init);
	tcase_add_loop_test(tests, only_freeing_works_after_close, 0, PLACEMENTS);
	tcase_add_test(tests, init_holds_every_core_until_close);
	tcase_add_test(tests, init_names_the_holder_of_a_busy_core);
	tcase_add_test(tests, init_refuses_a_bad_setting);
	tcase_add_loop_test(tests, a_second_init_starts_afresh, 0, PLACEMENTS);
	tcase_add_test(tests, a_forked_child_is_refused_and_harms_nothing);
	tcase_add_test(tests, a_log_line_says_when_who_and_where);
	tcase_add_test(tests, a_child_is_refused_while_other_threads_hold_locks);
	tcase_add_loop_test(tests, a_child_may_init_after_its_parent_counted_cores_or_closed, 0, 2);
}
