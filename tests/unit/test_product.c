// SPDX-License-Identifier: MIT
/* MATMUL and CONV. */
#include <math.h>

#include "reference.h"

/* Of the sum of the terms' magnitudes. One term left out is far above it. */
#define TOLERANCE 1e-6

static const struct matmul matmuls[] = {
	{ { { 1, 1, 1, 1, 1 } } },
	{ { { 1, 1, 6, 16, 4 } } },
	{ { { 2, 3, 7, 17, 5 } }, .epilogue = { .scale = -0.5f } },
	{ { { 1, 1, 1, 1100, 33 } }, .epilogue = { .bias = true } },
	{ { { 3, 1, 13, 15, 31 } }, .epilogue = { .residual = true } },
	{ { { 1, 2, 301, 35, 3 } }, .epilogue = { VNEURON_FN_CLIP, 2, true, true } },
	/* Deeper than a block, where the epilogue must wait for the last. */
	{ { { 1, 1, 8, 19, 768 } }, .epilogue = { VNEURON_FN_CLIP, 0.1f, true, true } },
	{ { { 1, 1, 8, 19, 769 } }, .epilogue = { VNEURON_FN_CLIP, 0.1f, true, true } },
	{ { { 1, 2, 5, 33, 1543 } }, .epilogue = { VNEURON_FN_GELU, 0.1f, true, true } },
	/* Several tiles down and across. */
	{ { { 1, 1, 221, 147, 201 } }, .epilogue = { VNEURON_FN_TANH, 0.1f, true, true } },
	{ { { 1, 1, 9, 21, 9 } }, .epilogue = { VNEURON_FN_SIGMOID, .bias = true } },
	{ { { 1, 1, 9, 21, 9 } }, .epilogue = { VNEURON_FN_ERF } },
	{ { { 1, 1, 9, 21, 9 } }, .epilogue = { VNEURON_FN_NEG, .residual = true } },
	{ { { 1, 1, 9, 21, 9 } }, .epilogue = { VNEURON_FN_ABS } },
	{ { { 1, 2, 9, 70, 800 } }, .epilogue = { VNEURON_FN_MUL, 0.1f, true, true } },
};

/* A window is input, size, stride, dilation and pad. */
static const struct conv convs[] = {
	{ { { 1, 1, 1, 1, 1, 1 } }, { { 1, 1, 1, 1, 0 }, { 1, 1, 1, 1, 0 } } },
	/* Pointwise: plain, grouped, strided and padded. */
	{ { { 2, 5, 7, 1, 33, 19 } }, { { 5, 1, 1, 1, 0 }, { 7, 1, 1, 1, 0 } }, { .bias = true } },
	{ { { 2, 5, 7, 3, 5, 4 } }, { { 5, 1, 1, 1, 0 }, { 7, 1, 1, 1, 0 } }, { .bias = true } },
	{ { { 2, 3, 4, 1, 16, 8 } }, { { 5, 1, 2, 1, 0 }, { 7, 1, 2, 1, 0 } } },
	{ { { 1, 5, 5, 1, 16, 8 } }, { { 3, 1, 1, 1, 1 }, { 3, 1, 1, 1, 1 } } },
	{ { { 1, 4, 4, 1, 16, 8 } }, { { 3, 1, 1, 1, 0 }, { 3, 1, 1, 1, 0 } } },
	/* A ResNet's stem and one of its blocks. */
	{ { { 1, 9, 10, 1, 17, 3 } },
	  { { 17, 7, 2, 1, 3 }, { 19, 7, 2, 1, 3 } },
	  { VNEURON_FN_CLIP, .bias = true } },
	{ { { 2, 7, 7, 1, 32, 64 } },
	  { { 7, 3, 1, 1, 1 }, { 7, 3, 1, 1, 1 } },
	  { VNEURON_FN_CLIP, 0.1f, true, true } },
	/* Tiles that start within a row, and blocks of depth that start within a tap. */
	{ { { 5, 5, 11, 1, 131, 47 } },
	  { { 5, 3, 1, 1, 1 }, { 11, 3, 1, 1, 1 } },
	  { VNEURON_FN_GELU, 0.1f, true, true } },
	{ { { 1, 2, 3, 1, 5, 801 } }, { { 3, 2, 1, 1, 0 }, { 3, 2, 1, 1, 1 } } },
	/* More taps than a block lists, and joined taps that hang over both ends of a row. */
	{ { { 1, 2, 3, 1, 5, 3 } }, { { 9, 7, 1, 1, 1 }, { 9, 7, 1, 2, 3 } } },
	{ { { 1, 3, 9, 1, 5, 31 } }, { { 3, 3, 1, 1, 1 }, { 5, 24, 3, 1, 22 } } },
	/* Groups, and depthwise. */
	{ { { 2, 4, 5, 3, 17, 5 } },
	  { { 4, 3, 1, 1, 1 }, { 9, 2, 2, 1, 0 } },
	  { .bias = true, .residual = true } },
	{ { { 1, 6, 6, 19, 1, 1 } }, { { 6, 3, 1, 1, 1 }, { 6, 3, 1, 1, 1 } }, { .bias = true } },
	/* Dilation, one dimension, and windows that miss the image altogether. */
	{ { { 1, 5, 4, 2, 7, 3 } }, { { 9, 3, 1, 3, 1 }, { 8, 3, 2, 2, 2 } } },
	{ { { 2, 1, 157, 1, 9, 2 } }, { { 1, 1, 1, 1, 0 }, { 157, 5, 1, 1, 2 } } },
	{ { { 1, 9, 9, 1, 3, 2 } }, { { 2, 2, 1, 1, 4 }, { 2, 5, 2, 1, 6 } }, { .bias = true } },
};

