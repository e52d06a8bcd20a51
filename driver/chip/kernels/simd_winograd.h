/* SPDX-License-Identifier: MIT */
/* Winograd's transforms, a vector of channels at a time. */
#ifndef VN_SIMD_WINOGRAD_H
#define VN_SIMD_WINOGRAD_H

#include "chip/kernels/simd_gemm.h"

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

static __always_inline void spread_vector(long tile, const struct vn_patch *patch,
					  vec down[][VN_PATCH_SIDE], long at, u32 lanes)
{
	vec line[VN_PATCH_SIDE];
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
					   vec down[][VN_PATCH_SIDE], long at, u32 lanes)
{
	vec low = splat(patch->finish.low.real), high = splat(patch->finish.high.real);
	vec bias = bias_of(&patch->finish, at, lanes), line[VN_PATCH_SIDE];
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
			const float *residual = patch->residuals[y * tile + x];
			float *pixel = patch->pixels[y * tile + x];
			vec sum = line[x] + bias;

			if (residual)
				sum += load_part(residual + at, lanes, 0);
			if (pixel)
				store_part(pixel + at, vec_clamp(sum, low, high), lanes);
		}
	}
}

/* All the copies of a transform share one square, or the stack frame would be too large. */
static void simd_spread(const struct vn_patch *patch)
{
	vec down[VN_PATCH_SIDE][VN_PATCH_SIDE];

	if (patch->tile == 2)
		FOR_VECTORS(at, lanes, patch->channels, spread_vector(2, patch, down, at, lanes));
	else
		FOR_VECTORS(at, lanes, patch->channels, spread_vector(4, patch, down, at, lanes));
}

static void simd_collect(const struct vn_patch *patch)
{
	vec down[VN_TILE_SIDE][VN_PATCH_SIDE];

	if (patch->tile == 2)
		FOR_VECTORS(at, lanes, patch->channels, collect_vector(2, patch, down, at, lanes));
	else
		FOR_VECTORS(at, lanes, patch->channels, collect_vector(4, patch, down, at, lanes));
}

#endif
