// SPDX-License-Identifier: MIT
/*
 * The data of a check. A rank's repeat with a prime period, so that any rank can work out a sum
 * over all in a moment. They are small whole numbers, whose sums are exact until the last rounding.
 */
#include <string.h>

#include "chip/kernels/kernels.h"
#include "tools/nccom-test/nccom.h"

#define PERIOD 1021
#define MAX_ELEMENT 4

struct cycle {
	char bytes[PERIOD * MAX_ELEMENT];
};

static u32 number_at(const struct test *test, u32 rank, u32 index)
{
	u64 x = (test->seed + (u64)rank * PERIOD + index + 1) * 0x9e3779b97f4a7c15ULL;

	return test->check == CHECK_ONES ? 1 : (x ^ x >> 29) * 0xbf58476d1ce4e5b9ULL >> 59;
}

/* The sum over @ranks, from @first on. */
static struct cycle cycle_of(const struct test *test, u32 first, u32 ranks)
{
	u32 size = test->type->size;
	struct cycle cycle;

	for (size_t i = 0; i < PERIOD; i++) {
		u32 sum = 0, bits;

		for (u32 rank = first; rank < first + ranks; rank++)
			sum += number_at(test, rank, i);
		bits = sum;
		if (vneuron_dtype_is_float(test->type->dtype))
			vn_store_floats(&bits, test->type->dtype, 1, &(float){ (float)sum }, 1);
		memcpy(cycle.bytes + i * size, &bits, size);
	}
	return cycle;
}

void fill_input(const struct test *test, u32 rank, u64 count, void *input)
{
	u64 period = (u64)PERIOD * test->type->size;
	u64 size = count * test->type->size * (test->operation->wide_input ? test->ranks : 1);
	struct cycle cycle = cycle_of(test, rank, 1);

	for (u64 at = 0; at < size; at += period)
		memcpy((char *)input + at, cycle.bytes, min(period, size - at));
}

/* Whether @block has @count elements of @cycle, from element @first on. */
static bool matches(const struct test *test, const char *block, u64 count, struct cycle cycle,
		    u64 first)
{
	u64 size = test->type->size;

	for (u64 done = 0, length; done < count; done += length) {
		u64 at = (first + done) % PERIOD;

		length = min(PERIOD - at, count - done);
		if (memcmp(block + done * size, cycle.bytes + at * size, length * size) != 0)
			return false;
	}
	return true;
}

bool is_right(const struct test *test, u32 rank, u64 count, const void *output)
{
	u64 first = test->operation->wide_input ? rank * count : 0;
	const char *block = output;

	if (test->operation->kind == VNEURON_SEND_RECEIVE)
		return matches(test, block, count,
			       cycle_of(test, (rank + test->ranks - 1) % test->ranks, 1), 0);
	if (!test->operation->wide_output)
		return matches(test, block, count, cycle_of(test, 0, test->ranks), first);
	for (u32 other = 0; other < test->ranks; other++, block += count * test->type->size)
		if (!matches(test, block, count, cycle_of(test, other, 1), first))
			return false;
	return true;
}
