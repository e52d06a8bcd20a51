// SPDX-License-Identifier: MIT
/* The kernel has no libm. These work in double precision, from the defining series. */
#include "chip/kernels/scalar_math.h"

#define LN2 0.69314718055994530942
#define PI 3.14159265358979323846
#define SQRT2 1.41421356237309504880

#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023

union double_bits {
	double real;
	u64 bits;
};

static double power_of_two(long exponent)
{
	union double_bits power = { .bits = (u64)(exponent + EXPONENT_BIAS) << MANTISSA_BITS };

	return power.real;
}

static double vn_exp(double x)
{
	double reduced, term = 1, sum = 1;
	long exponent;

	if (__builtin_isnan(x))
		return x;
	/* Far outside float32, and still inside double. */
	if (x > 200)
		return __builtin_inf();
	if (x < -200)
		return 0;

	exponent = (long)(x / LN2 + (x < 0 ? -0.5 : 0.5));
	reduced = x - (double)exponent * LN2;
	for (int n = 1; n <= 11; n++) {
		term *= reduced / n;
		sum += term;
	}
	return sum * power_of_two(exponent);
}

static double vn_log(double x)
{
	union double_bits split = { .real = x };
	long exponent = (long)(split.bits >> MANTISSA_BITS) - EXPONENT_BIAS;
	double mantissa, ratio, term, sum = 0;

	if (x == 0)
		return -__builtin_inf();
	if (x < 0)
		return __builtin_nan("");
	if (!__builtin_isfinite(x))
		return x;

	mantissa = x * power_of_two(-exponent);
	if (mantissa > SQRT2) {
		mantissa /= 2;
		exponent++;
	}
	/* log(m) = 2 atanh((m - 1) / (m + 1)) */
	ratio = (mantissa - 1) / (mantissa + 1);
	term = ratio;
	for (int n = 1; n <= 17; n += 2) {
		sum += term / n;
		term *= ratio * ratio;
	}
	return 2 * sum + (double)exponent * LN2;
}

static double vn_pow(double base, double exponent)
{
	double magnitude = __builtin_fabs(base), result;
	bool whole = true, odd = false;

	if (exponent == 0 || base == 1)
		return 1;
	if (__builtin_isnan(base) || __builtin_isnan(exponent))
		return base + exponent;

	/* Anything larger is an even integer. */
	if (__builtin_fabs(exponent) < 0x1p53) {
		whole = (double)(s64)exponent == exponent;
		odd = whole && ((s64)exponent & 1);
	}
	if (base < 0 && !whole && __builtin_isfinite(base))
		return __builtin_nan("");

	result = magnitude == 1 ? 1 : vn_exp(exponent * vn_log(magnitude));
	return odd ? __builtin_copysign(result, base) : result;
}

/* Near 0, where the obvious forms cancel, three terms of the series are enough. */
static double vn_expm1(double x)
{
	return __builtin_fabs(x) < 1e-3 ? x * (1 + x * (0.5 + x / 6)) : vn_exp(x) - 1;
}

double vn_log1p(double x)
{
	return __builtin_fabs(x) < 1e-3 ? x * (1 - x * (0.5 - x / 3)) : vn_log(1 + x);
}

static double vn_round(double x)
{
	double magnitude = __builtin_fabs(x);

	/* From 2^52 on there is no room for a fraction, so the sum rounds it away. */
	return magnitude < 0x1p52 ? __builtin_copysign(magnitude + 0x1p52 - 0x1p52, x) : x;
}

static double vn_atan(double x)
{
	double magnitude = __builtin_fabs(x), y = magnitude > 1 ? 1 / magnitude : magnitude;
	double ratio = y * y / (1 + y * y), term = y / (1 + y * y), sum = term;

	/* Euler's series, whose terms at least halve. */
	for (int n = 2; term > 1e-11 * sum; n += 2) {
		term *= ratio * n / (n + 1);
		sum += term;
	}
	return __builtin_copysign(magnitude > 1 ? PI / 2 - sum : sum, x);
}

/* The sine of @x radians plus @turns whole circles. */
static double sine(float x, double turns)
{
	/* 1 / (2 pi), in pieces so short that each product with a float32 is exact. */
	static const double pieces[] = {
		0x28be60p-24,  0xdb9391p-48,  0x054a7fp-72,  0x09d5f4p-96,
		0x7d4d37p-120, 0x7036d8p-144, 0xa5664fp-168, 0x10e410p-192
	};
	double angle, term, sum;

	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
		turns += x * pieces[i] - vn_round(x * pieces[i]);
		turns -= vn_round(turns);
	}
	if (__builtin_fabs(turns) > 0.25)
		turns = __builtin_copysign(0.5, turns) - turns;
	angle = 2 * PI * turns;
	term = angle;
	sum = angle;
	for (int n = 3; n <= 15; n += 2) {
		term *= angle * angle / (n - n * n);
		sum += term;
	}
	return sum;
}

/* Long division, in digits of 24 bits, so that every step is exact. */
static double vn_remainder(float x, float y)
{
	double rest = __builtin_fabsf(x), divisor = __builtin_fabsf(y), multiple = divisor;

	if (!__builtin_isfinite(rest) || !(divisor > 0))
		return __builtin_nan("");
	while (multiple * 0x1p24 <= rest)
		multiple *= 0x1p24;
	while (rest >= divisor) {
		rest -= multiple * (double)(s64)(rest / multiple);
		multiple *= 0x1p-24;
	}
	return __builtin_copysign(rest, x);
}

static double apply(u32 function, float a, float b)
{
	switch (function) {
	case VNEURON_FN_LOG:
		return vn_log(a);
	case VNEURON_FN_SIN:
		return a == 0 ? a : sine(a, 0);
	case VNEURON_FN_COS:
		return sine(a, 0.25);
	case VNEURON_FN_ATAN:
		return vn_atan(a);
	case VNEURON_FN_EXPM1:
		return vn_expm1(a);
	case VNEURON_FN_LOG1P:
		return vn_log1p(a);
	case VNEURON_FN_POW:
		return vn_pow(a, b);
	default:
		return vn_remainder(a, b);
	}
}

void vn_scalar_map(const struct vn_map *map, long row)
{
	const float *a = (const float *)map->src[0] + row * map->pitch[0];
	const float *b = map->src[1] ? (const float *)map->src[1] + row * map->pitch[1] : a;
	float *dst = (float *)map->dst + row * map->dst_pitch;

	for (u32 i = 0; i < map->count; i++)
		dst[i] = (float)apply(map->function, a[i], b[i]);
}
