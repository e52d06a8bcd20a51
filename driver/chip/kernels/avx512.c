// SPDX-License-Identifier: MIT
/* The kernels for AVX-512F and BW. QEMU cannot run them in a guest, so the module leaves them out. */
#include <immintrin.h>

#define LANES 16
#define TILE_VECTORS 4
#define SLOWNESS 1
#define load_first(src, count, padding) \
	(vec) _mm512_mask_loadu_ps(padding, (1U << (count)) - 1, src)
#define store_first(dst, x, count) _mm512_mask_storeu_ps(dst, (1U << (count)) - 1, x)
#define vec_dot_shorts x86_dot_shorts
#define lanes_of_bytes(bytes) (mask) _mm512_cvtepu8_epi32((__m128i) * (bytes))
#define low_bytes_of(lanes) (byte_vec) _mm512_cvtepi32_epi8((__m512i)(lanes))
#define vec_dot_pairs(sum, a, b)                                                \
	({                                                                      \
		vec sum__ = (sum);                                              \
                                                                                \
		__asm__("vdpbf16ps %2, %1, %0" : "+v"(sum__) : "v"(a), "v"(b)); \
		sum__;                                                          \
	})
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

static __always_inline vec vec_of_halves(half_vec halves)
{
	return _mm512_cvtph_ps((__m256i)halves);
}

static __always_inline half_vec halves_of(vec x)
{
	return (half_vec)_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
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

static __always_inline __m512i bfloats_of(vec first, vec second)
{
	__m512i halves;

	__asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(first), "v"(second));
	return halves;
}

static void pair_row(u16 *dst, const float *src, u32 count)
{
	u32 at = 0, left, low;

	for (; count - at >= 2 * LANES; at += 2 * LANES)
		_mm512_storeu_si512(dst + at, bfloats_of(load(src + at), load(src + at + LANES)));
	left = count - at;
	low = min_t(u32, left, LANES);
	_mm512_mask_storeu_epi16(dst + at, (2ULL << left) - 1,
				 bfloats_of(load_first(src + at, low, splat(0)),
					    load_first(src + at + low, left - low, splat(0))));
}

/* Two lines of a panel, of which the second may lie beyond it. */
static __always_inline __m512i two_lines(const void *src, u32 dtype, long k, bool whole)
{
	const float *reals = (const float *)src + k * VN_PANEL;

	if (dtype == VNEURON_DTYPE_FLOAT32)
		return bfloats_of(load(reals), whole ? load(reals + VN_PANEL) : splat(0));
	return _mm512_maskz_loadu_epi32(whole ? 0xffff : 0xff, (const u16 *)src + k * VN_PANEL);
}

static void pair_panel(float *panel, const void *src, u32 dtype, u32 depth)
{
	const mask columns = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	const __m512i order = (__m512i)(columns | (columns + VN_PANEL) << 16);

	for (long k = 0; k < depth; k += 2, panel += VN_PANEL)
		_mm512_storeu_si512(panel, _mm512_permutexvar_epi16(
						   order, two_lines(src, dtype, k, k + 1 < depth)));
}

const struct vn_kernels vn_avx512_kernels = { SIMD_KERNELS("avx512", VN_BYTES) };
const struct vn_kernels vn_avx512vnni_kernels = { SIMD_KERNELS("avx512vnni", VN_NATIVE_BYTES) };
const struct vn_kernels vn_avx512bf16_kernels = { SIMD_KERNELS("avx512bf16", VN_NATIVE_BYTES),
						  .pair_row = pair_row, .pair_panel = pair_panel };
