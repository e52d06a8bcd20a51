// SPDX-License-Identifier: MIT
/* Convolutions of bytes, and to bytes. Each step of theirs is fixed, so the results are exact. */
#include <math.h>

#include "reference.h"

#define F32 VNEURON_DTYPE_FLOAT32
#define U8 VNEURON_DTYPE_UINT8
#define I32 VNEURON_DTYPE_INT32

/* A window is input, size, stride, dilation and pad. */
static const struct conv shapes[] = {
	{ { { 1, 1, 1, 1, 1, 1 } }, { { 1, 1, 1, 1, 0 }, { 1, 1, 1, 1, 0 } } },
	/* Matrices: of one row, of several tiles each way, and deeper than a block. */
	{ { { 1, 1, 1, 1, 1100, 33 } }, { { 1, 1, 1, 1, 0 }, { 1, 1, 1, 1, 0 } } },
	{ { { 1, 1, 121, 1, 147, 75 } }, { { 1, 1, 1, 1, 0 }, { 121, 1, 1, 1, 0 } } },
	{ { { 1, 1, 14, 1, 70, 801 } }, { { 1, 1, 1, 1, 0 }, { 14, 1, 1, 1, 0 } } },
	/* A stem, groups, and more taps than a block lists. */
	{ { { 1, 9, 10, 1, 17, 1 } }, { { 17, 7, 2, 1, 3 }, { 19, 7, 2, 1, 3 } } },
	{ { { 2, 4, 5, 3, 24, 5 } }, { { 4, 3, 1, 1, 1 }, { 9, 2, 2, 1, 0 } } },
	{ { { 1, 5, 9, 1, 200, 1 } }, { { 9, 7, 1, 1, 1 }, { 15, 7, 1, 2, 3 } } },
};

static const struct byte_conv endings[] = {
	{ .result = I32 },
	{ .result = U8 },
	{ .result = F32, .residual = F32 },
	{ .conv.epilogue = { VNEURON_FN_ABS, 0.7f }, .result = F32, U8, true },
	{ .conv.epilogue = { VNEURON_FN_CLIP, 0.7f }, .result = U8, U8, true },
	{ .conv.epilogue = { VNEURON_FN_CLIP }, .result = U8, F32 },
};

/* The element of the image under @tap of output @pixel, for one channel; or -1. */
static long under(const struct rig *rig, u64 pixel, u32 tap)
{
	const struct vneuron_window *window = rig->insn.param.conv.window;
	const u32 *dim = rig->insn.dim;
	long y = reference_tap(&window[0], pixel / dim[2] % dim[1], tap / window[1].size);
	long x = reference_tap(&window[1], pixel % dim[2], tap % window[1].size);

	return y < 0 || x < 0 ?
		       -1 :
		       (long)((pixel / dim[2] / dim[1] * window[0].input + y) * window[1].input +
			      x);
}

static s32 sum_for(struct rig *rig, u64 pixel, u32 channel)
{
	const u32 *dim = rig->insn.dim;
	u64 groups = dim[3], outputs = dim[4], words = dim[5], group = channel / outputs;
	u64 depth = rig->tensors[SRC1].shape.dim[1];
	s32 sum = (s32)rig_integer(rig, SRC2, channel);

	for (u64 k = 0; k < depth; k++) {
		long place = under(rig, pixel, k / words);
		const s8 *weights = rig_element(rig, SRC1,
						(group * depth + k) * outputs + channel % outputs);
		const u8 *codes = place < 0 ?
					  NULL :
					  rig_element(rig, SRC0,
						      (place * groups + group) * words + k % words);

		for (int i = 0; codes && i < 4; i++)
			sum += codes[i] * weights[i];
	}
	return sum;
}

static float clipped(float v, struct vneuron_scalars bounds)
{
	return fminf(fmaxf(v, float_of(bounds.alpha)), float_of(bounds.beta));
}

static void expect_stored(struct rig *rig, u64 number, float v)
{
	const struct vneuron_byte_conv *param = &rig->insn.param.byte_conv;

	if (rig->insn.function)
		v = rig->insn.function == VNEURON_FN_CLIP ?
			    clipped(v, param->conv.epilogue.scalars) :
			    fabsf(v);
	if (rig->insn.dst.dtype == F32) {
		rig_expect(rig, number, v, 0);
		return;
	}
	v = fminf(fmaxf(nearbyintf(v) + float_of(param->zero_point), 0), U8_MAX);
	expect(rig_integer(rig, DST, number) == (s64)v, "element %llu is %lld, not %g", number,
	       rig_integer(rig, DST, number), v);
}

