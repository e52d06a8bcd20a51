// SPDX-License-Identifier: MIT
/* The counters of the sysfs tree against the queries, and the files that can be written. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "module.h"

#define CORE SYSFS_ROOT "neuron_core1/stats/"
#define IDLE_CORE SYSFS_ROOT "neuron_core0/stats/"
#define DEVICE_MEM CORE "memory_usage/device_mem/"
#define HOST_MEM SYSFS_ROOT "stats/memory_usage/host_mem/"
#define NOTIFY_DELAY SYSFS_ROOT "info/notify_delay"

static u64 number(const char *path)
{
	const char *text = read_text(path);
	char *end;
	u64 value = strtoull(text, &end, 10);

	ck_assert_msg(end > text && !strcmp(end, "\n"), "%s holds '%s'", path, text);
	return value;
}

#define assert_reads(path, value) ck_assert_uint_eq(number(path), value)

static u64 status_total(const char *name)
{
	char path[256];

	snprintf(path, sizeof(path), CORE "status/%s/total", name);
	return number(path);
}

START_TEST(work_agrees_with_the_queries)
{
	struct queue queue = create_queue(1);
	struct drm_vneuron_counters counters;

	for (int i = 0; i < 3; i++)
		assert_queue_works(&queue, 1);
	assert_ok(try_ioctl(RESET, reset, .cores = BIT(1)));
	counters = counters_of(1);
	ck_assert(counters.flops && counters.busy_ns);

	assert_reads(CORE "status/success/total", 3);
	assert_reads(CORE "status/success/present", 1);
	assert_reads(CORE "other_info/inference_count/total", 3);
	assert_reads(CORE "other_info/model_load_count/total", 3);
	assert_reads(CORE "other_info/flop_count/total", counters.flops);
	assert_reads(CORE "other_info/flop_count/present", counters.last_flops);
	assert_reads(CORE "other_info/nc_time_in_use/total", counters.busy_ns / 1000);
	assert_reads(CORE "other_info/nc_time_in_use/present", counters.last_busy_ns / 1000);
	assert_reads(CORE "other_info/reset_req_count/total", 1);
	assert_reads(CORE "other_info/reset_fail_count/total", 0);
	assert_reads(CORE "status/failure/present", 0);
	assert_reads(IDLE_CORE "status/success/total", 0);
}
END_TEST

START_TEST(memory_agrees_with_the_queries_and_goes_with_its_owner)
{
	struct drm_vneuron_client_info own;
	u64 used;

	create_queue(1);
	load_program(1, doubling_program());
	create_buffer(1, VNEURON_USE_CONSTANTS, 2 * PAGE);
	create_buffer(1, VNEURON_USE_SCRATCH, 3 * PAGE);
	create_buffer(0, VNEURON_USE_HOST, 4 * PAGE);
	own = own_record();
	used = device_info().memory_used;

	assert_reads(DEVICE_MEM "total", used);
	assert_reads(DEVICE_MEM "present", 3 * PAGE);
	assert_reads(DEVICE_MEM "tensors/total", PAGE);
	assert_reads(DEVICE_MEM "constants/total", 2 * PAGE);
	assert_reads(DEVICE_MEM "nonshared_scratchpad/total", 3 * PAGE);
	assert_reads(DEVICE_MEM "model_code/total", own.memory[1][VNEURON_USE_CODE]);
	assert_reads(DEVICE_MEM "collectives/total", 0);
	assert_reads(CORE "memory_usage/host_mem/total", PAGE + own.memory[1][VNEURON_USE_RINGS]);
	assert_reads(HOST_MEM "tensors/total", 5 * PAGE);
	assert_reads(HOST_MEM "dma_rings/total", own.memory[1][VNEURON_USE_RINGS]);
	assert_reads(IDLE_CORE "memory_usage/device_mem/total", 0);

	/* With the mappings still there. */
	reopen_node();
	assert_reads(DEVICE_MEM "total", 0);
	assert_reads(HOST_MEM "tensors/total", 0);
	assert_reads(DEVICE_MEM "peak", used);
}
END_TEST

START_TEST(a_write_zeroes_one_file_and_not_the_query)
{
	struct queue queue = create_queue(1);

	assert_queue_works(&queue, 1);
	assert_ok(try_write(CORE "status/success/total", "anything"));
	assert_reads(CORE "status/success/total", 0);
	assert_reads(CORE "status/success/present", 1);
	assert_ok(try_write(CORE "status/success/present", "0"));
	assert_reads(CORE "status/success/present", 0);

	assert_queue_works(&queue, 1);
	assert_reads(CORE "status/success/total", 1);
	assert_reads(CORE "status/success/present", 1);
	ck_assert_uint_eq(counters_of(1).executions[VNEURON_STATUS_OK], 2);

	assert_ok(try_write(DEVICE_MEM "tensors/peak", "0"));
	assert_reads(DEVICE_MEM "tensors/peak", 0);
	assert_reads(DEVICE_MEM "tensors/total", PAGE);
	assert_ok(try_write(DEVICE_MEM "tensors/total", "0"));
	assert_reads(DEVICE_MEM "tensors/total", 0);
	reopen_node();
	assert_reads(DEVICE_MEM "tensors/total", 0);
}
END_TEST

START_TEST(a_restore_forgets_peaks_and_writes)
{
	create_buffer(1, VNEURON_USE_TENSORS, 8 * PAGE);
	load_program(1, doubling_program());
	assert_ok(try_write(CORE "other_info/model_load_count/total", "0"));
	act_on_device(VNEURON_FAULT_RESTORE);
	assert_reads(DEVICE_MEM "total", 0);
	assert_reads(DEVICE_MEM "peak", 0);

	reopen_node();
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(1)));
	create_buffer(1, VNEURON_USE_TENSORS, PAGE);
	load_program(1, doubling_program());
	assert_reads(DEVICE_MEM "tensors/total", PAGE);
	assert_reads(CORE "other_info/model_load_count/total", 1);
}
END_TEST

