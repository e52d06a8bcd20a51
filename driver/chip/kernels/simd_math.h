/* SPDX-License-Identifier: MIT */
/*
 * Transcendental functions on vectors. The polynomials are minimax fits on the ranges given,
 * highest power first. No approximate instruction is used: those differ between CPUs.
 */
#ifndef VN_SIMD_MATH_H
#define VN_SIMD_MATH_H

#include "chip/kernels/simd.h"

static __always_inline vec horner(vec x, const float *coefficients, u32 count)
{
	vec sum = splat(coefficients[0]);

#pragma GCC unroll 8
	for (u32 i = 1; i < count; i++)
		sum = vec_fma(sum, x, splat(coefficients[i]));
	return sum;
}

static __always_inline vec vec_round(vec x)
{
	vec magnitude = vec_abs(x);

	return choose(magnitude < 0x1p23f, with_sign_of(magnitude + 0x1p23f - 0x1p23f, x), x);
}

static __always_inline vec vec_exp(vec x)
{
	/* 2 exp(r) for |r| <= log(2) / 2 */
	static const float series[] = { 2.762920456e-3f,
					1.673743129e-2f,
					8.333677799e-2f,
					3.333304226e-1f,
					9.999998808e-1f,
					2,
					2 };
	/* Adding this leaves the nearest integer, plus 126, in the lowest bits. */
	const vec rounder = splat(ROUNDER + 126);
	vec rounded, n, r;

	/* The bounds give 0 and infinity. */
	x = vec_clamp(x, splat(-87.3f), splat(89));
	rounded = vec_fma(x, splat(1.44269504f), rounder);
	n = rounded - rounder;
	/* log(2) in two parts, the first so short that its product is exact. */
	r = vec_fma(n, splat(-0.693359375f), x);
	r = vec_fma(n, splat(2.12194440e-4f), r);
	/* The factor is 2^(n - 1), as 2^128 is no float32 while exp(88.7) is one. */
	return horner(r, series, ARRAY_SIZE(series)) * (vec)((uvec)rounded << 23);
}

static __always_inline vec vec_sigmoid(vec x)
{
	return 1 / (1 + vec_exp(-x));
}

static __always_inline vec vec_tanh(vec x)
{
	/* tanh(x) / x in x^2, for |x| <= 0.6 */
	static const float series[] = { -5.895155948e-3f, 2.079596929e-2f,  -5.378383026e-2f,
					1.333192438e-1f,  -3.333329856e-1f, 1 };
	vec magnitude = vec_abs(x);
	vec far = 1 - 2 / (vec_exp(magnitude + magnitude) + 1);

	return choose(magnitude < 0.6f, x * horner(x * x, series, ARRAY_SIZE(series)),
		      with_sign_of(far, x));
}

#define NORMAL_TAIL_END 6.0f

/* The chance that a standard normal value exceeds t, for 0 <= t <= NORMAL_TAIL_END. */
static __always_inline vec normal_tail(vec t)
{
	/* Its logarithm to the base 2, and 2^r for |r| <= 1 / 2 */
	static const float logarithm[] = { 3.765261454e-6f, -1.106084255e-5f, -5.684321513e-4f,
					   7.628927939e-3f, -5.288126692e-2f, -4.590854943e-1f,
					   -1.151119351f,   -9.999997616e-1f };
	static const float series[] = { 1.326472731e-3f, 9.671512991e-3f, 5.550733581e-2f,
					2.402224243e-1f, 6.931470037e-1f, 1 };
	vec exponent = horner(t, logarithm, ARRAY_SIZE(logarithm)), rounded = exponent + ROUNDER;

	return (vec)((uvec)horner(exponent - (rounded - ROUNDER), series, ARRAY_SIZE(series)) +
		     ((uvec)rounded << 23));
}

static __always_inline vec vec_erf(vec x)
{
	/* erf(x) / x in x^2, for |x| <= 0.9 */
	static const float series[] = { -6.090383395e-4f, 5.011968315e-3f,  -2.677891403e-2f,
					1.128214076e-1f,  -3.761252463e-1f, 1.128379107f };
	vec magnitude = vec_abs(x);
	vec t = vec_lesser(splat(NORMAL_TAIL_END), magnitude * 1.41421356f);
	vec far = vec_fma(normal_tail(t), splat(-2), splat(1));

	return choose(magnitude < 0.9f, x * horner(x * x, series, ARRAY_SIZE(series)),
		      with_sign_of(far, x));
}

static __always_inline vec vec_gelu(vec x)
{
	vec t = vec_lesser(splat(NORMAL_TAIL_END), vec_abs(x));

	/* Far out, what is left of the tail would keep a negative x from ever giving zero. */
	return vec_fma(choose(t < NORMAL_TAIL_END, -t, splat(0)), normal_tail(t),
		       vec_greater(splat(0), x));
}

#endif
