// SPDX-License-Identifier: MIT
/* Each limit on queues and programs, from both sides. test_memory.c has those on memory. */
#include <stdlib.h>

#include "uapi.h"

static int try_queue(u32 entries, u32 bindings)
{
	struct drm_vneuron_queue_create args = { 0, entries, bindings };
	int err = vn_command(node, QUEUE_CREATE, &args);

	if (err)
		return err;
	return vn_node_destroy(node, args.handle);
}

START_TEST(a_queue_is_no_larger_than_the_limits)
{
	assert_ok(try_queue(VNEURON_MAX_QUEUE_ENTRIES, VNEURON_MAX_QUEUE_BINDINGS));
	ck_assert_int_eq(try_queue(2 * VNEURON_MAX_QUEUE_ENTRIES, 1), -EINVAL);
	ck_assert_int_eq(try_queue(1, 2 * VNEURON_MAX_QUEUE_BINDINGS), -EINVAL);
	/* Whose size in bytes would wrap to 0. */
	ck_assert_int_eq(try_queue(1U << 31, 1U << 31), -EINVAL);
	ck_assert_uint_eq(device_info().backing_used, 0);
}
END_TEST

/* Of zeroes, which the verifier refuses if they get that far. */
static int try_program(u32 instructions, u32 slots)
{
	static u64 sizes[VNEURON_MAX_SLOTS + 1];
	void *code = calloc(VNEURON_MAX_INSTRUCTIONS + 1, sizeof(struct vneuron_instruction));
	int err = try_ioctl(PROGRAM_LOAD, program_load, (uintptr_t)code, (uintptr_t)sizes,
			    instructions, slots);

	free(code);
	return err;
}

START_TEST(a_program_is_no_larger_than_the_limits)
{
	ck_assert_int_eq(try_program(VNEURON_MAX_INSTRUCTIONS, VNEURON_MAX_SLOTS), -ENOEXEC);
	ck_assert_int_eq(try_program(VNEURON_MAX_INSTRUCTIONS + 1, 1), -EINVAL);
	ck_assert_int_eq(try_program(1, VNEURON_MAX_SLOTS + 1), -EINVAL);
	ck_assert_int_eq(try_program(UINT32_MAX, UINT32_MAX), -EINVAL);
	ck_assert_int_eq(try_program(0, 0), -EINVAL);
	ck_assert_uint_eq(device_info().memory_used, 0);
}
END_TEST

START_TEST(a_dead_queue_counts_while_it_is_mapped)
{
	for (u64 count = 1; count <= 3; count++) {
		assert_ok(vn_node_destroy(node, create_queue(0).handle));
		ck_assert_uint_eq(own_record().memory[0][VNEURON_USE_RINGS],
				  count * VNEURON_MEMORY_GRANULE);
		/* With its two buffers, and the 16 KiB in which a job lists its slots. */
		ck_assert_uint_eq(device_info().backing_used, count * 7 * VNEURON_MEMORY_GRANULE);
	}
}
END_TEST

TCase *limits_case(void)
{
	TCase *tests = uapi_case("limits");

	tcase_add_test(tests, a_queue_is_no_larger_than_the_limits);
	tcase_add_test(tests, a_program_is_no_larger_than_the_limits);
	tcase_add_test(tests, a_dead_queue_counts_while_it_is_mapped);
	return tests;
}
