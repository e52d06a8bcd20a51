// SPDX-License-Identifier: MIT
/*
 * The kernels for arm64's NEON. Its few instructions are written out, since <arm_neon.h>
 * and <linux/types.h> disagree on int64_t, and newer kernels do not reconcile them.
 */
#define LANES 4
#define TILE_VECTORS 4
#define SLOWNESS 1
#include "chip/kernels/simd.h"

static __always_inline vec vec_accumulate(vec sum, vec a, vec b)
{
	__asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
	return sum;
}

static __always_inline vec vec_fma(vec a, vec b, vec c)
{
	return vec_accumulate(c, a, b);
}

static __always_inline vec vec_sqrt(vec a)
{
	__asm__("fsqrt %0.4s, %0.4s" : "+w"(a));
	return a;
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
	vec x;

	__asm__("fcvtl %0.4s, %1.4h" : "=w"(x) : "w"(halves));
	return x;
}

static __always_inline half_vec halves_of(vec x)
{
	half_vec halves;

	__asm__("fcvtn %0.4h, %1.4s" : "=w"(halves) : "w"(x));
	return halves;
}

static __always_inline mask signed_dot(mask sum, uvec a, uvec b)
{
	__asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
		: "+w"(sum)
		: "w"(a), "w"(b));
	return sum;
}

/* Without sdot. The sum of two neighbouring products must fit 16 bits. */
static __always_inline mask pairwise_dot(mask sum, uvec a, uvec b)
{
	shorts low, high;

	__asm__("smull %1.8h, %3.8b, %4.8b\n\t"
		"smull2 %2.8h, %3.16b, %4.16b\n\t"
		"addp %1.8h, %1.8h, %2.8h\n\t"
		"sadalp %0.4s, %1.8h"
		: "+w"(sum), "=&w"(low), "=&w"(high)
		: "w"(a), "w"(b));
	return sum;
}

static __always_inline mask vec_dot(mask sum, uvec codes, uvec bytes, u32 bits, bool native)
{
	const uvec signs = (uvec){} + 0x80808080;

	if (!native)
		return pairwise_dot(sum, codes, bytes);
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
