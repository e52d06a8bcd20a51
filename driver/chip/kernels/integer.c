// SPDX-License-Identifier: MIT
/* Integer arithmetic, all in 64 bits. It goes through u64 wherever it may wrap. */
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
