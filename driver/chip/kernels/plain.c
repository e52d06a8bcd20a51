// SPDX-License-Identifier: MIT
/*
 * The kernels at their most obvious. They are the reference for the others,
 * the fallback for a host without SIMD, and what the compiler folds constants with.
 */
#include "chip/kernels/scalar_math.h"

#define PANEL VNEURON_PANEL_WIDTH
#define SQRT_HALF 0.70710678118654752440

/* A NaN passes through, and @high wins if the bounds cross. */
static float clamp_float(float x, float low, float high)
{
	x = x < low ? low : x;
	return x > high ? high : x;
}

static float finish_sum(const struct vn_gemm_finish *finish, float sum, long row, long column)
{
	sum *= finish->scale.real;
	if (finish->bias)
		sum += finish->bias[column];
	if (finish->residual)
		sum += finish->residual[row * finish->residual_stride + column];
	return clamp_float(sum, finish->low.real, finish->high.real);
}

static void plain_weigh_taps(const struct vn_windows *windows, const struct vn_gemm_finish *finish)
{
	const struct vn_tap *taps = windows->taps;

	for (long pixel = 0; pixel < windows->pixels; pixel++) {
		for (long i = 0; i < windows->channels; i++) {
			float sum = 0;

			for (u32 tap = 0; tap < windows->tap_count; tap++)
				sum += taps[tap].values[pixel * windows->values_stride + i] *
				       taps[tap].weights[i];
			windows->dst[pixel * windows->dst_stride + i] = finish_sum(finish, sum,
										   pixel, i);
		}
	}
}

static void row_times_panel(const struct vn_gemm *gemm, long row, long first)
{
	const float *b = gemm->b + first / PANEL * gemm->panel_stride;
	float *c = gemm->c + row * gemm->c_stride + first;
	float sums[PANEL] = {};

	for (long segment = 0; segment < gemm->segments; segment++) {
		const float *a = gemm->a[segment * gemm->a_pitch + row];

		for (long k = 0; k < gemm->length; k++, b += PANEL)
			for (long n = 0; n < PANEL; n++)
				sums[n] += a[k] * b[n];
	}
	for (long n = 0; n < PANEL && first + n < gemm->columns; n++) {
		float sum = gemm->accumulate ? sums[n] + c[n] : sums[n];

		c[n] = gemm->finish ? finish_sum(gemm->finish, sum, row, first + n) : sum;
	}
}

static void plain_gemm(const struct vn_gemm *gemm)
{
	for (long row = 0; row < gemm->rows; row++)
		for (long column = 0; column < gemm->columns; column += PANEL)
			row_times_panel(gemm, row, column);
}

static void plain_pack(const struct vn_pack *pack)
{
	for (long k = 0; k < pack->depth; k++)
		for (long n = 0; n < PANEL; n++)
			pack->panel[k * PANEL + n] =
				n < pack->columns ? pack->src[k * pack->down + n * pack->across] :
						    0;
}

static float unary(u32 function, struct vneuron_scalars scalars, float a)
{
	switch (function) {
	case VNEURON_FN_NEG:
		return -a;
	case VNEURON_FN_ABS:
		return __builtin_fabsf(a);
	case VNEURON_FN_CLIP:
		return clamp_float(a, vn_float_of_bits(scalars.alpha),
				   vn_float_of_bits(scalars.beta));
	case VNEURON_FN_SQRT:
		return __builtin_sqrtf(a);
	case VNEURON_FN_EXP:
		return (float)vn_exp(a);
	case VNEURON_FN_LOG:
		return (float)vn_log(a);
	case VNEURON_FN_TANH:
		return (float)vn_tanh(a);
	case VNEURON_FN_SIGMOID:
		return (float)(1 / (1 + vn_exp(-a)));
	case VNEURON_FN_ERF:
		return (float)vn_erf(a);
	case VNEURON_FN_GELU:
		/* The limit, where the formula would multiply infinity by 0. */
		if (a == -__builtin_inff())
			return 0;
		return (float)(a * (1 + vn_erf(a * SQRT_HALF)) / 2);
	case VNEURON_FN_FLOOR:
		return (float)(vn_round(a) - (vn_round(a) > a));
	case VNEURON_FN_ROUND:
		return (float)vn_round(a);
	case VNEURON_FN_SIN:
		return (float)vn_sin(a);
	case VNEURON_FN_COS:
		return (float)vn_cos(a);
	case VNEURON_FN_ATAN:
		return (float)vn_atan(a);
	case VNEURON_FN_EXPM1:
		return (float)vn_expm1(a);
	case VNEURON_FN_LOG1P:
		return (float)vn_log1p(a);
	default:
		return a;
	}
}

static float binary(u32 function, float a, float b)
{
	switch (function) {
	case VNEURON_FN_ADD:
		return a + b;
	case VNEURON_FN_SUB:
		return a - b;
	case VNEURON_FN_MUL:
		return a * b;
	case VNEURON_FN_DIV:
		return a / b;
	case VNEURON_FN_POW:
		return (float)vn_pow(a, b);
	case VNEURON_FN_REMAINDER:
		return (float)vn_remainder(a, b);
	case VNEURON_FN_MIN:
		return a < b || __builtin_isnan(a) ? a : b;
	case VNEURON_FN_MAX:
		return a > b || __builtin_isnan(a) ? a : b;
	case VNEURON_FN_EQUAL:
		return a == b ? 1 : 0;
	case VNEURON_FN_LESS:
		return a < b ? 1 : 0;
	default:
		return a <= b ? 1 : 0;
	}
}

