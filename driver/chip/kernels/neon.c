// SPDX-License-Identifier: MIT
/* The kernels for arm64's NEON. */
#ifdef __KERNEL__
/* First, or it would warn of the limits that the compiler's header defines too. */
#include <linux/limits.h>

#include <asm/neon-intrinsics.h>
#else
#include <arm_neon.h>
#endif

#define LANES 4
#define TILE_VECTORS 4
#define SLOWNESS 1
#include "chip/kernels/simd.h"

static __always_inline vec vec_fma(vec a, vec b, vec c)
{
	return vfmaq_f32(c, a, b);
}

static __always_inline vec vec_accumulate(vec sum, vec a, vec b)
{
	return vfmaq_f32(sum, a, b);
}

static __always_inline vec vec_sqrt(vec a)
{
	return vsqrtq_f32(a);
}

/* Not fmax and fmin, which pass a NaN through either side. */
static __always_inline vec vec_greater(vec a, vec b)
{
	return choose(a > b, a, b);
}

static __always_inline vec vec_lesser(vec a, vec b)
{
	return choose(a < b, a, b);
}

static __always_inline vec vec_of_halves(half_vec halves)
{
	return vcvt_f32_f16(vreinterpret_f16_u16(halves));
}

static __always_inline half_vec halves_of(vec x)
{
	return vreinterpret_u16_f16(vcvt_f16_f32(x));
}

static __always_inline mask signed_dot(mask sum, uvec a, uvec b)
{
	__asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
		: "+w"(sum)
		: "w"(a), "w"(b));
	return sum;
}

static __always_inline mask vec_dot(mask sum, uvec codes, uvec bytes, u32 bits, bool native)
{
	const uvec signs = (uvec){} + 0x80808080;
	int8x16_t a = (int8x16_t)codes, b = (int8x16_t)bytes;

	if (!native)
		return vpadalq_s16(sum, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)),
						   vmull_high_s8(a, b)));
	if (bits == 4)
		return signed_dot(sum, codes, bytes);
	/* As signed bytes, these codes are less by 128. */
	return (mask)((uvec)signed_dot(sum, codes ^ signs, bytes) -
		      (uvec)signed_dot((mask){}, signs, bytes));
}

static __always_inline mask vec_dot_total(mask sum, bool native)
{
	return sum;
}

#include "chip/kernels/simd_kernels.h"

const struct vn_kernels vn_neon_kernels = { SIMD_KERNELS("neon", VN_BYTES) };

#ifndef __KERNEL__
const struct vn_kernels vn_neondot_kernels = { SIMD_KERNELS("neondot", VN_NATIVE_BYTES) };
#endif
