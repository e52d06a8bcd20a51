// SPDX-License-Identifier: MIT
/* Conversions between types, which an ELEMENTWISE identity makes. */
#include <math.h>

#include "reference.h"

#define F32 VNEURON_DTYPE_FLOAT32
#define SIGN 0x8000U
#define TYPES VNEURON_DTYPE_BOOL

struct format {
	u32 dtype;
	int mantissa_bits;
	int bias;
	u32 infinity;
};

static const struct format formats[] = {
	{ VNEURON_DTYPE_FLOAT16, 10, 15, 0x7c00 },
	{ VNEURON_DTYPE_BFLOAT16, 7, 127, 0x7f80 },
};

/* Carries on past the largest number, so that infinity stands where rounding puts it. */
static double magnitude_of(const struct format *format, u32 bits)
{
	u32 one = 1U << format->mantissa_bits, exponent = bits / one;

	return ldexp(bits % one + (exponent ? one : 0),
		     (int)max(exponent, 1U) - format->bias - format->mantissa_bits);
}

static double decode(const struct format *format, u32 bits)
{
	u32 magnitude = bits & ~SIGN;

	if (magnitude > format->infinity)
		return NAN;
	return (bits & SIGN ? -1 : 1) *
	       (magnitude == format->infinity ? INFINITY : magnitude_of(format, magnitude));
}

/* The nearest number by bisection, and the even one of two. */
static u32 encode(const struct format *format, double value)
{
	u32 low = 0, high = format->infinity;
	double magnitude = fabs(value), midpoint;

	if (isnan(value))
		return format->infinity + 1;
	while (high - low > 1) {
		u32 middle = (low + high) / 2;

		*(magnitude_of(format, middle) <= magnitude ? &low : &high) = middle;
	}
	midpoint = (magnitude_of(format, low) + magnitude_of(format, high)) / 2;
	if (magnitude > midpoint || (magnitude == midpoint && low % 2))
		low = high;
	return low | (signbit(value) ? SIGN : 0);
}

static const struct format *format_of(u32 dtype)
{
	return &formats[dtype == VNEURON_DTYPE_BFLOAT16];
}

static double get_real(struct rig *rig, int which, u64 number)
{
	u32 dtype = rig_operand(rig, which)->dtype;

	if (dtype == F32)
		return *rig_float(rig, which, number);
	if (vneuron_dtype_is_float(dtype))
		return decode(format_of(dtype), rig_integer(rig, which, number));
	return (float)rig_integer(rig, which, number);
}

static s64 saturated(u32 dtype, long double value)
{
	long double high = ldexpl(1, 8 * (int)vneuron_dtype_size(dtype) - 1) - 1, low = -high - 1;

	if (dtype == VNEURON_DTYPE_BOOL)
		return value != 0;
	if (dtype == VNEURON_DTYPE_UINT8) {
		low = 0;
		high = U8_MAX;
	}
	return isnan(value) ? 0 : (s64)fminl(fmaxl(value, low), high);
}

static void check_element(struct rig *rig, u64 i)
{
	u32 to = rig->insn.dst.dtype, from = rig->insn.src[0].dtype;
	double value = get_real(rig, SRC0, i), actual = get_real(rig, DST, i), expected = value;
	bool right;

	if (vneuron_dtype_is_float(to)) {
		if (to != F32)
			expected = decode(format_of(to), encode(format_of(to), value));
		right = isnan(expected) ?
				isnan(actual) :
				actual == expected && !signbit(actual) == !signbit(expected);
	} else if (vneuron_dtype_is_float(from)) {
		/* Subnormals count as zero. */
		right = rig_integer(rig, DST, i) ==
			saturated(to, fabs(value) < 0x1p-126 ? 0 : value);
	} else {
		right = rig_integer(rig, DST, i) == wrap_to(to, rig_integer(rig, SRC0, i));
	}
	expect(right, "%a of type %u became %a of type %u", value, from, actual, to);
}

static void check(struct rig *rig, const struct vn_kernels *kernels)
{
	rig_run(rig, kernels);
	for (u64 i = 0; i < rig->tensors[DST].count; i++)
		check_element(rig, i);
	rig_fini(rig);
}