static void plain_map(const struct vn_map *map)
{
	const float *a = map->src[0], *b = map->src[1], *c = map->src[2];
	u32 arity = vneuron_function_arity(map->function);
	float *dst = map->dst;

	for (u32 i = 0; i < map->count; i++) {
		if (arity == 1)
			dst[i] = unary(map->function, map->scalars, a[i]);
		else if (arity == 2)
			dst[i] = binary(map->function, a[i], b[i]);
		else
			dst[i] = c[i] != 0 ? a[i] : b[i];
	}
}

static void plain_fold(u32 function, union vn_value *result, const float *src, u32 count)
{
	float value = src[0];

	for (u32 i = 1; i < count; i++)
		value = binary(function, value, src[i]);
	result->real = binary(function, result->real, value);
}

static void plain_fold_rows(u32 function, float *dst, const float *const *rows, u32 row_count,
			    u32 count)
{
	for (u32 i = 0; i < count; i++) {
		float value = rows[0][i];

		for (u32 row = 1; row < row_count; row++)
			value = binary(function, value, rows[row][i]);
		dst[i] = value;
	}
}

static void plain_sum_squares(struct vn_row *row, const float *src, u32 count)
{
	float sum = 0;

	for (u32 i = 0; i < count; i++)
		sum += (src[i] - row->shift.real) * (src[i] - row->shift.real);
	row->sum.real += sum;
}

static void plain_sum_exp(struct vn_row *row, float *dst, const float *src, u32 count)
{
	float sum = 0;

	for (u32 i = 0; i < count; i++) {
		dst[i] = (float)vn_exp(src[i] - row->shift.real);
		sum += dst[i];
	}
	row->sum.real += sum;
}

static void plain_rescale(const struct vn_row *row, float *dst, const float *src, const float *gain,
			  const float *bias, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		float value = (src[i] - row->shift.real) * row->scale.real + row->offset.real;

		if (gain)
			value *= gain[i];
		if (bias)
			value += bias[i];
		dst[i] = value;
	}
}

/* Winograd's B^T and A^T, for tiles of 2 and of 4. */
static const s8 spreading[2][VN_PATCH_SIDE][VN_PATCH_SIDE] = {
	{ { 1, 0, -1, 0 }, { 0, 1, 1, 0 }, { 0, -1, 1, 0 }, { 0, 1, 0, -1 } },
	{ { 4, 0, -5, 0, 1, 0 },
	  { 0, -4, -4, 1, 1, 0 },
	  { 0, 4, -4, -1, 1, 0 },
	  { 0, -2, -1, 2, 1, 0 },
	  { 0, 2, -1, -2, 1, 0 },
	  { 0, 4, 0, -5, 0, 1 } },
};
static const s8 collecting[2][VN_PATCH_SIDE][VN_PATCH_SIDE] = {
	{ { 1, 1, 1, 0 }, { 0, 1, -1, -1 } },
	{ { 1, 1, 1, 1, 1, 0 },
	  { 0, 1, -1, 2, -2, 0 },
	  { 0, 1, 1, 4, 4, 0 },
	  { 0, 1, -1, 8, -8, 1 } },
};

/* square = M square M^T, for a matrix M of @rows by @side, in row-major order. */
static void transform_square(float *square, const s8 (*m)[VN_PATCH_SIDE], u32 rows, u32 side)
{
	float down[VN_PATCH_SIDE][VN_PATCH_SIDE] = {};

	for (u32 y = 0; y < rows; y++)
		for (u32 k = 0; k < side; k++)
			for (u32 x = 0; m[y][k] && x < side; x++)
				down[y][x] += (float)m[y][k] * square[k * side + x];
	for (u32 i = 0; i < rows * rows; i++) {
		square[i] = 0;
		for (u32 k = 0; k < side; k++)
			if (m[i % rows][k])
				square[i] += (float)m[i % rows][k] * down[i / rows][k];
	}
}

static void plain_spread(const struct vn_patch *patch)
{
	float square[VN_PATCH_SIDE * VN_PATCH_SIDE] = {};
	u32 side = patch->tile + 2;

	for (long channel = 0; channel < patch->channels; channel++) {
		for (u32 i = 0; i < side * side; i++)
			square[i] = patch->pixels[i][channel];
		transform_square(square, spreading[patch->tile > 2], side, side);
		for (u32 i = 0; i < side * side; i++)
			patch->points[i * patch->point_stride + channel] = square[i];
	}
}

static void plain_collect(const struct vn_patch *patch, const struct vn_patch_finish *finish)
{
	float square[VN_PATCH_SIDE * VN_PATCH_SIDE] = {};
	u32 side = patch->tile + 2;

	for (long channel = 0; channel < patch->channels; channel++) {
		for (u32 i = 0; i < side * side; i++)
			square[i] = patch->points[i * patch->point_stride + channel];
		transform_square(square, collecting[patch->tile > 2], patch->tile, side);
		for (u32 i = 0; i < patch->tile * patch->tile; i++) {
			if (finish->bias)
				square[i] += finish->bias[channel];
			if (finish->residuals[i])
				square[i] += finish->residuals[i][channel];
			if (patch->pixels[i])
				patch->pixels[i][channel] = clamp_float(square[i], finish->low.real,
									finish->high.real);
		}
	}
}

const struct vn_kernels vn_plain_kernels = {
	.name = "plain",
	.macs_per_ns = 1,
	.simple_ns = 4,
	.transcendental_ns = 100,
	.gemm = plain_gemm,
	.pack = plain_pack,
	.map = plain_map,
	.fold = plain_fold,
	.fold_rows = plain_fold_rows,
	.sum_squares = plain_sum_squares,
	.sum_exp = plain_sum_exp,
	.rescale = plain_rescale,
	.weigh_taps = plain_weigh_taps,
	.spread = plain_spread,
	.collect = plain_collect,
};
