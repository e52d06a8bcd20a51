/* SPDX-License-Identifier: MIT */
/* Between float32 and the other types. */
#ifndef VN_SIMD_CONVERT_H
#define VN_SIMD_CONVERT_H

#include "chip/kernels/scalar_math.h"
#include "chip/kernels/simd.h"

#define splat_bits(bits) splat(vn_float_of_bits(bits))

static __always_inline vec vec_to_bfloat(vec x)
{
	uvec bits = (uvec)x;

	bits = (uvec)choose(is_number(x), (vec)(bits + 0x7fff + (bits >> 16 & 1)),
			    (vec)(bits | 0x400000));
	return (vec)(bits & 0xffff0000);
}

/* Vector @v of @src. */
static __always_inline vec load_reals(u32 dtype, const void *src, long v)
{
	const byte_vec *bytes = src;
	const half_vec *halves = src;
	uvec bits = {};

	switch (dtype) {
	case VNEURON_DTYPE_FLOAT32:
		return load((const float *)src + v * LANES);
	case VNEURON_DTYPE_INT32:
		return as_reals(load((const float *)src + v * LANES));
	case VNEURON_DTYPE_INT64:
		return __builtin_convertvector(((const wide_vec *)src)[v], vec);
	case VNEURON_DTYPE_FLOAT16:
		return vec_of_halves(halves[v]);
	case VNEURON_DTYPE_BFLOAT16:
		unrolled(lane, LANES)
			bits[lane] = ((const u16 *)src)[v * LANES + lane];
		return (vec)(bits << 16);
	case VNEURON_DTYPE_INT8:
		return as_reals((lanes_of_bytes(bytes + v) ^ 128) - 128);
	case VNEURON_DTYPE_UINT8:
		return as_reals(lanes_of_bytes(bytes + v));
	default:
		return choose(lanes_of_bytes(bytes + v) != 0, splat(1), splat(0));
	}
}

static __always_inline mask saturated(vec x, float low, float high)
{
	return __builtin_convertvector(
		choose(is_number(x), vec_clamp(x, splat(low), splat(high)), splat(0)), mask);
}

static __always_inline void store_reals(u32 dtype, void *dst, long v, vec x)
{
	switch (dtype) {
	case VNEURON_DTYPE_FLOAT16:
		((half_vec *)dst)[v] = halves_of(x);
		break;
	case VNEURON_DTYPE_BFLOAT16:
		((half_vec *)dst)[v] = __builtin_convertvector((uvec)vec_to_bfloat(x) >> 16,
							       half_vec);
		break;
	case VNEURON_DTYPE_INT32:
		x = (vec)(saturated(x, -0x1p31f, 0x1p31f - 128) | ((x >= 0x1p31f) & 127));
		store((float *)dst + v * LANES, x);
		break;
	case VNEURON_DTYPE_INT64:
		for (long lane = 0; lane < LANES; lane++)
			((s64 *)dst)[v * LANES + lane] = x[lane] >= 0x1p63f ? S64_MAX :
							 x[lane] > -0x1p63f ? (s64)x[lane] :
							 x[lane] < 0	    ? S64_MIN :
									      0;
		break;
	default:
		x = (vec)(dtype == VNEURON_DTYPE_BOOL ? (x != 0) & 1 :
			  dtype == VNEURON_DTYPE_INT8 ? saturated(x, S8_MIN, S8_MAX) :
							saturated(x, 0, U8_MAX));
		((byte_vec *)dst)[v] = low_bytes_of((mask)x);
	}
}

/* Each type gets a loop of its own. What is strided or left over goes through a copy. */
static void simd_load(float *dst, const void *src, u32 dtype, long stride, u32 count)
{
	long size = vneuron_dtype_size(dtype), whole = stride == 1 ? count / LANES : 0;

	if (dtype == VNEURON_DTYPE_FLOAT32)
		return vn_move(dst, 1, src, stride, size, count);
	unrolled(type, VNEURON_DTYPE_BOOL + 1)
		for (long v = 0; type == dtype && v < whole; v++)
			store(dst + v * LANES, load_reals(type, src, v));
	for (long at = whole * LANES; at < count; at += LANES) {
		u32 lanes = min_t(long, count - at, LANES);
		s64 part[LANES] = {};

		vn_move(part, 1, src + at * stride * size, stride, size, lanes);
		store_part(dst + at, load_reals(dtype, part, 0), lanes);
	}
}

static void simd_store(void *dst, u32 dtype, long stride, const float *src, u32 count)
{
	long size = vneuron_dtype_size(dtype), whole = stride == 1 ? count / LANES : 0;

	if (dtype == VNEURON_DTYPE_FLOAT32)
		return vn_move(dst, stride, src, 1, size, count);
	unrolled(type, VNEURON_DTYPE_BOOL + 1)
		for (long v = 0; type == dtype && v < whole; v++)
			store_reals(type, dst, v, load(src + v * LANES));
	for (long at = whole * LANES; at < count; at += LANES) {
		u32 lanes = min_t(long, count - at, LANES);
		s64 part[LANES];

		store_reals(dtype, part, 0, load_part(src + at, lanes, 0));
		vn_move(dst + at * stride * size, stride, part, 1, size, lanes);
	}
}

#endif
