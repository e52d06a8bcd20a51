/* SPDX-License-Identifier: MIT */
/*
 * The kernel has no libm. These work in double precision from the defining
 * series, so that their results, rounded to float32, can serve as a reference.
 */
#ifndef VN_SCALAR_MATH_H
#define VN_SCALAR_MATH_H

#include "chip/kernels/kernels.h"

/* Built-ins that sparse does not know. */
#ifdef __CHECKER__
float __builtin_fabsf(float x);
float __builtin_sqrtf(float x);
double __builtin_copysign(double magnitude, double sign);
#endif

double vn_exp(double x);
double vn_log(double x);
double vn_pow(double base, double exponent);
double vn_tanh(double x);
double vn_erf(double x);
double vn_expm1(double x);
double vn_log1p(double x);
double vn_round(double x);
double vn_atan(double x);
/* These rely on their arguments being float32 values. */
double vn_sin(float x);
double vn_cos(float x);
double vn_remainder(float x, float y);

static inline float vn_float_of_bits(u32 bits)
{
	return ((union vn_value){ .bits = bits }).real;
}

static inline u32 vn_bits_of_float(float real)
{
	return ((union vn_value){ .real = real }).bits;
}

#endif
