/* SPDX-License-Identifier: MIT */
/* Floating point that has no vector form. */
#ifndef VN_SCALAR_MATH_H
#define VN_SCALAR_MATH_H

#include "chip/kernels/kernels.h"

/* Built-ins that sparse does not know. */
#ifdef __CHECKER__
float __builtin_fabsf(float x);
float __builtin_sqrtf(float x);
double __builtin_copysign(double magnitude, double sign);
#endif

double vn_log1p(double x);
void vn_scalar_map(const struct vn_map *map, long row);

static inline float vn_float_of_bits(u32 bits)
{
	return ((union vn_value){ .bits = bits }).real;
}

#endif