static const char *const event_names[] = {
	[VNEURON_EVENT_BAD_INPUT] = "exec_bad_input",
	[VNEURON_EVENT_NAN] = "execute_completed_with_num_error",
	[VNEURON_EVENT_QUEUE_FULL] = "execute_failed_to_queue",
	[VNEURON_EVENT_BAD_MODEL] = "invalid_error",
	[VNEURON_EVENT_MODEL_VERSION] = "unsupported_neff_version",
	[VNEURON_EVENT_NO_MEMORY] = "resource_error",
};

START_TEST(each_event_has_its_counter)
{
	for (u32 event = 0; event < ARRAY_SIZE(event_names); event++) {
		ck_assert_uint_eq(status_total(event_names[event]), 0);
		assert_ok(try_ioctl(REPORT, report, .core = 1, .event = event));
		ck_assert_uint_eq(status_total(event_names[event]), 1);
	}
}
END_TEST

START_TEST(each_failure_has_its_counter)
{
	static const struct {
		enum vneuron_fault_kind kind;
		const char *name;
	} faults[] = {
		{ VNEURON_FAULT_HANG, "timeout" },
		{ VNEURON_FAULT_UNCORRECTED_MEMORY, "hw_hbm_ue_error" },
		{ VNEURON_FAULT_DMA_ABORT, "hw_dma_abort_error" },
	};
	struct queue queue = create_queue(1);

	memset(queue.input.data, 0x7f, BYTES);
	execute(&queue, load_program(1, lookup_program()));
	ck_assert_uint_eq(status_total("oob_error"), 1);

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		u32 program = load_program(1, doubling_program());

		strike_now(faults[i].kind, 1);
		prepare(&queue, program)->timeout_ms = faults[i].kind == VNEURON_FAULT_HANG ? 20 :
											      0;
		post(&queue);
		reap(&queue);
		ck_assert_uint_eq(status_total(faults[i].name), 1);
		assert_ok(try_ioctl(RESET, reset, .cores = BIT(1)));
	}
	ck_assert_uint_eq(status_total("success"), 0);
}
END_TEST

START_TEST(reset_is_ignored_while_the_device_is_open)
{
	assert_ok(try_write(SYSFS_ROOT "reset", "1"));
	assert_reads(CORE "other_info/reset_req_count/total", 0);
	strike_now(VNEURON_FAULT_RESET, 1);
	assert_ok(close(node->fd));
	node->fd = -1;

	assert_reads(SYSFS_ROOT "reset", 1);
	ck_assert_int_eq(try_write(SYSFS_ROOT "reset", "1"), -ENOTRECOVERABLE);
	assert_reads(SYSFS_ROOT "reset", 2);
	assert_reads(CORE "other_info/reset_fail_count/total", 1);
	assert_ok(try_write(SYSFS_ROOT "reset", "1"));
	assert_reads(SYSFS_ROOT "reset", 1);
	assert_reads(CORE "other_info/reset_req_count/total", 2);
}
END_TEST

START_TEST(notify_delay_makes_a_change_wake_poll)
{
	struct pollfd request = { open(CORE "other_info/model_load_count/total", O_RDONLY),
				  POLLPRI };
	char text[32];

	ck_assert_str_eq(read_text(NOTIFY_DELAY), "-1\n");
	ck_assert_int_eq(try_write(NOTIFY_DELAY, "5"), -EINVAL);
	ck_assert_int_eq(read(request.fd, text, sizeof(text)), 2);
	load_program(1, doubling_program());
	ck_assert_int_eq(poll(&request, 1, 0), 0);

	assert_ok(try_write(NOTIFY_DELAY, "0\n"));
	assert_reads(SYSFS_ROOT "../neuron3/info/notify_delay", 0);
	ck_assert_int_eq(poll(&request, 1, -1), 1);
	ck_assert(request.revents & POLLPRI);
	assert_ok(try_write(NOTIFY_DELAY, "-1\n"));
	close(request.fd);
}
END_TEST

START_TEST(poll_wakes_for_a_count_that_returns_to_its_last_sample)
{
	const char *path = CORE "other_info/model_load_count/total";
	struct pollfd request = { open(path, O_RDONLY), POLLPRI };
	char text[32];

	for (int round = 0; round < 3; round++) {
		assert_ok(try_write(path, "0"));
		ck_assert_int_eq(pread(request.fd, text, sizeof(text), 0), 2);
		ck_assert_mem_eq(text, "0\n", 2);
		load_program(1, doubling_program());
		assert_ok(try_write(NOTIFY_DELAY, "0"));
		ck_assert_int_eq(poll(&request, 1, -1), 1);
		assert_ok(try_write(NOTIFY_DELAY, "-1"));
	}
	close(request.fd);
}
END_TEST

TCase *sysfs_case(void)
{
	TCase *tests = module_case("sysfs");

	tcase_add_test(tests, work_agrees_with_the_queries);
	tcase_add_test(tests, memory_agrees_with_the_queries_and_goes_with_its_owner);
	tcase_add_test(tests, a_write_zeroes_one_file_and_not_the_query);
	tcase_add_test(tests, a_restore_forgets_peaks_and_writes);
	tcase_add_test(tests, each_event_has_its_counter);
	tcase_add_test(tests, each_failure_has_its_counter);
	tcase_add_test(tests, reset_is_ignored_while_the_device_is_open);
	tcase_add_test(tests, notify_delay_makes_a_change_wake_poll);
	tcase_add_test(tests, poll_wakes_for_a_count_that_returns_to_its_last_sample);
	return tests;
}
