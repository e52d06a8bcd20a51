/* SPDX-License-Identifier: MIT */
/* The depthwise kernel. Neighbouring pixels share each load of the weights. */
#ifndef VN_SIMD_WINDOWS_H
#define VN_SIMD_WINDOWS_H

#include "chip/kernels/simd.h"

#define GROUP_PIXELS 4
#define GROUP_VECTORS 2

/* Some channels, from @at on, of @pixels pixels from @first on. */
static __always_inline void weigh_group(const struct vn_windows *windows,
					const struct vn_gemm_finish *finish, long first,
					long pixels, long at, long vectors, u32 lanes)
{
	const struct vn_tap *tap = windows->taps, *end = tap + windows->tap_count;
	long stride = windows->values_stride, dst_stride = windows->dst_stride;
	float *dst = windows->dst + first * dst_stride + at;
	vec sum[GROUP_PIXELS][GROUP_VECTORS] = {};

	for (; tap < end; tap++) {
		const float *values = tap->values + first * stride + at;

		conceal(values);
		unrolled(v, vectors) {
			vec weight = load_part(tap->weights + at + v * LANES, lanes, 0);

			unrolled(p, pixels)
				sum[p][v] = vec_fma(load_part(values + p * stride + v * LANES,
							      lanes, 0),
						    weight, sum[p][v]);
		}
	}

	unrolled(p, pixels)
		unrolled(v, vectors)
			sum[p][v] = finish_vector(finish, sum[p][v], first + p, at + v * LANES,
						  lanes);
	unrolled(p, pixels)
		unrolled(v, vectors)
			store_part(dst + p * dst_stride + v * LANES, sum[p][v], lanes);
}

static __always_inline void weigh_pixels(const struct vn_windows *windows,
					 const struct vn_gemm_finish *finish, long first,
					 long pixels)
{
	long at = 0, channels = windows->channels;

	for (; channels - at >= 1L * GROUP_VECTORS * LANES; at += 1L * GROUP_VECTORS * LANES)
		weigh_group(windows, finish, first, pixels, at, GROUP_VECTORS, LANES);
	for (; channels - at >= LANES; at += LANES)
		weigh_group(windows, finish, first, pixels, at, 1, LANES);
	for (long p = 0; at < channels && p < pixels; p++)
		weigh_group(windows, finish, first + p, 1, at, 1, channels % LANES);
}

static void simd_weigh_taps(const struct vn_windows *windows, const struct vn_gemm_finish *finish)
{
	long first = 0;

	for (; windows->pixels - first >= GROUP_PIXELS; first += GROUP_PIXELS)
		weigh_pixels(windows, finish, first, GROUP_PIXELS);
	for (; windows->pixels - first >= 2; first += 2)
		weigh_pixels(windows, finish, first, 2);
	if (first < windows->pixels)
		weigh_pixels(windows, finish, first, 1);
}

#endif
