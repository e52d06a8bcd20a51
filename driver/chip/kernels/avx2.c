// SPDX-License-Identifier: MIT
/* The kernels for AVX2 with FMA and F16C. Built-ins stand in for immintrin.h, which needs libc. */
#include "chip/kernels/kernels.h"

/* sparse knows no vector types; clang-tidy reads this file in the embedded build. */
#ifndef __CHECKER__

#define LANES 8
#define TILE_VECTORS 2
#define SLOWNESS 1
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

static __always_inline vec vec_of_halves(const u16 *src)
{
	typedef short halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

	return __builtin_ia32_vcvtph2ps256(*(const halves *)src);
}

/* Without VNNI, a lane has two sums of 16 bits. */
static __always_inline mask vec_dot(mask sum, uvec codes, uvec bytes, u32 bits, bool native)
{
	uvec pairs;

	if (native)
		__asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(codes), "x"(bytes));
	else
		__asm__("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
			: "+x"(sum), "=&x"(pairs)
			: "x"(codes), "x"(bytes));
	return sum;
}

static __always_inline mask vec_dot_total(mask sum, bool native)
{
	typedef short shorts __attribute__((vector_size(4 * LANES)));

	return native ? sum : __builtin_ia32_pmaddwd256((shorts)sum, (shorts){} + 1);
}

#include "chip/kernels/simd_kernels.h"

const struct vn_kernels vn_avx2_kernels = SIMD_KERNELS("avx2", simd_narrow_gemm);

#ifndef __KERNEL__
const struct vn_kernels vn_avxvnni_kernels = SIMD_KERNELS("avxvnni", native_narrow_gemm);
#endif

#endif
