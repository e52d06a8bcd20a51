// SPDX-License-Identifier: MIT
/*
 * The kernels with no instruction that a CPU might lack. They are the fallback for a host
 * without SIMD, and what the compiler folds constants with, as every host gives the same bits.
 */
#include "chip/kernels/kernels.h"

#ifndef __CHECKER__

#define WITHOUT_SIMD
#define LANES 4
#define TILE_VECTORS 4
#define SLOWNESS 8
#include "chip/kernels/simd.h"

#define BY_LANES(type, expression)                 \
	({                                         \
		type lanes__;                      \
                                                   \
		unrolled(i, LANES)                 \
			lanes__[i] = (expression); \
		lanes__;                           \
	})

/* The product is exact in double precision. Inlined, each use would take stack of its own. */
static noinline vec vec_fma(vec a, vec b, vec c)
{
	return BY_LANES(vec, (float)((double)a[i] * b[i] + c[i]));
}

/* This one rounds twice, and so long sums differ from those of the other sets. */
#define vec_accumulate(sum, a, b) ((sum) + (a) * (b))
#define vec_sqrt(a) BY_LANES(vec, __builtin_sqrtf((a)[i]))
#define vec_dot_total(sum, native) (sum)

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
	mask half = BY_LANES(mask, halves[i]), magnitude = half & 0x7fff;
	vec normal = (vec)((magnitude << 13) + (112 << 23) + ((magnitude >= 0x7c00) & 112 << 23));

	return with_sign_of(choose(magnitude < 0x400, as_reals(magnitude) * 0x1p-24f, normal),
			    (vec)((uvec)half << 16));
}

static __always_inline half_vec halves_of(vec x)
{
	vec magnitude = vec_lesser(splat(0x1p16f), vec_abs(x));
	uvec bits = (uvec)magnitude - (112 << 23), normal = (bits + 0xfff + (bits >> 13 & 1)) >> 13;
	/* Next to 0.5, a float32's last bit is worth a float16 subnormal's: the sum rounds. */
	uvec small = (uvec)(magnitude + 0.5f) - (uvec)splat(0.5f);

	bits = (uvec)choose(magnitude < 0x1p-14f, (vec)small, (vec)normal);
	bits = (uvec)choose(is_number(x), (vec)bits, (vec)((uvec){} + 0x7e00));
	return __builtin_convertvector(bits | ((uvec)x >> 16 & 0x8000), half_vec);
}

static __always_inline mask vec_dot(mask sum, uvec codes, uvec bytes, u32 bits, bool native)
{
	unrolled(i, 4)
		sum += (mask)(codes >> 8 * i & 255) * ((mask)(bytes << (24 - 8 * i)) >> 24);
	return sum;
}

#include "chip/kernels/simd_kernels.h"

const struct vn_kernels vn_plain_kernels = { SIMD_KERNELS("plain", VN_BYTES) };

#endif
