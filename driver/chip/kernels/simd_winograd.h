/* SPDX-License-Identifier: MIT */
/* Winograd's transforms, a vector of channels at a time. */
#ifndef VN_SIMD_WINOGRAD_H
#define VN_SIMD_WINOGRAD_H

#include "chip/kernels/simd.h"

/* The tile's size is always a constant. Both work in place on a line of tile + 2 points. */
static __always_inline void spread_line(long tile, vec *d)
{
	vec even, odd, near_even, near_odd, first, last;

	if (tile == 2) {
		first = d[0] - d[2];
		last = d[1] - d[3];
		even = d[1] + d[2];
		d[2] -= d[1];
		d[1] = even;
		d[0] = first;
		d[3] = last;
		return;
	}
	first = vec_fma(d[0], splat(4), vec_fma(d[2], splat(-5), d[4]));
	last = vec_fma(d[1], splat(4), vec_fma(d[3], splat(-5), d[5]));
	near_even = vec_fma(d[2], splat(-4), d[4]);
	near_odd = vec_fma(d[1], splat(-4), d[3]);
	even = d[4] - d[2];
	odd = d[3] - d[1];
	d[0] = first;
	d[1] = near_even + near_odd;
	d[2] = near_even - near_odd;
	d[3] = vec_fma(odd, splat(2), even);
	d[4] = vec_fma(odd, splat(-2), even);
	d[5] = last;
}

static __always_inline void collect_line(long tile, vec *m)
{
	vec near_sum = m[1] + m[2], near_difference = m[1] - m[2], sum, difference;

	if (tile == 2) {
		m[0] += near_sum;
		m[1] = near_difference - m[3];
		return;
	}
	sum = m[3] + m[4];
	difference = m[3] - m[4];
	m[0] += near_sum + sum;
	m[1] = vec_fma(difference, splat(2), near_difference);
	m[2] = vec_fma(sum, splat(4), near_sum);
	m[3] = vec_fma(difference, splat(8), near_difference) + m[5];
}

static __always_inline void spread_vector(long tile, const struct vn_patch *patch, long at,
					  u32 lanes)
{
	vec down[VN_PATCH_SIDE][VN_PATCH_SIDE], line[VN_PATCH_SIDE];
	long side = tile + 2, stride = patch->point_stride;
	float *points = patch->points + at;

	for (long x = 0; x < side; x++) {
		unrolled(y, side)
			line[y] = load_part(patch->pixels[y * side + x] + at, lanes, 0);
		spread_line(tile, line);
		unrolled(y, side)
			down[y][x] = line[y];
	}
	for (long y = 0; y < side; y++) {
		unrolled(x, side)
			line[x] = down[y][x];
		spread_line(tile, line);
		unrolled(x, side)
			store_part(points + (y * side + x) * stride, line[x], lanes);
	}
}

static __always_inline void collect_vector(long tile, const struct vn_patch *patch,
					   const struct vn_patch_finish *finish, long at, u32 lanes)
{
	vec bias = finish->bias ? load_part(finish->bias + at, lanes, 0) : splat(0);
	vec down[VN_TILE_SIDE][VN_PATCH_SIDE], line[VN_PATCH_SIDE];
	vec low = splat(finish->low.real), high = splat(finish->high.real);
	long side = tile + 2, stride = patch->point_stride;
	const float *points = patch->points + at;

	for (long x = 0; x < side; x++) {
		unrolled(y, side)
			line[y] = load_part(points + (y * side + x) * stride, lanes, 0);
		collect_line(tile, line);
		/* These are more streams than a CPU follows by itself. */
		unrolled(y, side)
			__builtin_prefetch(points + (y * side + x) * stride + patch->next);
		unrolled(y, tile)
			down[y][x] = line[y];
	}
	for (long y = 0; y < tile; y++) {
		unrolled(x, side)
			line[x] = down[y][x];
		collect_line(tile, line);
		unrolled(x, tile) {
			const float *residual = finish->residuals[y * tile + x];
			float *pixel = patch->pixels[y * tile + x];
			vec sum = line[x] + bias;

			if (residual)
				sum += load_part(residual + at, lanes, 0);
			if (pixel)
				store_part(pixel + at, vec_clamp(sum, low, high), lanes);
		}
	}
}

/* Each is a function of its own, so that their lines do not add up in one stack frame. */
#define DEFINE_TRANSFORMS(name, tile, lanes)                                                       \
	static noinline void spread_##name(const struct vn_patch *patch, u32 at, u32 end)          \
	{                                                                                          \
		for (; at < end; at += LANES)                                                      \
			spread_vector(tile, patch, at, lanes);                                     \
	}                                                                                          \
	static noinline void collect_##name(const struct vn_patch *patch,                          \
					    const struct vn_patch_finish *finish, u32 at, u32 end) \
	{                                                                                          \
		for (; at < end; at += LANES)                                                      \
			collect_vector(tile, patch, finish, at, lanes);                            \
	}

DEFINE_TRANSFORMS(small, 2, LANES)
DEFINE_TRANSFORMS(large, 4, LANES)
DEFINE_TRANSFORMS(small_rest, 2, (end - at) % LANES)
DEFINE_TRANSFORMS(large_rest, 4, (end - at) % LANES)

static void simd_spread(const struct vn_patch *patch)
{
	u32 whole = round_down(patch->channels, LANES);

	if (patch->tile == 2) {
		spread_small(patch, 0, whole);
		spread_small_rest(patch, whole, patch->channels);
	} else {
		spread_large(patch, 0, whole);
		spread_large_rest(patch, whole, patch->channels);
	}
}

static void simd_collect(const struct vn_patch *patch, const struct vn_patch_finish *finish)
{
	u32 whole = round_down(patch->channels, LANES);

	if (patch->tile == 2) {
		collect_small(patch, finish, 0, whole);
		collect_small_rest(patch, finish, whole, patch->channels);
	} else {
		collect_large(patch, finish, 0, whole);
		collect_large_rest(patch, finish, whole, patch->channels);
	}
}

#endif