struct sum {
	double value;
	double magnitude;
};

static void add(struct sum *sum, double term)
{
	sum->value += term;
	sum->magnitude += fabs(term);
}

static void expect_result(struct rig *rig, u64 number, u32 column, struct sum product)
{
	/* A convolution's parameters start with the same epilogue. */
	double scale = float_of(rig->insn.param.matmul.scale), gate = 0;
	struct sum sum = { product.value * scale, product.magnitude * fabs(scale) };

	if (rig->slots[SRC2])
		add(&sum, *rig_float(rig, SRC2, column));
	if (rig->insn.function == VNEURON_FN_MUL)
		gate = *rig_float(rig, SRC3, number);
	else if (rig->slots[SRC3])
		add(&sum, *rig_float(rig, SRC3, number));
	rig_expect(rig, number, reference_function(rig->insn.function, sum.value, gate, 0),
		   TOLERANCE * (1 + (isfinite(sum.magnitude) ? sum.magnitude : 0)));
}

/*
 * Zero strides repeat one term along the depth, and its rounding errors then all
 * fall the same way. Factors of six bits make every sum exact.
 */
static double *factors(struct rig *rig, int which)
{
	const struct vneuron_operand *operand = rig_operand(rig, which);
	float *values = (float *)rig->slots[which];
	double *result;

	if (rig->scramble && operand->dtype == VNEURON_DTYPE_FLOAT32)
		for (u64 i = 0; i < rig->sizes[which] / sizeof(*values); i++)
			values[i] = roundf(values[i] * 64) / 64;
	result = rig_doubles(rig, which);
	for (u64 i = 0; !operand->layout && i < rig->tensors[which].count; i++)
		result[i] = reference_rounding(result[i], rig->insn.flags);
	return result;
}

static void check_matmul(struct rig *rig, const struct vn_kernels *kernels)
{
	u64 rows = rig->insn.dim[2], columns = rig->insn.dim[3], depth = rig->insn.dim[4];
	double *left = factors(rig, SRC0), *right = factors(rig, SRC1);

	rig_run(rig, kernels);
	for (u64 i = 0; i < rig->tensors[DST].count; i++) {
		u64 row = i / columns, column = i % columns, batch = row / rows;
		struct sum sum = {};

		for (u64 k = 0; k < depth; k++)
			add(&sum,
			    left[row * depth + k] * right[(batch * depth + k) * columns + column]);
		expect_result(rig, i, column, sum);
	}
	free(left);
	free(right);
	rig_fini(rig);
}

START_TEST(matmul)
{
	struct matmul spec = matmuls[_i];
	struct rig rig;

	for_each_layout(round) {
		spec.right = round % 2 ? PANELS : FREE;
		build_matmul(&rig, &spec, round > 1);
		check_matmul(&rig, tested_set());
	}
}
END_TEST

START_TEST(matmul_with_every_partial_register_tile)
{
	struct matmul spec = { .epilogue = { .bias = true, .residual = true } };
	struct rig rig;

	for (u32 rows = 1; rows <= 13; rows++) {
		for (u32 columns = 1; columns <= 65; columns++) {
			spec.shape = SHAPE(1, 1, rows, columns, 1 + random_below(9));
			spec.right = random_below(2) ? PANELS : FREE;
			build_matmul(&rig, &spec, random_below(2));
			check_matmul(&rig, tested_set());
		}
	}
}
END_TEST

