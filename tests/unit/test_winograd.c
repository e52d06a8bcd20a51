// SPDX-License-Identifier: MIT
/* With a filter's own transform between them, SPREAD and COLLECT must convolve each channel. */
#include <math.h>

#include "reference.h"

static const struct winograd cases[] = {
	{ { { 1, 1, 1, 1 } }, 2, 1 },
	{ { { 1, 1, 1, 1 } }, 4, 1 },
	{ { { 2, 7, 5, 19 } }, 2, 1 },
	{ { { 2, 7, 10, 19 } }, 4, 1 },
	{ { { 1, 8, 8, 16 } }, 4, 0 },
	{ { { 1, 6, 9, 8 } }, 2, 3 },
	/* More channels than one call of a kernel takes, in several tiles. */
	{ { { 1, 9, 9, 135 } }, 4, 2 },
};

static const double filter[3][3] = { { .3, -.7, .2 }, { .9, .5, -.4 }, { -.1, .6, .8 } };

/* Row @point of G, from the definition: the powers of that point, over its distances to the rest. */
static double filter_matrix(u32 tile, u32 point, u32 tap)
{
	static const double points[] = { 0, 1, -1, 2, -2 };
	double weight;

	if (point == tile + 1)
		return tap == 2;
	weight = pow(points[point], tap);
	for (u32 other = 0; other <= tile; other++)
		if (other != point)
			weight /= points[point] - points[other];
	/* The chip's smaller transform has its first row negated. */
	return tile == 2 && !point ? -weight : weight;
}

static double filter_at(u32 tile, u32 point)
{
	double sum = 0;

	for (u32 tap = 0; tap < 9; tap++)
		sum += filter_matrix(tile, point / (tile + 2), tap / 3) * filter[tap / 3][tap % 3] *
		       filter_matrix(tile, point % (tile + 2), tap % 3);
	return sum;
}

static double convolve(const struct winograd *winograd, const double *image, u64 number)
{
	const u32 *dim = winograd->image.dim;
	u64 pixel = number / dim[3], batch = pixel / dim[2] / dim[1];
	double sum = 0;

	for (u32 tap = 0; tap < 9; tap++) {
		long y = (long)(pixel / dim[2] % dim[1] + tap / 3) - winograd->pad;
		long x = (long)(pixel % dim[2] + tap % 3) - winograd->pad;

		if (y >= 0 && y < dim[1] && x >= 0 && x < dim[2])
			sum += filter[tap / 3][tap % 3] *
			       image[((batch * dim[1] + y) * dim[2] + x) * dim[3] +
				     number % dim[3]];
	}
	return sum;
}

START_TEST(the_transforms_convolve)
{
	const struct winograd *winograd = &cases[_i];
	u32 channels = winograd->image.dim[3], side = winograd->tile + 2;

	for_each_layout(round) {
		bool finishes = round % 2;
		struct rig spread, collect;
		double *image;
		u64 count;

		build_spread(&spread, winograd, round);
		build_collect(&collect, winograd, finishes, round);
		rig_run(&spread, tested_set());
		count = spread.tensors[DST].count;
		/* A source may repeat its elements, and these must all differ. */
		collect.scramble = false;
		free(collect.slots[SRC0]);
		*rig_operand(&collect, SRC0) = (struct vneuron_operand){};
		rig_add(&collect, SRC0, VNEURON_DTYPE_FLOAT32, spread.tensors[DST].shape, PACKED);
		for (u64 i = 0; i < count; i++)
			*rig_float(&collect, SRC0,
				   i) = (float)(*rig_float(&spread, DST, i) *
						filter_at(winograd->tile, i * side * side / count));
		rig_run(&collect, tested_set());

		image = rig_doubles(&spread, SRC0);
		for (u64 i = 0; i < collect.tensors[DST].count; i++) {
			double expected = convolve(winograd, image, i);

			if (finishes) {
				expected += *rig_float(&collect, SRC2, i % channels) +
					    *rig_float(&collect, SRC3, i);
				expected = fmin(fmax(expected, CLIP_LOW), CLIP_HIGH);
			}
			rig_expect(&collect, i, expected, 2e-5);
		}
		free(image);
		rig_fini(&spread);
		rig_fini(&collect);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_transforms_convolve, 0, ARRAY_SIZE(cases));
}
