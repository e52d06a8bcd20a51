// SPDX-License-Identifier: MIT
#include <math.h>

#include "reference.h"

/* A window is input, size, stride, dilation and pad. */
static const struct pool pools[] = {
	{ { { 1, 1, 1, 1 } }, { { 1, 1, 1, 1, 0 }, { 1, 1, 1, 1, 0 } } },
	{ { { 2, 5, 6, 67 } }, { { 9, 3, 2, 1, 1 }, { 11, 3, 2, 1, 1 } } },
	{ { { 1, 4, 3, 9 } }, { { 8, 3, 1, 2, 0 }, { 7, 2, 3, 3, 2 } } },
	/* More taps than one call of the kernel takes, and more channels than a chunk. */
	{ { { 1, 1, 1, 8 } }, { { 3, 3, 1, 1, 0 }, { 5, 5, 1, 1, 0 } } },
	{ { { 1, 1, 1, 8 } }, { { 4, 4, 1, 1, 0 }, { 4, 4, 1, 1, 0 } } },
	{ { { 2, 1, 1, 1031 } }, { { 7, 7, 1, 1, 0 }, { 7, 7, 1, 1, 0 } } },
	{ { { 1, 2, 2, 3 } }, { { 23, 23, 1, 1, 1 }, { 19, 19, 1, 1, 1 } } },
	{ { { 1, 2, 11, 17 } }, { { 3, 2, 1, 1, 0 }, { 150, 140, 2, 1, 5 } } },
	/* Windows that miss the image altogether. */
	{ { { 1, 7, 7, 5 } }, { { 2, 2, 1, 1, 3 }, { 2, 2, 1, 1, 3 } } },
};

static void expect_window(struct rig *rig, const double *image, u64 number)
{
	const struct vneuron_window *window = rig->insn.param.pool;
	const u32 *dim = rig->insn.dim;
	u64 pixel = number / dim[3], batch = pixel / dim[2] / dim[1];
	bool sums = rig->insn.function == VNEURON_FN_ADD;
	double expected = sums ? 0 : -INFINITY, magnitude = 0;

	for (u32 tap = 0; tap < window[0].size * window[1].size; tap++) {
		long y = reference_tap(&window[0], pixel / dim[2] % dim[1], tap / window[1].size);
		long x = reference_tap(&window[1], pixel % dim[2], tap % window[1].size);
		u64 place = (batch * window[0].input + y) * window[1].input + x;
		double value;

		if (y < 0 || x < 0)
			continue;
		value = image[place * dim[3] + number % dim[3]];
		expected = reference_function(rig->insn.function, expected, value, 0);
		magnitude += fabs(value);
	}
	rig_expect(rig, number, expected, sums ? 1e-6 * magnitude : 0);
}

static void check_pool(u32 function, int index)
{
	static const float specials[] = { NAN, INFINITY, -INFINITY };
	struct rig rig;

	for_each_layout(round) {
		double *image;

		build_pool(&rig, function, &pools[index], round);
		/* Zero strides repeat a term, whose rounding errors would all fall the same way. */
		for (u64 i = 0; round && i < rig.tensors[SRC0].count; i++)
			*rig_float(&rig, SRC0, i) = roundf(*rig_float(&rig, SRC0, i) * 1024) / 1024;
		if (round >= 3)
			*rig_float(&rig, SRC0,
				   random_below(rig.tensors[SRC0].count)) = specials[round % 3];
		image = rig_doubles(&rig, SRC0);
		rig_run(&rig, tested_set());
		for (u64 i = 0; i < rig.tensors[DST].count; i++)
			expect_window(&rig, image, i);
		free(image);
		rig_fini(&rig);
	}
}

START_TEST(sum)
{
	check_pool(VNEURON_FN_ADD, _i);
}
END_TEST

START_TEST(maximum)
{
	check_pool(VNEURON_FN_MAX, _i);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, sum, 0, ARRAY_SIZE(pools));
	tcase_add_loop_test(tests, maximum, 0, ARRAY_SIZE(pools));
}
