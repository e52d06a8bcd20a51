// SPDX-License-Identifier: MIT
#include "chip/kernels/scalar_math.h"

#define LN2 0.69314718055994530942
#define SQRT2 1.41421356237309504880
#define TWO_OVER_SQRT_PI 1.12837916709551257390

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

double vn_exp(double x)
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

double vn_log(double x)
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

double vn_pow(double base, double exponent)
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

double vn_tanh(double x)
{
	double decay;

	/* Below this the quotient cancels, and the series is done after two terms. */
	if (__builtin_fabs(x) < 0.01)
		return x * (1 - x * x / 3);
	decay = vn_exp(-2 * __builtin_fabs(x));
	return __builtin_copysign((1 - decay) / (1 + decay), x);
}

double vn_erf(double x)
{
	double term = x, sum = x;

	if (__builtin_fabs(x) > 5)
		return __builtin_copysign(1, x);

	/* The series whose terms are all of one sign, so that nothing cancels. */
	for (int n = 3; __builtin_fabs(term) > 1e-13 * __builtin_fabs(sum); n += 2) {
		term *= 2 * x * x / n;
		sum += term;
	}
	return TWO_OVER_SQRT_PI * vn_exp(-x * x) * sum;
}
