// SPDX-License-Identifier: MIT
/* Queries, and the arguments that every ioctl must refuse. */
#include <string.h>
#include <unistd.h>

#include "uapi.h"

#define FILLER 0xa5

START_TEST(device_describes_itself)
{
	struct drm_vneuron_device_info info = device_info();

	ck_assert_uint_eq(info.abi_version, VNEURON_ABI_VERSION);
	ck_assert_str_eq(info.profile, PROFILE);
	ck_assert_str_eq(info.driver_version, VNEURON_VERSION);
	ck_assert_uint_eq(info.index, 0);
	ck_assert_uint_eq(info.device_count, DEVICES);
	ck_assert_uint_eq(info.core_count, CORES);
	ck_assert_uint_eq(info.family, VNEURON_FAMILY_INF1);
	ck_assert_uint_eq(info.claimed_cores, BIT(0) | BIT(1));
	ck_assert_uint_eq(info.memory_size, 8ULL << 30);
	ck_assert_uint_eq(info.memory_used, 0);
	ck_assert_uint_eq(info.backing_used, 0);
	ck_assert(info.opcodes & BIT(VNEURON_OP_MATMUL));
	ck_assert(info.layouts & BIT(VNEURON_LAYOUT_PANELS));
}
END_TEST

START_TEST(records_are_cut_or_zero_filled_to_the_callers_size)
{
	static const size_t sizes[] = { 8, sizeof(struct drm_vneuron_device_info) + 100 };
	struct drm_vneuron_device_info info = device_info();
	u8 record[512], expected[512];
	size_t size = sizes[_i];

	memset(record, FILLER, sizeof(record));
	memset(expected, FILLER, sizeof(expected));
	memset(expected, 0, size);
	memcpy(expected, &info, min(size, sizeof(info)));
	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_DEVICE, record, size, 1), 1);
	ck_assert_mem_eq(record, expected, sizeof(record));
}
END_TEST

START_TEST(records_beyond_the_capacity_are_only_counted)
{
	u64 resets[3] = { 0, 0, FILLER };

	assert_ok(try_ioctl(RESET, reset, .cores = BIT(1)));
	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_COUNTERS, NULL, 8, 0), CORES);
	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_COUNTERS, resets, 8, 2), CORES);
	ck_assert_uint_eq(resets[1], counters_of(1).resets);
	ck_assert_uint_eq(resets[2], FILLER);
}
END_TEST

START_TEST(client_finds_itself)
{
	struct drm_vneuron_client_info self = own_record();

	ck_assert_uint_eq(self.pid, getpid());
	ck_assert_uint_eq(self.uid, getuid());
	ck_assert_uint_eq(self.cores, BIT(0) | BIT(1));
	ck_assert_str_eq(self.command, "device-suite");
}
END_TEST

START_TEST(buffers_are_listed)
{
	struct buffer buffer = create_buffer(1, VNEURON_USE_SCRATCH, 100);
	struct drm_vneuron_buffer_info found, expected = {
		.handle = buffer.handle,
		.core = 1,
		.use = VNEURON_USE_SCRATCH,
		.size = 100,
	};

	load_program(0, doubling_program());
	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_BUFFERS, &found, sizeof(found), 1), 1);
	ck_assert_mem_eq(&found, &expected, sizeof(found));
}
END_TEST

START_TEST(counters_follow_the_work)
{
	struct drm_vneuron_counters before = counters_of(1), neighbour = counters_of(0), after;
	struct queue queue = create_queue(1);
	u64 device_ns = execute(&queue, load_program(1, doubling_program())).device_ns;

	before.last_busy_ns = execute(&queue, 0).device_ns;
	after = counters_of(1);
	before.program_loads++;
	before.busy_ns += device_ns + before.last_busy_ns;
	before.flops += LENGTH;
	before.last_flops = LENGTH;
	before.executions[VNEURON_STATUS_OK]++;
	before.executions[VNEURON_STATUS_BAD_PROGRAM]++;
	ck_assert_mem_eq(&after, &before, sizeof(after));
	after = counters_of(0);
	ck_assert_mem_eq(&after, &neighbour, sizeof(after));
}
END_TEST

#define assert_invalid(...) ck_assert_int_eq(try_ioctl(__VA_ARGS__), -EINVAL)

