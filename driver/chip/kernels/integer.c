// SPDX-License-Identifier: MIT
/* Integer arithmetic, all in 64 bits. It goes through u64 wherever it may wrap. */
#include "chip/kernels/kernels.h"

static s64 negate(s64 a)
{
	return (s64)(0 - (u64)a);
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
