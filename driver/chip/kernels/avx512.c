// SPDX-License-Identifier: MIT
/* The kernels for AVX-512F. QEMU cannot run them in a guest, so the module leaves them out. */
#include <immintrin.h>

#define LANES 16
#define TILE_VECTORS 4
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

static __always_inline vec vec_load_first(const float *src, u32 count, vec padding)
{
	return _mm512_mask_loadu_ps(padding, (1U << count) - 1, src);
}

static __always_inline void vec_store_first(float *dst, vec x, u32 count)
{
	_mm512_mask_storeu_ps(dst, (1U << count) - 1, x);
}

#include "chip/kernels/simd_kernels.h"

const struct vn_kernels vn_avx512_kernels = SIMD_KERNELS("avx512");
