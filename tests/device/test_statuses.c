// SPDX-License-Identifier: MIT
/* Submissions that fail by their own fault. Each must leave its queue working. */
#include "uapi.h"

static struct queue queue;
static u32 doubling;

static void set_up(void)
{
	queue = create_queue(0);
	doubling = load_program(0, doubling_program());
}

#define assert_ends_with(name, expected_detail)                              \
	do {                                                                 \
		struct drm_vneuron_completion completion;                    \
                                                                             \
		post(&queue);                                                \
		completion = reap(&queue);                                   \
		ck_assert_uint_eq(completion.status, VNEURON_STATUS_##name); \
		ck_assert_uint_eq(completion.detail, expected_detail);       \
		assert_queue_works(&queue, 0);                               \
	} while (0)

START_TEST(bad_entry)
{
	prepare(&queue, doubling)->flags = VNEURON_SUBMIT_TIMED << 1;
	assert_ends_with(BAD_ENTRY, 0);
	prepare(&queue, doubling)->pad = 1;
	assert_ends_with(BAD_ENTRY, 0);
}
END_TEST

START_TEST(more_slots_than_bindings)
{
	struct program program = doubling_program();
	struct drm_vneuron_program_load args = load_request(0, &program);
	u64 sizes[BINDINGS + 1] = { [SLOT_INPUT] = BYTES, [SLOT_OUTPUT] = BYTES };

	args.slot_sizes = (uintptr_t)sizes;
	args.slot_count = ARRAY_SIZE(sizes);
	assert_ok(vn_command(node, PROGRAM_LOAD, &args));
	prepare(&queue, args.handle);
	assert_ends_with(BAD_ENTRY, 0);
}
END_TEST

START_TEST(bad_program)
{
	const u32 handles[] = { 0, UINT32_MAX, queue.input.handle, queue.handle,
				load_program(1, doubling_program()) };

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
		prepare(&queue, handles[i]);
		assert_ends_with(BAD_PROGRAM, 0);
	}
}
END_TEST

START_TEST(bad_binding)
{
	u32 output = queue.output.handle;
	const struct drm_vneuron_binding bindings[] = {
		{ 0 },
		{ doubling },
		{ queue.handle },
		{ output, .pad = 1 },
		{ output, .offset = 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
		prepare(&queue, doubling);
		*binding_of(&queue, SLOT_OUTPUT) = bindings[i];
		assert_ends_with(BAD_BINDING, SLOT_OUTPUT);
	}
}
END_TEST

START_TEST(short_buffer)
{
	const struct drm_vneuron_binding bindings[] = {
		{ create_buffer(0, VNEURON_USE_TENSORS, BYTES - 1).handle },
		{ queue.input.handle, .offset = VNEURON_BINDING_ALIGN },
		{ queue.input.handle, .offset = -BYTES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
		prepare(&queue, doubling);
		*binding_of(&queue, SLOT_INPUT) = bindings[i];
		assert_ends_with(SHORT_BUFFER, SLOT_INPUT);
	}
}
END_TEST

START_TEST(bad_index)
{
	s32 *indices = queue.input.data, *found = queue.output.data;
	u32 lookup = load_program(0, lookup_program());

	indices[0] = -1;
	indices[LENGTH - 1] = 7;
	assert_ok(execute(&queue, lookup).status);
	ck_assert_int_eq(found[0], 7);

	indices[5] = LENGTH;
	prepare(&queue, lookup);
	assert_ends_with(BAD_INDEX, 1);
}
END_TEST

START_TEST(timeout)
{
	struct program program = endless_program();

	/* First, as a busy host could spend the time in whatever came before it. */
	program.instructions[0] = program.instructions[1];
	prepare(&queue, load_program(0, program))->timeout_ms = 10;
	assert_ends_with(TIMEOUT, 0);
}
END_TEST

TCase *statuses_case(void)
{
	TCase *tests = uapi_case("statuses");

	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_test(tests, bad_entry);
	tcase_add_test(tests, more_slots_than_bindings);
	tcase_add_test(tests, bad_program);
	tcase_add_test(tests, bad_binding);
	tcase_add_test(tests, short_buffer);
	tcase_add_test(tests, bad_index);
	tcase_add_test(tests, timeout);
	return tests;
}