START_TEST(matmul_keeps_special_values_to_their_row_and_column)
{
	struct matmul spec = { SHAPE(1, 1, 7, 19, 5), PANELS, { .bias = true } };
	struct rig rig;

	for (int clips = 0; clips < 2; clips++) {
		spec.epilogue.function = clips ? VNEURON_FN_CLIP : VNEURON_FN_IDENTITY;
		build_matmul(&rig, &spec, false);
		/* What fills out the last panel may be anything. */
		memset(rig.slots[SRC1], 0xff, rig.sizes[SRC1]);
		for (u64 i = 0; i < rig.tensors[SRC1].count; i++)
			*rig_float(&rig, SRC1, i) = random_float();
		*rig_float(&rig, SRC0, 7) = NAN;
		*rig_float(&rig, SRC0, 34) = INFINITY;
		*rig_float(&rig, SRC1, 17) = -INFINITY;
		check_matmul(&rig, tested_set());
	}
}
END_TEST

static struct sum convolve(const struct rig *rig, const double *image, const double *weights,
			   u64 pixel, u32 channel)
{
	const struct vneuron_window *window = rig->insn.param.conv.window;
	const u32 *dim = rig->insn.dim;
	u64 groups = dim[3], outputs = dim[4], inputs = dim[5], group = channel / outputs;
	u64 taps = (u64)window[0].size * window[1].size, batch = pixel / dim[2] / dim[1];
	struct sum sum = {};

	weights += group * taps * inputs * outputs + channel % outputs;
	for (u32 tap = 0; tap < taps; tap++) {
		long y = reference_tap(&window[0], pixel / dim[2] % dim[1], tap / window[1].size);
		long x = reference_tap(&window[1], pixel % dim[2], tap % window[1].size);
		u64 place = (batch * window[0].input + y) * window[1].input + x;

		if (y < 0 || x < 0)
			continue;
		for (u32 i = 0; i < inputs; i++)
			add(&sum, image[(place * groups + group) * inputs + i] *
					  weights[(tap * inputs + i) * outputs]);
	}
	return sum;
}

static void check_conv(struct rig *rig, const struct vn_kernels *kernels)
{
	double *image = factors(rig, SRC0), *weights = factors(rig, SRC1);
	u32 channels = rig->tensors[DST].shape.dim[1];

	rig_run(rig, kernels);
	for (u64 i = 0; i < rig->tensors[DST].count; i++)
		expect_result(rig, i, i % channels,
			      convolve(rig, image, weights, i / channels, i % channels));
	free(image);
	free(weights);
	rig_fini(rig);
}

START_TEST(conv)
{
	struct rig rig;

	for_each_layout(round) {
		build_conv(&rig, &convs[_i], round);
		check_conv(&rig, tested_set());
	}
}
END_TEST

/* With weights of either narrow type, of float32 in panels, and for a MATMUL as they lie. */
START_TEST(products_round_their_factors)
{
	static const u32 types[] = { VNEURON_DTYPE_FLOAT16, VNEURON_DTYPE_BFLOAT16, 0, 0 };
	u32 form = _i / 2, flags = VNEURON_ROUND_TO_FLOAT16 + _i % 2;
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(matmuls); i++) {
		struct matmul spec = matmuls[i];

		spec.flags = flags;
		spec.dtype = types[form];
		spec.right = form < 3 ? PANELS : FREE;
		build_matmul(&rig, &spec, form == 3 && i % 2);
		check_matmul(&rig, tested_set());
	}
	for (size_t i = 0; form < 3 && i < ARRAY_SIZE(convs); i++) {
		struct conv spec = convs[i];

		spec.flags = flags;
		spec.dtype = types[form];
		build_conv(&rig, &spec, false);
		check_conv(&rig, tested_set());
	}
}
END_TEST

/* The cache decides how wide a block is, and never how deep. */
START_TEST(the_size_of_the_cache_changes_no_bit)
{
	struct vn_worker worker;
	struct vn_step step;
	struct rig rig;
	u8 *expected;

	build_matmul(&rig, &(struct matmul){ SHAPE(1, 1, 13, 500, 130), PANELS, { .bias = true } },
		     false);
	rig_run(&rig, tested_set());
	expected = rig.slots[DST];
	rig.slots[DST] = allocate(rig.sizes[DST]);
	worker = rig_worker(&rig, tested_set(), 0);
	worker.cache_size = 128 << 10;
	ck_assert_int_eq(rig_prepare(&rig, &step), VNEURON_REJECT_NONE);
	ck_assert_int_eq(vn_step_run(&step, &worker, 0, step.tiles), 0);
	ck_assert(!memcmp(expected, rig.slots[DST], rig.sizes[DST]));
	free(expected);
	rig_fini(&rig);
}
END_TEST

