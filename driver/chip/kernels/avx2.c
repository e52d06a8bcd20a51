// SPDX-License-Identifier: MIT
/* The kernels for AVX2 with FMA. Built-ins stand in for immintrin.h, which needs libc. */
#include "chip/kernels/kernels.h"

/* sparse knows no vector types; clang-tidy reads this file in the embedded build. */
#ifndef __CHECKER__

#define LANES 8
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

#include "chip/kernels/simd_gemm.h"
#include "chip/kernels/simd_rows.h"
#include "chip/kernels/simd_winograd.h"

const struct vn_kernels vn_avx2_kernels = {
	.name = "avx2",
	.gemm_rows = 240,
	.macs_per_ns = 16,
	.transcendental_ns = 2,
	.gemm = simd_gemm,
	.map = simd_map,
	.fold = simd_fold,
	.fold_rows = simd_fold_rows,
	.sum_squares = simd_sum_squares,
	.sum_exp = simd_sum_exp,
	.rescale = simd_rescale,
	.weigh_taps = simd_weigh_taps,
	.spread = simd_spread,
	.collect = simd_collect,
};

#endif