START_TEST(unknown_flags_and_padding_are_refused)
{
	assert_invalid(CLAIM, claim, .cores = BIT(2), .flags = 2);
	assert_invalid(BUFFER_CREATE, buffer_create, .size = 1, .flags = 1);
	assert_invalid(BUFFER_PIN, buffer_pin, .size = VNEURON_HUGEPAGE_SIZE, .flags = 1);
	assert_invalid(BUFFER_PIN, buffer_pin, .size = VNEURON_HUGEPAGE_SIZE, .pad = 1);
	assert_invalid(PROGRAM_LOAD, program_load, .slot_count = 1, .flags = 1);
	assert_invalid(PROGRAM_LOAD, program_load, .slot_count = 1, .pad = 1);
	assert_invalid(QUEUE_CREATE, queue_create, .entries = 1, .bindings = 1, .flags = 1);
	assert_invalid(DESTROY, destroy, .pad = 1);
	assert_invalid(DOORBELL, doorbell, .pad = 1);
	assert_invalid(RESET, reset, .cores = BIT(0), .flags = 4);
}
END_TEST

START_TEST(values_out_of_range_are_refused)
{
	u64 argument = 0;

	assert_invalid(QUERY, query, .type = 99);
	assert_invalid(QUERY, query, .record_size = 4097);
	assert_invalid(CLAIM, claim, .cores = 0);
	assert_invalid(CLAIM, claim, .cores = BIT(CORES));
	assert_invalid(BUFFER_CREATE, buffer_create, .size = 0);
	assert_invalid(BUFFER_CREATE, buffer_create, .size = 1, .core = CORES);
	assert_invalid(BUFFER_CREATE, buffer_create, .size = 1, .use = VNEURON_USE_CODE);
	assert_invalid(BUFFER_CREATE, buffer_create, .size = 1, .use = 99);
	assert_invalid(BUFFER_PIN, buffer_pin, .size = 4096);
	assert_invalid(PROGRAM_LOAD, program_load, .slot_count = VNEURON_MAX_SLOTS + 1);
	assert_invalid(PROGRAM_LOAD, program_load,
		       .instruction_count = VNEURON_MAX_INSTRUCTIONS + 1);
	assert_invalid(QUEUE_CREATE, queue_create, .entries = 3, .bindings = 4);
	assert_invalid(QUEUE_CREATE, queue_create, .entries = 4, .bindings = 0);
	assert_invalid(QUEUE_CREATE, queue_create, .entries = 2 * VNEURON_MAX_QUEUE_ENTRIES,
		       .bindings = 4);
	assert_invalid(RESET, reset, .cores = 0);
	assert_invalid(RESET, reset, .cores = BIT(0), .flags = VNEURON_RESET_DEVICE);
	ck_assert_int_eq(node->backend->command(node, 0x3f, &argument, sizeof(argument)), -EINVAL);
}
END_TEST

START_TEST(handles_must_exist_and_be_of_the_right_kind)
{
	u32 buffer = create_buffer(0, VNEURON_USE_TENSORS, 1).handle;

	ck_assert_int_eq(vn_node_destroy(node, 0), -ENOENT);
	ck_assert_int_eq(vn_node_destroy(node, UINT32_MAX), -ENOENT);
	ck_assert_int_eq(try_ioctl(DOORBELL, doorbell, .queue = buffer), -ENOENT);
	ck_assert_int_eq(try_ioctl(WAIT, wait, .queue = buffer), -ENOENT);
	assert_ok(vn_node_destroy(node, buffer));
	ck_assert_int_eq(vn_node_destroy(node, buffer), -ENOENT);
}
END_TEST

START_TEST(a_rejected_program_says_where_and_why)
{
	struct program program = lookup_program();
	struct drm_vneuron_program_load args = load_request(0, &program);

	program.instructions[1].param.gather.extent++;
	ck_assert_int_eq(vn_command(node, PROGRAM_LOAD, &args), -ENOEXEC);
	ck_assert_uint_eq(args.reject, VNEURON_REJECT_BOUNDS);
	ck_assert_uint_eq(args.rejected_instruction, 1);
	ck_assert_uint_eq(device_info().memory_used, 0);
}
END_TEST

TCase *queries_case(void)
{
	TCase *tests = uapi_case("queries");

	tcase_add_loop_test(tests, records_are_cut_or_zero_filled_to_the_callers_size, 0, 2);
	tcase_add_test(tests, device_describes_itself);
	tcase_add_test(tests, records_beyond_the_capacity_are_only_counted);
	tcase_add_test(tests, client_finds_itself);
	tcase_add_test(tests, buffers_are_listed);
	tcase_add_test(tests, counters_follow_the_work);
	tcase_add_test(tests, unknown_flags_and_padding_are_refused);
	tcase_add_test(tests, values_out_of_range_are_refused);
	tcase_add_test(tests, handles_must_exist_and_be_of_the_right_kind);
	tcase_add_test(tests, a_rejected_program_says_where_and_why);
	return tests;
}
