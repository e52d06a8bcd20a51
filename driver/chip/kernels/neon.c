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

static __always_inline vec vec_load_first(const float *src, u32 count, vec padding)
{
	return load_lane_by_lane(src, count, padding);
}

static __always_inline void vec_store_first(float *dst, vec x, u32 count)
{
	store_lane_by_lane(dst, x, count);
}

#include "chip/kernels/simd_kernels.h"

const struct vn_kernels vn_neon_kernels = SIMD_KERNELS("neon");
