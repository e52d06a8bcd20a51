// SPDX-License-Identifier: MIT
/* Integers, all as 64 bits. Their arithmetic goes through u64 wherever it may wrap. */
#include "chip/kernels/kernels.h"

static s64 negate(s64 a)
{
	return (s64)(0 - (u64)a);
}

static s64 power(s64 base, s64 exponent)
{
	u64 result = 1, square = base;

	if (exponent < 0 && base != 1 && base != -1)
		return 0;
	for (u64 bits = exponent; bits; bits >>= 1, square *= square)
		if (bits & 1)
			result *= square;
	return (s64)result;
}

static s64 apply(u32 function, s64 a, s64 b, s64 c)
{
	switch (function) {
	case VNEURON_FN_NEG:
		return negate(a);
	case VNEURON_FN_ABS:
		return a < 0 ? negate(a) : a;
	case VNEURON_FN_ADD:
		return (s64)((u64)a + (u64)b);
	case VNEURON_FN_SUB:
		return (s64)((u64)a - (u64)b);
	case VNEURON_FN_MUL:
		return (s64)((u64)a * (u64)b);
	case VNEURON_FN_DIV:
		/* The CPU traps on a divisor of 0, and on S64_MIN / -1. */
		if (b == -1)
			return negate(a);
		return b ? a / b : 0;
	case VNEURON_FN_REMAINDER:
		return b && b != -1 ? a % b : 0;
	case VNEURON_FN_POW:
		return power(a, b);
	case VNEURON_FN_AND:
		return a & b;
	case VNEURON_FN_OR:
		return a | b;
	case VNEURON_FN_XOR:
		return a ^ b;
	case VNEURON_FN_SHIFT_LEFT:
		return (u64)b < 64 ? (s64)((u64)a << b) : 0;
	case VNEURON_FN_SHIFT_RIGHT:
		return a >> min_t(u64, b, 63);
	case VNEURON_FN_MIN:
		return min(a, b);
	case VNEURON_FN_MAX:
		return max(a, b);
	case VNEURON_FN_EQUAL:
		return a == b;
	case VNEURON_FN_LESS:
		return a < b;
	case VNEURON_FN_LESS_EQUAL:
		return a <= b;
	case VNEURON_FN_SELECT:
		return c ? a : b;
	default:
		return a;
	}
}

void vn_integer_map(const struct vn_map *map)
{
	const s64 *a = map->src[0], *b = map->src[1], *c = map->src[2];
	s64 *dst = map->dst;

	/* The client can change a divisor between its test and its use: read it once. */
	for (u32 i = 0; i < map->count; i++)
		dst[i] = apply(map->function, a[i], b ? READ_ONCE(b[i]) : 0, c ? c[i] : 0);
}

void vn_integer_fold(u32 function, union vn_value *result, const s64 *src, u32 count)
{
	for (u32 i = 0; i < count; i++)
		result->integer = apply(function, result->integer, src[i], 0);
}

void vn_load_integers(s64 *dst, const void *src, u32 dtype, long stride, u32 count)
{
	for (long i = 0, at = 0; i < count; i++, at += stride) {
		float real;

		if (vneuron_dtype_is_float(dtype)) {
			vn_load_floats(&real, src + at * vneuron_dtype_size(dtype), dtype, 1, 1);
			vn_store_floats(&dst[i], VNEURON_DTYPE_INT64, 1, &real, 1);
		} else if (vneuron_dtype_size(dtype) > 1) {
			dst[i] = dtype == VNEURON_DTYPE_INT32 ? ((const s32 *)src)[at] :
								((const s64 *)src)[at];
		} else {
			s8 byte = ((const s8 *)src)[at];

			dst[i] = dtype == VNEURON_DTYPE_BOOL ? byte != 0 :
				 dtype == VNEURON_DTYPE_INT8 ? byte :
							       (u8)byte;
		}
	}
}

void vn_store_integers(void *dst, u32 dtype, long stride, const s64 *src, u32 count)
{
	for (long i = 0, at = 0; i < count; i++, at += stride) {
		float real = (float)src[i];

		if (vneuron_dtype_is_float(dtype))
			vn_store_floats(dst + at * vneuron_dtype_size(dtype), dtype, 1, &real, 1);
		else if (dtype == VNEURON_DTYPE_INT64)
			((s64 *)dst)[at] = src[i];
		else if (dtype == VNEURON_DTYPE_INT32)
			((u32 *)dst)[at] = (u32)src[i];
		else
			((u8 *)dst)[at] = dtype == VNEURON_DTYPE_BOOL ? src[i] != 0 : (u8)src[i];
	}
}
