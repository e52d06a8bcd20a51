// SPDX-License-Identifier: MIT
/* The kernels for AVX-512F and BW. QEMU cannot run them in a guest, so the module leaves them out. */
#include <immintrin.h>

#define LANES 16
#define TILE_VECTORS 4
#define SLOWNESS 1
#define load_first(src, count, padding) \
	(vec) _mm512_mask_loadu_ps(padding, (1U << (count)) - 1, src)
#define store_first(dst, x, count) _mm512_mask_storeu_ps(dst, (1U << (count)) - 1, x)
#include "chip/kernels/simd.h"

static __always_inline vec vec_fma(vec a, vec b, vec c)
{
	return _mm512_fmadd_ps(a, b, c);
}

static __always_inline vec vec_accumulate(vec sum, vec a, vec b)
{
	__asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
	return sum;
}

static __always_inline vec vec_sqrt(vec a)
{
	return _mm512_sqrt_ps(a);
}

static __always_inline vec vec_greater(vec a, vec b)
{
	return _mm512_max_ps(a, b);
}

static __always_inline vec vec_lesser(vec a, vec b)
{
	return _mm512_min_ps(a, b);
}

static __always_inline vec vec_of_halves(const u16 *src)
{
	return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)src));
}

/* Without VNNI, a lane has two sums of 16 bits. */
static __always_inline mask vec_dot(mask sum, uvec codes, uvec bytes, u32 bits, bool native)
{
	if (!native)
		return (mask)_mm512_add_epi16((__m512i)sum,
					      _mm512_maddubs_epi16((__m512i)codes, (__m512i)bytes));
	__asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(codes), "v"(bytes));
	return sum;
}

static __always_inline mask vec_dot_total(mask sum, bool native)
{
	return native ? sum : (mask)_mm512_madd_epi16((__m512i)sum, _mm512_set1_epi16(1));
}

#include "chip/kernels/simd_kernels.h"

const struct vn_kernels vn_avx512_kernels = SIMD_KERNELS("avx512", simd_narrow_gemm);
const struct vn_kernels vn_avx512vnni_kernels = SIMD_KERNELS("avx512vnni", native_narrow_gemm);
