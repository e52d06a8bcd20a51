// SPDX-License-Identifier: MIT
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Long enough for an emulated guest. */
#define TIMEOUT_SECONDS 300

static FILE *real_stderr;
static char *log_text;
static size_t log_size, log_taken;
static struct vneuron *observed;

const char *peek_log(void)
{
	fflush(stderr);
	return log_text + log_taken;
}

const char *take_log(void)
{
	const char *text = peek_log();

	log_taken = log_size;
	return text;
}

bool is_one_line_with(const char *text, const char *words)
{
	return strstr(text, words) && strchr(text, '\n') == text + strlen(text) - 1;
}

/* Replacing the stream, and not the descriptor, leaves the sanitizers' reports visible. */
static void capture_log(void)
{
	real_stderr = stderr;
	log_taken = 0;
	stderr = open_memstream(&log_text, &log_size);
}

static void clean_up(void)
{
	nrt_close();
	close_observer();
	ck_assert_str_eq(take_log(), "");
	fclose(stderr);
	stderr = real_stderr;
	free(log_text);
}

NRT_STATUS init(void)
{
	return nrt_init(NRT_FRAMEWORK_TYPE_NO_FW, "", "");
}

static void capture_log_and_init(void)
{
	capture_log();
	OK(init());
}

TCase *add_case(Suite *suite, const char *name, bool initialised)
{
	TCase *tests = tcase_create(name);

	tcase_add_checked_fixture(tests, initialised ? capture_log_and_init : capture_log,
				  clean_up);
	tcase_set_timeout(tests, TIMEOUT_SECONDS);
	suite_add_tcase(suite, tests);
	return tests;
}

struct vneuron *observer(void)
{
	if (!observed)
		ck_assert_msg(!vneuron_open(&observed), "%s", vneuron_error());
	return observed;
}

void close_observer(void)
{
	vneuron_close(observed);
	observed = NULL;
}

struct drm_vneuron_device_info device_info(unsigned int device)
{
	struct drm_vneuron_device_info info;

	ck_assert_int_eq(
		vneuron_query(observer(), device, VNEURON_QUERY_DEVICE, &info, sizeof(info), 1), 1);
	return info;
}

u64 device_memory_used(void)
{
	return device_info(0).memory_used;
}

u64 claimed_cores(void)
{
	u64 cores = 0;

	for (unsigned int device = vneuron_device_count(observer()); device--;) {
		struct drm_vneuron_device_info info = device_info(device);

		cores = cores << info.core_count | info.claimed_cores;
	}
	return cores;
}

struct drm_vneuron_counters counters_of(unsigned int core)
{
	struct drm_vneuron_counters counters[VNEURON_MAX_CORES];
	u32 per_device = device_info(0).core_count;

	ck_assert_int_eq(vneuron_query(observer(), core / per_device, VNEURON_QUERY_COUNTERS,
				       counters, sizeof(*counters), ARRAY_SIZE(counters)),
			 per_device);
	return counters[core % per_device];
}

void inject_on(unsigned int core, struct drm_vneuron_fault_rule rule)
{
	u32 per_device = device_info(0).core_count;

	rule.cores = BIT(core % per_device);
	ck_assert_int_eq(vneuron_fault(observer(), core / per_device, VNEURON_FAULT_ADD, &rule), 0);
}

void await(nrta_seq_t sequence)
{
	int fd = eventfd(0, 0);
	bool is_completed;
	eventfd_t count;

	ck_assert_int_eq(nrta_event_register_seq_id_completion(sequence, fd), NRT_SUCCESS);
	ck_assert_int_eq(eventfd_read(fd, &count), 0);
	ck_assert_uint_eq(count, 1);
	ck_assert_int_eq(nrta_is_completed(sequence, &is_completed), NRT_SUCCESS);
	ck_assert(is_completed);
	close(fd);
}

nrt_model_t *load(struct vn_blob file, int core)
{
	nrt_model_t *model;

	OK(nrt_load(file.data, file.size, core, -1, &model));
	free(file.data);
	return model;
}

struct call call_new(nrt_tensor_placement_t placement, int core)
{
	struct call call;

	OK(nrt_tensor_allocate(placement, core, OPERAND_SIZE, "first", &call.a));
	OK(nrt_tensor_allocate(placement, core, OPERAND_SIZE, "second", &call.b));
	OK(nrt_tensor_allocate(placement, core, OPERAND_SIZE, NULL, &call.difference));
	OK(nrt_allocate_tensor_set(&call.inputs));
	OK(nrt_allocate_tensor_set(&call.outputs));
	/* Against the model's order, and under other names than their own. */
	OK(nrt_add_tensor_to_tensor_set(call.inputs, "b", call.b));
	OK(nrt_add_tensor_to_tensor_set(call.inputs, "a", call.a));
	OK(nrt_add_tensor_to_tensor_set(call.outputs, "difference", call.difference));
	return call;
}

void call_free(struct call *call)
{
	nrt_tensor_free(&call->a);
	nrt_tensor_free(&call->b);
	nrt_tensor_free(&call->difference);
	nrt_destroy_tensor_set(&call->inputs);
	nrt_destroy_tensor_set(&call->outputs);
}

NRT_STATUS call_run(const struct call *call, nrt_model_t *model, int seed)
{
	float a[OPERAND_LENGTH], b[OPERAND_LENGTH], difference[OPERAND_LENGTH];
	NRT_STATUS status;

	for (int i = 0; i < OPERAND_LENGTH; i++) {
		a[i] = (float)(seed + 3 * i);
		b[i] = (float)(i + 1);
	}
	status = nrt_tensor_write(call->a, a, 0, sizeof(a));
	if (!status)
		status = nrt_tensor_write(call->b, b, 0, sizeof(b));
	if (!status)
		status = nrt_execute(model, call->inputs, call->outputs);
	if (!status)
		status = nrt_tensor_read(call->difference, difference, 0, sizeof(difference));
	for (int i = 0; i < OPERAND_LENGTH && !status; i++)
		if (difference[i] != a[i] - b[i])
			status = NRT_EXEC_COMPLETED_WITH_ERR;
	return status;
}

int main(void)
{
	Suite *suite = suite_create("libnrt");
	SRunner *runner = srunner_create(suite);
	int failed;

	add_abi_tests(suite);
	add_core_list_tests(suite);
	add_runtime_tests(suite);
	add_settings_tests(suite);
	add_model_tests(suite);
	add_tensor_tests(suite);
	add_execute_tests(suite);
	add_profile_tests(suite);
	add_trace_tests(suite);
	add_fault_tests(suite);
	add_async_tests(suite);
	add_rank_tests(suite);
	add_sendrecv_tests(suite);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed > 0;
}