static void expect_result(struct rig *rig, u64 number, s32 sum)
{
	const struct vneuron_byte_conv *param = &rig->insn.param.byte_conv;
	u64 channels = rig->tensors[DST].shape.dim[1], channel = number % channels;
	float v = fmaf((float)sum, *rig_float(rig, SRC2, channels + channel),
		       *rig_float(rig, SRC2, 2 * channels + channel));

	if (param->steps.alpha != param->steps.beta)
		v = clipped(nearbyintf(v), param->steps) * float_of(param->conv.epilogue.scale);
	if (rig->slots[SRC3])
		v = fmaf((rig->insn.src[3].dtype == U8 ? (float)rig_integer(rig, SRC3, number) :
							 *rig_float(rig, SRC3, number)) -
				 float_of(param->residual_zero),
			 float_of(param->residual_scale), v);
	if (rig->insn.dst.dtype == I32)
		expect(rig_integer(rig, DST, number) == sum, "element %llu is not %d", number, sum);
	else
		expect_stored(rig, number, v);
}

static void check(struct rig *rig)
{
	u64 count = rig->tensors[DST].count, channels = rig->tensors[DST].shape.dim[1];
	s32 *sums = allocate(count * sizeof(*sums));

	for (u64 i = 0; i < count; i++)
		sums[i] = sum_for(rig, i / channels, i % channels);
	rig_run(rig, tested_set());
	for (u64 i = 0; i < count; i++)
		expect_result(rig, i, sums[i]);
	free(sums);
	rig_fini(rig);
}

START_TEST(each_shape_with_each_ending)
{
	struct byte_conv spec = endings[_i % ARRAY_SIZE(endings)];
	struct epilogue epilogue = spec.conv.epilogue;
	struct rig rig;

	spec.conv = shapes[_i / ARRAY_SIZE(endings)];
	spec.conv.epilogue = epilogue;
	build_byte_conv(&rig, &spec, _i % 2);
	check(&rig);
}
END_TEST

/* Pairs of these would saturate 16 bits. */
START_TEST(the_largest_products_add_up)
{
	struct rig rig;

	build_byte_conv(&rig, &(struct byte_conv){ shapes[3], I32 }, false);
	memset(rig.slots[SRC0], U8_MAX, rig.sizes[SRC0]);
	memset(rig.slots[SRC1], _i ? S8_MAX : S8_MIN, rig.sizes[SRC1]);
	check(&rig);
}
END_TEST

START_TEST(a_depthwise_convolution_stores_bytes)
{
	for (u32 round = 0; round < 24; round++) {
		const struct vneuron_window window = { 11, 2 + round % 6, 1 + round % 2, 1, 1 };
		u32 channels = 1 + 5 * round, taps = window.size * window.size;
		struct rig rig;

		build_byte_depthwise(&rig,
				     &(struct conv){ SHAPE(2, 3, 10, channels),
						     { window, window },
						     { round % 3 ? VNEURON_FN_CLIP : 0 } },
				     round % 4 == 3);
		rig_run(&rig, tested_set());
		for (u64 i = 0; i < rig.tensors[DST].count; i++) {
			u32 channel = i % channels;
			float sum = 0;

			for (u32 tap = 0; tap < taps; tap++) {
				long place = under(&rig, i / channels, tap);

				if (place >= 0)
					sum = fmaf(*rig_float(&rig, SRC0,
							      place * channels + channel),
						   *rig_float(&rig, SRC1, tap * channels + channel),
						   sum);
			}
			expect_stored(&rig, i,
				      (sum + *rig_float(&rig, SRC2, channel)) *
					      *rig_float(&rig, SRC3, channel));
		}
		rig_fini(&rig);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_shape_with_each_ending, 0,
			    ARRAY_SIZE(shapes) * ARRAY_SIZE(endings));
	tcase_add_loop_test(tests, the_largest_products_add_up, 0, 2);
	tcase_add_test(tests, a_depthwise_convolution_stores_bytes);
}
