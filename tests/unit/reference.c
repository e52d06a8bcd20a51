// SPDX-License-Identifier: MIT
#include "reference.h"

#include <math.h>

double reference_rounding(double x, u32 flags)
{
	bool half = flags == VNEURON_ROUND_TO_FLOAT16;
	int last_place;

	if ((!half && flags != VNEURON_ROUND_TO_BFLOAT16) || !isnormal(x))
		return x;
	last_place = half ? max(ilogb(x), -14) - 10 : ilogb(x) - 7;
	x = ldexp(nearbyint(ldexp(x, -last_place)), last_place);
	return fabs(x) >= (half ? 0x1p16 : 0x1p128) ? x * INFINITY : x;
}

double reference_function(u32 function, double a, double b, double c)
{
	switch (function) {
	case VNEURON_FN_IDENTITY:
		return a;
	case VNEURON_FN_NEG:
		return -a;
	case VNEURON_FN_ABS:
		return fabs(a);
	case VNEURON_FN_CLIP:
		return isnan(a) ? a : fmin(fmax(a, CLIP_LOW), CLIP_HIGH);
	case VNEURON_FN_SQRT:
		return sqrt(a);
	case VNEURON_FN_EXP:
		return exp(a);
	case VNEURON_FN_LOG:
		return log(a);
	case VNEURON_FN_TANH:
		return tanh(a);
	case VNEURON_FN_SIGMOID:
		return 1 / (1 + exp(-a));
	case VNEURON_FN_SILU:
		return a / (1 + exp(-a));
	case VNEURON_FN_GELU_TANH:
		return a * (1 + tanh(sqrt(2 / M_PI) * (a + 0.044715 * a * a * a))) / 2;
	case VNEURON_FN_ERF:
		return erf(a);
	case VNEURON_FN_GELU:
		return a == -INFINITY ? 0 : a * erfc(-a * M_SQRT1_2) / 2;
	case VNEURON_FN_HARD_SWISH:
		return a * fmin(fmax((float)a * (1 / 6.0f) + 0.5f, 0), 1);
	case VNEURON_FN_LEAKY_RELU:
		return a < 0 ? a * CLIP_LOW : a;
	case VNEURON_FN_TO_FLOAT16:
		return reference_rounding(a, VNEURON_ROUND_TO_FLOAT16);
	case VNEURON_FN_TO_BFLOAT16:
		return reference_rounding(a, VNEURON_ROUND_TO_BFLOAT16);
	case VNEURON_FN_FLOOR:
		return floor(a);
	case VNEURON_FN_ROUND:
		return nearbyint(a);
	case VNEURON_FN_SIN:
		return sin(a);
	case VNEURON_FN_COS:
		return cos(a);
	case VNEURON_FN_ATAN:
		return atan(a);
	case VNEURON_FN_EXPM1:
		return expm1(a);
	case VNEURON_FN_LOG1P:
		return log1p(a);
	case VNEURON_FN_REMAINDER:
		return fmod(a, b);
	case VNEURON_FN_ADD:
		return a + b;
	case VNEURON_FN_SUB:
		return a - b;
	case VNEURON_FN_MUL:
		return a * b;
	case VNEURON_FN_DIV:
		return a / b;
	case VNEURON_FN_POW:
		return pow(a, b);
	case VNEURON_FN_MIN:
		return isunordered(a, b) ? NAN : fmin(a, b);
	case VNEURON_FN_MAX:
		return isunordered(a, b) ? NAN : fmax(a, b);
	case VNEURON_FN_EQUAL:
		return a == b;
	case VNEURON_FN_LESS:
		return a < b;
	case VNEURON_FN_LESS_EQUAL:
		return a <= b;
	case VNEURON_FN_SELECT:
		return c != 0 ? a : b;
	default:
		abort();
	}
}

static s64 wrapping_power(u64 base, u64 exponent)
{
	u64 result = 1;

	for (int bit = 63; bit >= 0; bit--)
		result *= result * (exponent >> bit & 1 ? base : 1);
	return (s64)result;
}

__int128 reference_integer(u32 function, __int128 a, __int128 b, __int128 c)
{
	switch (function) {
	case VNEURON_FN_IDENTITY:
		return a;
	case VNEURON_FN_NEG:
		return -a;
	case VNEURON_FN_ABS:
		return a < 0 ? -a : a;
	case VNEURON_FN_ADD:
		return a + b;
	case VNEURON_FN_SUB:
		return a - b;
	case VNEURON_FN_MUL:
		return a * b;
	case VNEURON_FN_DIV:
		return b ? a / b : 0;
	case VNEURON_FN_REMAINDER:
		return b ? a % b : 0;
	case VNEURON_FN_POW:
		return b >= 0 ? wrapping_power(a, b) : a * a != 1 ? 0 : b % 2 ? a : 1;
	case VNEURON_FN_AND:
		return a & b;
	case VNEURON_FN_OR:
		return a | b;
	case VNEURON_FN_XOR:
		return a ^ b;
	case VNEURON_FN_SHIFT_LEFT:
		return b < 0 || b > 63 ? 0 : a * ((__int128)1 << b);
	case VNEURON_FN_SHIFT_RIGHT:
		return b < 0 || b > 63 ? -(a < 0) : a >> b;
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
		abort();
	}
}

s64 wrap_to(u32 dtype, __int128 value)
{
	switch (dtype) {
	case VNEURON_DTYPE_BOOL:
		return (s64)value != 0;
	case VNEURON_DTYPE_UINT8:
		return (u8)value;
	case VNEURON_DTYPE_INT8:
		return (s8)value;
	case VNEURON_DTYPE_INT32:
		return (s32)value;
	default:
		return (s64)value;
	}
}

long reference_tap(const struct vneuron_window *window, long output, long tap)
{
	long position = output * window->stride + tap * window->dilation - window->pad;

	return position >= 0 && position < window->input ? position : -1;
}
