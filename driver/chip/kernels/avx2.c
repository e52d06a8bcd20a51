// SPDX-License-Identifier: MIT
/* The kernels for AVX2 with FMA. Built-ins stand in for immintrin.h, which needs libc. */
#include "chip/kernels/kernels.h"

/* sparse knows no vector types; clang-tidy reads this file in the embedded build. */
#ifndef __CHECKER__

#define LANES 8
#define TILE_VECTORS 2
#include "chip/kernels/simd.h"

static __always_inline vec vec_fma(vec a, vec b, vec c)
{
	return __builtin_ia32_vfmaddps256(a, b, c);
}

/* Left to choose among the forms of FMA, GCC moves the sums around until it spills some. */
static __always_inline vec vec_accumulate(vec sum, vec a, vec b)
{
	__asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
	return sum;
}

static __always_inline vec vec_sqrt(vec a)
{
	return __builtin_ia32_sqrtps256(a);
}

static __always_inline vec vec_greater(vec a, vec b)
{
	return __builtin_ia32_maxps256(a, b);
}

static __always_inline vec vec_lesser(vec a, vec b)
{
	return __builtin_ia32_minps256(a, b);
}

/* Not vmaskmov: QEMU lets it fault on the lanes that it leaves out. */
static __always_inline vec vec_load_first(const float *src, u32 count, vec padding)
{
	return load_lane_by_lane(src, count, padding);
}

static __always_inline void vec_store_first(float *dst, vec x, u32 count)
{
	store_lane_by_lane(dst, x, count);
}

#include "chip/kernels/simd_kernels.h"

const struct vn_kernels vn_avx2_kernels = SIMD_KERNELS("avx2");

#endif
