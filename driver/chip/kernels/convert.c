// SPDX-License-Identifier: MIT
/* Conversions between the stored types and the two that the chip computes in. */
#include "chip/kernels/scalar_math.h"

#define FLOAT_SIGN 0x80000000U
#define HALF_SIGN 0x8000U
#define HALF_INFINITY 0x7c00U
#define HALF_NAN 0x7e00U
#define HALF_MIN_NORMAL 0x0400U
#define HALF_SHIFT 13 /* mantissa bits that float32 has and float16 lacks */
#define HALF_REBIAS ((127U - 15U) << 23)
#define BFLOAT_SHIFT 16
#define BFLOAT_QUIET 0x0040U

static u32 shift_to_nearest_even(u32 value, u32 shift)
{
	return (value + (1U << (shift - 1)) - 1 + ((value >> shift) & 1)) >> shift;
}

static float float_of_half(u16 half)
{
	u32 magnitude = half & ~HALF_SIGN, bits;

	if (magnitude >= HALF_INFINITY)
		bits = VN_FLOAT_INFINITY | magnitude << HALF_SHIFT;
	else if (magnitude >= HALF_MIN_NORMAL)
		bits = (magnitude << HALF_SHIFT) + HALF_REBIAS;
	else
		bits = vn_bits_of_float((float)magnitude * 0x1p-24f);
	return vn_float_of_bits(bits | (half & HALF_SIGN) << 16);
}

static u16 half_of_float(float value)
{
	u32 sign = (vn_bits_of_float(value) & FLOAT_SIGN) >> 16;
	float magnitude = __builtin_fabsf(value);

	if (__builtin_isnan(value))
		return sign | HALF_NAN;
	if (magnitude >= 65520.0f)
		return sign | HALF_INFINITY;
	/* Next to 0.5, a float32's last bit is worth a float16 subnormal's: the sum rounds. */
	if (magnitude < 0x1p-14f)
		return sign | (vn_bits_of_float(magnitude + 0.5f) - vn_bits_of_float(0.5f));
	return sign | shift_to_nearest_even(vn_bits_of_float(magnitude) - HALF_REBIAS, HALF_SHIFT);
}

static float float_of_bfloat(u16 bfloat)
{
	return vn_float_of_bits((u32)bfloat << BFLOAT_SHIFT);
}

static u16 bfloat_of_float(float value)
{
	u32 bits = vn_bits_of_float(value);

	if (__builtin_isnan(value))
		return bits >> BFLOAT_SHIFT | BFLOAT_QUIET;
	return shift_to_nearest_even(bits, BFLOAT_SHIFT);
}

static s64 saturate(float value, s64 low, s64 high)
{
	if (__builtin_isnan(value))
		return 0;
	if (value <= (float)low)
		return low;
	if (value >= (float)high)
		return high;
	return (s64)value;
}

static float get_float(const void *base, u32 dtype, long at)
{
	if (dtype == VNEURON_DTYPE_FLOAT16)
		return float_of_half(((const u16 *)base)[at]);
	if (dtype == VNEURON_DTYPE_BFLOAT16)
		return float_of_bfloat(((const u16 *)base)[at]);
	return ((const float *)base)[at];
}

static s64 get_integer(const void *base, u32 dtype, long at)
{
	switch (dtype) {
	case VNEURON_DTYPE_BOOL:
		return ((const u8 *)base)[at] != 0;
	case VNEURON_DTYPE_UINT8:
		return ((const u8 *)base)[at];
	case VNEURON_DTYPE_INT8:
		return ((const s8 *)base)[at];
	case VNEURON_DTYPE_INT32:
		return ((const s32 *)base)[at];
	default:
		return ((const s64 *)base)[at];
	}
}

static void put_float(void *base, u32 dtype, long at, float value)
{
	if (dtype == VNEURON_DTYPE_FLOAT16)
		((u16 *)base)[at] = half_of_float(value);
	else if (dtype == VNEURON_DTYPE_BFLOAT16)
		((u16 *)base)[at] = bfloat_of_float(value);
	else
		((float *)base)[at] = value;
}

static void put_integer(void *base, u32 dtype, long at, s64 value)
{
	if (dtype == VNEURON_DTYPE_INT64)
		((s64 *)base)[at] = value;
	else if (dtype == VNEURON_DTYPE_INT32)
		((u32 *)base)[at] = (u32)value;
	else
		((u8 *)base)[at] = dtype == VNEURON_DTYPE_BOOL ? value != 0 : (u8)value;
}

static s64 integer_of_float(float value, u32 dtype)
{
	switch (dtype) {
	case VNEURON_DTYPE_BOOL:
		return value != 0;
	case VNEURON_DTYPE_UINT8:
		return saturate(value, 0, U8_MAX);
	case VNEURON_DTYPE_INT8:
		return saturate(value, S8_MIN, S8_MAX);
	case VNEURON_DTYPE_INT32:
		return saturate(value, S32_MIN, S32_MAX);
	default:
		return saturate(value, S64_MIN, S64_MAX);
	}
}

void vn_load_floats(float *dst, const void *src, u32 dtype, long stride, u32 count)
{
	for (long i = 0; i < count; i++)
		dst[i] = vneuron_dtype_is_float(dtype) ? get_float(src, dtype, i * stride) :
							 (float)get_integer(src, dtype, i * stride);
}

void vn_load_integers(s64 *dst, const void *src, u32 dtype, long stride, u32 count)
{
	for (long i = 0; i < count; i++) {
		if (vneuron_dtype_is_float(dtype))
			dst[i] = saturate(get_float(src, dtype, i * stride), S64_MIN, S64_MAX);
		else
			dst[i] = get_integer(src, dtype, i * stride);
	}
}

void vn_store_floats(void *dst, u32 dtype, long stride, const float *src, u32 count)
{
	for (long i = 0; i < count; i++) {
		if (vneuron_dtype_is_float(dtype))
			put_float(dst, dtype, i * stride, src[i]);
		else
			put_integer(dst, dtype, i * stride, integer_of_float(src[i], dtype));
	}
}

void vn_store_integers(void *dst, u32 dtype, long stride, const s64 *src, u32 count)
{
	for (long i = 0; i < count; i++) {
		if (vneuron_dtype_is_float(dtype))
			put_float(dst, dtype, i * stride, (float)src[i]);
		else
			put_integer(dst, dtype, i * stride, src[i]);
	}
}