START_TEST(reference_knows_the_formats)
{
	ck_assert(decode(&formats[0], 0x3c00) == 1 && decode(&formats[0], 0xfbff) == -65504);
	ck_assert(decode(&formats[0], 1) == 0x1p-24 && decode(&formats[1], 0x4049) == 3.140625);
	ck_assert(encode(&formats[0], 65519) == 0x7bff && encode(&formats[0], 65520) == 0x7c00);
}
END_TEST

START_TEST(every_short_float_widens_and_survives)
{
	u32 dtype = formats[_i].dtype, targets[] = { F32, dtype };
	struct rig rig;

	for (size_t target = 0; target < ARRAY_SIZE(targets); target++) {
		build_elementwise(&rig, VNEURON_FN_IDENTITY, targets[target], dtype, SHAPE(1 << 16),
				  false);
		for (u32 bits = 0; bits < 1 << 16; bits++)
			rig_set_integer(&rig, SRC0, bits, bits);
		check(&rig, tested_set());
	}
}
END_TEST

START_TEST(every_midpoint_rounds_to_even)
{
	const struct format *format = &formats[_i];
	struct rig rig;

	build_elementwise(&rig, VNEURON_FN_IDENTITY, format->dtype, F32, SHAPE(format->infinity, 3),
			  false);
	for (u32 bits = 0; bits < format->infinity; bits++) {
		double midpoint = (magnitude_of(format, bits) + magnitude_of(format, bits + 1)) / 2;
		u32 tie = bits_of((float)(random_below(2) ? midpoint : -midpoint));

		for (u32 i = 0; i < 3; i++)
			*rig_float(&rig, SRC0, 3 * bits + i) = float_of(tie - 1 + i);
	}
	check(&rig, tested_set());
}
END_TEST

START_TEST(every_pair_of_types)
{
	static const float edges[] = {
		0,
		-0.0f,
		0.9f,
		-0.9f,
		-1,
		127.5f,
		128,
		-128.5f,
		-129,
		255.5f,
		256,
		65504,
		0x1p31f,
		0x1.fffffep30f,
		-0x1p31f,
		0x1p63f,
		0x1.fffffep62f,
		-0x1p63f,
		1e30f,
		INFINITY,
		-INFINITY,
		NAN,
		__builtin_nansf("1"),
	};
	u32 from = 1 + _i;
	struct rig rig;

	for (u32 to = 1; to <= TYPES; to++) {
		for_each_layout(round) {
			build_elementwise(&rig, VNEURON_FN_IDENTITY, to, from, SHAPE(5, 211),
					  round);
			for (u64 i = 0; i < rig.tensors[SRC0].count; i++)
				rig_set_integer(&rig, SRC0, i,
						(s64)random_bits() >> (i % 2 * random_below(64)));
			if (from == F32)
				for (size_t i = 0; i < ARRAY_SIZE(edges); i++)
					*rig_float(&rig, SRC0, i) = edges[i];
			check(&rig, tested_set());
		}
	}
}
END_TEST

START_TEST(first_source_chooses_the_arithmetic)
{
	struct rig rig;

	for (int floats = 0; floats < 2; floats++) {
		int real = floats ? SRC0 : SRC1, whole = floats ? SRC1 : SRC0;

		rig_init(&rig, VNEURON_OP_ELEMENTWISE, VNEURON_FN_MUL, SHAPE(1), false);
		rig_add(&rig, DST, F32, SHAPE(1), FREE);
		rig_add(&rig, real, F32, SHAPE(1), FREE);
		rig_add(&rig, whole, VNEURON_DTYPE_INT8, SHAPE(1), FREE);
		*rig_float(&rig, real, 0) = 2.5f;
		rig_set_integer(&rig, whole, 0, -3);
		rig_run(&rig, tested_set());
		rig_expect(&rig, 0, floats ? -7.5 : -6, 0);
		rig_fini(&rig);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	int per_format = ARRAY_SIZE(formats);

	tcase_add_test(tests, reference_knows_the_formats);
	tcase_add_loop_test(tests, every_short_float_widens_and_survives, 0, per_format);
	tcase_add_loop_test(tests, every_midpoint_rounds_to_even, 0, per_format);
	tcase_add_loop_test(tests, every_pair_of_types, 0, TYPES);
	tcase_add_test(tests, first_source_chooses_the_arithmetic);
}
