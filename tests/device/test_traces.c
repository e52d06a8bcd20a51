// SPDX-License-Identifier: MIT
/* The times that the device writes for VNEURON_SUBMIT_TRACE. */
#include "uapi.h"

/* The lookup program has two instructions. */
#define TIMES 3

static struct drm_vneuron_completion execute_traced(struct drm_vneuron_binding where)
{
	struct queue queue = create_queue(0);

	prepare(&queue, load_program(0, lookup_program()))->flags = VNEURON_SUBMIT_TRACE;
	*binding_of(&queue, SLOTS) = where;
	post(&queue);
	return reap(&queue);
}

START_TEST(each_instruction_and_the_end_get_a_time_in_order)
{
	struct buffer buffer = create_buffer(0, VNEURON_USE_HOST, (TIMES + 2) * sizeof(u64));
	u64 *times = buffer.data, previous = vn_clock_ns(CLOCK_MONOTONIC);

	assert_ok(
		execute_traced((struct drm_vneuron_binding){ buffer.handle, .offset = sizeof(u64) })
			.status);
	for (int i = 1; i <= TIMES; i++) {
		ck_assert_uint_ge(times[i], previous);
		previous = times[i];
	}
	ck_assert_uint_ge(vn_clock_ns(CLOCK_MONOTONIC), previous);
	ck_assert(!times[0] && !times[TIMES + 1]);
}
END_TEST

START_TEST(a_trace_needs_a_buffer)
{
	struct drm_vneuron_completion completion = execute_traced((struct drm_vneuron_binding){});

	ck_assert_uint_eq(completion.status, VNEURON_STATUS_BAD_BINDING);
	ck_assert_uint_eq(completion.detail, SLOTS);
}
END_TEST

START_TEST(a_trace_must_fit_its_buffer)
{
	struct drm_vneuron_binding where = {
		.buffer = create_buffer(0, VNEURON_USE_HOST, VNEURON_MEMORY_GRANULE).handle,
		.offset = VNEURON_MEMORY_GRANULE - (TIMES - 1) * sizeof(u64),
	};

	ck_assert_uint_eq(execute_traced(where).status, VNEURON_STATUS_SHORT_BUFFER);
}
END_TEST

TCase *traces_case(void)
{
	TCase *tests = uapi_case("traces");

	tcase_add_test(tests, each_instruction_and_the_end_get_a_time_in_order);
	tcase_add_test(tests, a_trace_needs_a_buffer);
	tcase_add_test(tests, a_trace_must_fit_its_buffer);
	return tests;
}
