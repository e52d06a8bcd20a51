// SPDX-License-Identifier: MIT
/* Buffers: what they cost, what they hold and how long they last. */
#include <string.h>

#include "uapi.h"

#define GRANULE VNEURON_MEMORY_GRANULE

static int try_create(u32 use, u64 size)
{
	return try_ioctl(BUFFER_CREATE, buffer_create, .size = size, .use = use);
}

START_TEST(memory_is_counted_by_core_and_use)
{
	u64 expected[VNEURON_MAX_CORES][VNEURON_MAX_USES] = {
		[0][VNEURON_USE_TENSORS] = GRANULE,
		[0][VNEURON_USE_HOST] = 5 * GRANULE,
		[1][VNEURON_USE_CONSTANTS] = 2 * GRANULE,
		[1][VNEURON_USE_CODE] = GRANULE,
	};
	struct drm_vneuron_client_info self;

	create_buffer(0, VNEURON_USE_TENSORS, 1);
	create_buffer(0, VNEURON_USE_HOST, 5 * GRANULE);
	create_buffer(1, VNEURON_USE_CONSTANTS, GRANULE + 1);
	load_program(1, doubling_program());
	self = own_record();
	ck_assert_mem_eq(self.memory, expected, sizeof(expected));
	ck_assert_uint_eq(device_info().memory_used, 4 * GRANULE);
	ck_assert_uint_eq(device_info().backing_used, 9 * GRANULE);
}
END_TEST

START_TEST(a_full_device_refuses_and_charges_nothing)
{
	create_buffer(1, VNEURON_USE_TENSORS, 1);
	ck_assert_int_eq(try_create(VNEURON_USE_TENSORS, device_info().memory_size - GRANULE + 1),
			 -ENOSPC);
	ck_assert_int_eq(try_create(VNEURON_USE_TENSORS, UINT64_MAX), -ENOSPC);
	ck_assert_uint_eq(device_info().memory_used, GRANULE);
}
END_TEST

START_TEST(the_backing_limit_holds_for_host_memory)
{
	ck_assert_int_eq(try_create(VNEURON_USE_HOST, device_info().backing_limit + 1), -EDQUOT);
	ck_assert_int_eq(try_create(VNEURON_USE_HOST, UINT64_MAX), -EDQUOT);
	ck_assert_uint_eq(own_record().memory[0][VNEURON_USE_HOST], 0);
	ck_assert_uint_eq(device_info().backing_used, 0);
}
END_TEST

static void take_a_megabyte(void)
{
	open_node();
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(2)));
	create_buffer(2, VNEURON_USE_HOST, 1 << 20);
}

START_TEST(the_backing_limit_is_for_all_processes_together)
{
	pid_t other = start_child(take_a_megabyte);

	ck_assert_uint_eq(device_info().backing_used, 1 << 20);
	ck_assert_int_eq(try_create(VNEURON_USE_HOST, device_info().backing_limit - (1 << 19)),
			 -EDQUOT);
	kill_child(other);
	await(!device_info().backing_used);
}
END_TEST

START_TEST(new_memory_is_zero_after_reuse)
{
	static const u8 zeroes[64 * GRANULE];

	for (int round = 0; round < 3; round++) {
		struct buffer buffer = create_buffer(0, VNEURON_USE_TENSORS, sizeof(zeroes));

		ck_assert(!memcmp(buffer.data, zeroes, sizeof(zeroes)));
		memset(buffer.data, 0xff, sizeof(zeroes));
		unmap_all();
		assert_ok(vn_node_destroy(node, buffer.handle));
	}
}
END_TEST

START_TEST(a_mapping_keeps_a_destroyed_buffer)
{
	struct buffer buffer = create_buffer(0, VNEURON_USE_TENSORS, GRANULE);

	memcpy(buffer.data, "still here", sizeof("still here"));
	assert_ok(vn_node_destroy(node, buffer.handle));
	ck_assert_str_eq(buffer.data, "still here");
	ck_assert_uint_eq(device_info().memory_used, GRANULE);
	unmap_all();
	ck_assert_uint_eq(device_info().memory_used, 0);
}
END_TEST

START_TEST(only_buffers_and_queues_map_and_only_to_their_end)
{
	struct buffer buffer = create_buffer(0, VNEURON_USE_TENSORS, GRANULE);
	u64 per_handle = buffer.mmap_offset / buffer.handle;
	u32 program = load_program(0, doubling_program());
	const struct vn_backend *backend = node->backend;
	struct vn_mapping mapping;

	ck_assert_int_eq(backend->map(node, buffer.mmap_offset, GRANULE + 1, &mapping), -EINVAL);
	ck_assert_int_eq(backend->map(node, buffer.mmap_offset + GRANULE, 1, &mapping), -EINVAL);
	ck_assert_int_eq(backend->map(node, program * per_handle, 1, &mapping), -EINVAL);
	ck_assert_int_eq(backend->map(node, 0, 1, &mapping), -EINVAL);
}
END_TEST

START_TEST(handles_survive_the_growth_of_their_table)
{
	u32 handles[300];

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++)
		handles[i] = load_program(0, doubling_program());
	for (size_t i = 0; i < ARRAY_SIZE(handles); i++)
		assert_ok(vn_node_destroy(node, handles[i]));
	ck_assert_uint_eq(device_info().memory_used, 0);
}
END_TEST

TCase *memory_case(void)
{
	TCase *tests = uapi_case("memory");

	tcase_add_test(tests, memory_is_counted_by_core_and_use);
	tcase_add_test(tests, a_full_device_refuses_and_charges_nothing);
	tcase_add_test(tests, the_backing_limit_holds_for_host_memory);
	tcase_add_test(tests, the_backing_limit_is_for_all_processes_together);
	tcase_add_test(tests, new_memory_is_zero_after_reuse);
	tcase_add_test(tests, a_mapping_keeps_a_destroyed_buffer);
	tcase_add_test(tests, only_buffers_and_queues_map_and_only_to_their_end);
	tcase_add_test(tests, handles_survive_the_growth_of_their_table);
	return tests;
}