static struct vneuron_window random_window(void)
{
	struct vneuron_window window;

	window.input = 1 + random_below(12);
	window.size = 1 + random_below(4);
	window.stride = 1 + random_below(3);
	window.dilation = 1 + random_below(2);
	window.pad = random_below(4);
	return window;
}

START_TEST(conv_of_random_geometry_with_a_nan_pixel)
{
	static const u32 largest[] = { 2, 6, 6, 2, 20, 9 };
	struct conv spec = { .epilogue = { .bias = true } };
	struct rig rig;

	for (int round = 0; round < 200; round++) {
		for (size_t axis = 0; axis < ARRAY_SIZE(largest); axis++)
			spec.shape.dim[axis] = 1 + random_below(largest[axis]);
		spec.window[0] = random_window();
		spec.window[1] = random_window();
		build_conv(&rig, &spec, round % 2);
		*rig_float(&rig, SRC0, random_below(rig.tensors[SRC0].count)) = NAN;
		check_conv(&rig, tested_set());
	}
}
END_TEST

static void expect_depthwise(struct rig *rig, const double *image, const double *weights,
			     u64 number)
{
	const struct vneuron_window *window = rig->insn.param.conv.window;
	const u32 *dim = rig->insn.dim;
	u64 pixel = number / dim[3], channel = number % dim[3], batch = pixel / dim[2] / dim[1];
	struct sum sum = {};

	for (u64 tap = 0; tap < (u64)window[0].size * window[1].size; tap++) {
		long y = reference_tap(&window[0], pixel / dim[2] % dim[1], tap / window[1].size);
		long x = reference_tap(&window[1], pixel % dim[2], tap % window[1].size);
		u64 place = (batch * window[0].input + y) * window[1].input + x;

		if (y >= 0 && x >= 0)
			add(&sum,
			    image[place * dim[3] + channel] * weights[tap * dim[3] + channel]);
	}
	expect_result(rig, number, channel, sum);
}

START_TEST(depthwise_of_random_geometry)
{
	static const struct epilogue epilogues[] = {
		{},
		{ VNEURON_FN_CLIP, 2, true, true },
		{ VNEURON_FN_TANH, .bias = true },
	};

	for (u32 round = 0; round < 200; round++) {
		/* The first has more channels than one call of the kernel takes. */
		struct conv spec = { SHAPE(2, 3, 1 + round % 9, round ? 1 + round % 71 : 1031) };
		double *image, *weights;
		struct rig rig;

		spec.window[0] = random_window();
		spec.window[1] = random_window();
		/* Without SIMD, one pixel of that is several sections' work. */
		if (!round)
			spec.window[0] = spec.window[1] = (struct vneuron_window){ 6, 5, 1, 1, 2 };
		/* The kinds of window that have kernels of their own. */
		if (round % 3 == 1) {
			spec.shape.dim[2] += round % 13;
			spec.window[1] = (struct vneuron_window){ 1 + random_below(30),
								  3 + 2 * random_below(3),
								  1 + random_below(2), 1,
								  random_below(4) };
		}
		spec.epilogue = epilogues[(round / 3 + 1) % ARRAY_SIZE(epilogues)];
		build_depthwise(&rig, &spec, round % 2);
		image = factors(&rig, SRC0);
		weights = factors(&rig, SRC1);
		rig_run(&rig, tested_set());
		for (u64 i = 0; i < rig.tensors[DST].count; i++)
			expect_depthwise(&rig, image, weights, i);
		free(image);
		free(weights);
		rig_fini(&rig);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, matmul, 0, ARRAY_SIZE(matmuls));
	tcase_add_test(tests, matmul_with_every_partial_register_tile);
	tcase_add_test(tests, matmul_keeps_special_values_to_their_row_and_column);
	tcase_add_loop_test(tests, conv, 0, ARRAY_SIZE(convs));
	tcase_add_test(tests, conv_of_random_geometry_with_a_nan_pixel);
	tcase_add_loop_test(tests, products_round_their_factors, 0, 8);
	tcase_add_test(tests, the_size_of_the_cache_changes_no_bit);
	tcase_add_test(tests, depthwise_of_random_geometry);
}
