/* SPDX-License-Identifier: MIT */
/* The SIMD kernels that sweep along rows: maps, folds and normalisation. */
#ifndef VN_SIMD_ROWS_H
#define VN_SIMD_ROWS_H

#include "chip/kernels/simd_convert.h"
#include "chip/kernels/simd_math.h"

/* The scalars of a function of one argument come as b and c, and ROTATE's second product as c. */
/* clang-format off */
#define FOR_EACH_SIMD_FUNCTION(f)							\
	f(IDENTITY,	a)								\
	f(NEG,		-a)								\
	f(ABS,		vec_abs(a))							\
	f(CLIP,		vec_clamp(a, b, c))						\
	f(SQRT,		vec_sqrt(a))							\
	f(EXP,		vec_exp(a))							\
	f(TANH,		vec_tanh(a))							\
	f(SIGMOID,	vec_sigmoid(a))							\
	f(SILU,		a / (1 + vec_exp(-a)))						\
	/* (1 + tanh(u)) / 2 is sigmoid(2u), for u = sqrt(2 / pi) (a + 0.044715 a^3). */ \
	f(GELU_TANH,	a / (1 + vec_exp(-a * (1.59576912f + 0.0713548163f * a * a))))	\
	f(ERF,		vec_erf(a))							\
	f(GELU,		vec_gelu(a))							\
	f(HARD_SWISH,	a * vec_clamp(a * (1 / 6.0f) + 0.5f, splat(0), splat(1)))	\
	f(LEAKY_RELU,	choose(a < 0, a * b, a))					\
	f(TO_FLOAT16,	vec_of_halves(halves_of(a)))					\
	f(TO_BFLOAT16,	vec_to_bfloat(a))						\
	f(FLOOR,	vec_round(a) - choose(vec_round(a) > a, splat(1), splat(0)))	\
	f(ROUND,	vec_round(a))							\
	f(AFFINE,	a * b + c)							\
	f(ADD,		a + b)								\
	f(SUB,		a - b)								\
	f(MUL,		a * b)								\
	f(DIV,		a / b)								\
	f(MIN,		choose(is_number(a), vec_lesser(a, b), a))			\
	f(MAX,		choose(is_number(a), vec_greater(a, b), a))			\
	f(EQUAL,	choose(a == b, splat(1), splat(0)))				\
	f(LESS,		choose(a < b, splat(1), splat(0)))				\
	f(LESS_EQUAL,	choose(a <= b, splat(1), splat(0)))				\
	f(SELECT,	choose(c != 0, a, b))						\
	f(QUANTIZE,	vec_round(a / b) + c)						\
	f(DEQUANTIZE,	a * (b - c))							\
	f(ROTATE,	a * b + c)
#define RETURN(name, value) case VNEURON_FN_##name: return value;
#define SPECIALISE(name, kernel, ...) RETURN(name, kernel(VNEURON_FN_##name, __VA_ARGS__))
#define MAP_WITH(name, value) SPECIALISE(name, map_with, map, first_row, end_row)
/* clang-format on */

/* @function is always a constant, so only one case survives. */
static __always_inline vec apply(u32 function, vec a, vec b, vec c)
{
	switch (function) {
		FOR_EACH_SIMD_FUNCTION(RETURN)
	}
	return a;
}

static __always_inline void map_with(u32 function, const struct vn_map *map, long row, long end)
{
	vec alpha = splat_bits(map->scalars.alpha), beta = splat_bits(map->scalars.beta);
	u32 arity = vneuron_function_arity(function);

	for (; row < end; row++) {
		float *dst = (float *)map->dst + row * map->dst_pitch;
		const float *src[VNEURON_MAX_SOURCES];

		unrolled(i, arity)
			src[i] = (const float *)map->src[i] + row * map->pitch[i];
		FOR_VECTORS(at, lanes, map->count, {
			vec x = arity > 1 ? load_part(src[1] + at, lanes, 0) : alpha;
			vec third = arity > 2 ? load_part(src[2] + at, lanes, 0) : beta;

			if (arity > 3)
				third *= load_part(src[3] + at, lanes, 0);
			x = apply(function, load_part(src[0] + at, lanes, 0), x, third);
			store_part(dst + at,
				   function == VNEURON_FN_AFFINE ? vec_clamp(x, alpha, beta) : x,
				   lanes);
		});
	}
}

static void simd_map(const struct vn_map *map, long first_row, long end_row)
{
	switch (map->function) {
		FOR_EACH_SIMD_FUNCTION(MAP_WITH)
	default:
		for (long row = first_row; row < end_row; row++)
			vn_scalar_map(map, row);
	}
}

/* A fold keeps this many partial results, whatever the vectors' width. */
#define PARTIALS 16
#define PARTIAL_VECTORS (PARTIALS / LANES)

/* As FOR_VECTORS(), where @v is the vector of partial results that this one belongs to. */
#define FOR_PARTIALS(v, at, lanes, count, step)                            \
	do {                                                               \
		u32 done__ = 0, count__ = (count), at, lanes = LANES;      \
                                                                           \
		for (; count__ - done__ >= PARTIALS; done__ += PARTIALS) { \
			unrolled(v, PARTIAL_VECTORS) {                     \
				at = done__ + (v)*LANES;                   \
				step;                                      \
			}                                                  \
		}                                                          \
		unrolled(v, PARTIAL_VECTORS) {                             \
			at = done__ + (v)*LANES;                           \
			if (at < count__) {                                \
				lanes = min_t(u32, count__ - at, LANES);   \
				step;                                      \
			}                                                  \
		}                                                          \
	} while (0)

/* Folds the partial results, halving their number each round. */
static __always_inline float fold_partials(u32 function, vec *partials)
{
	vec x, partner;

	unrolled(round, __builtin_ctz(PARTIAL_VECTORS)) {
		long half = PARTIAL_VECTORS / 2 >> round;

		unrolled(v, half)
			partials[v] = apply(function, partials[v], partials[v + half], partials[v]);
	}
	x = partials[0];
	unrolled(round, __builtin_ctz(LANES)) {
		partner = exchange_lanes(x, LANES / 2 >> round);
		x = apply(function, x, partner, x);
	}
	return x[0];
}

/* An extreme keeps any NaN aside, which would make each step wait longer for the last. */
static __always_inline void fold_with(u32 function, float neutral, union vn_value *result,
				      const float *src, u32 count)
{
	bool extreme = function == VNEURON_FN_MIN || function == VNEURON_FN_MAX;
	vec totals[PARTIAL_VECTORS], total, nans = {};

	unrolled(v, PARTIAL_VECTORS)
		totals[v] = splat(neutral);
	FOR_PARTIALS(v, at, lanes, count, {
		vec x = load_part(src + at, lanes, neutral);

		nans = (vec)((mask)nans | ~is_number(x));
		totals[v] = !extreme		       ? apply(function, totals[v], x, x) :
			    function == VNEURON_FN_MIN ? vec_lesser(totals[v], x) :
							 vec_greater(totals[v], x);
	});
	if (extreme)
		totals[0] = (vec)((mask)totals[0] | (mask)nans);
	total = splat(fold_partials(function, totals));
	result->real = apply(function, splat(result->real), total, total)[0];
}

static void simd_fold(u32 function, union vn_value *result, const float *src, u32 count)
{
	switch (function) {
		SPECIALISE(ADD, fold_with, 0, result, src, count)
		SPECIALISE(MAX, fold_with, -__builtin_inff(), result, src, count)
		SPECIALISE(MIN, fold_with, __builtin_inff(), result, src, count)
	default:
		fold_with(VNEURON_FN_MUL, 1, result, src, count);
	}
}

static void simd_sum_squares(struct vn_row *row, const float *src, u32 count)
{
	vec totals[PARTIAL_VECTORS] = {};
	float shift = row->shift.real;

	FOR_PARTIALS(v, at, lanes, count, {
		vec deviation = load_part(src + at, lanes, shift) - shift;

		totals[v] = vec_fma(deviation, deviation, totals[v]);
	});
	row->sum.real += fold_partials(VNEURON_FN_ADD, totals);
}

static void simd_sum_exp(struct vn_row *row, float *dst, const float *src, u32 count)
{
	vec totals[PARTIAL_VECTORS] = {};
	float shift = row->shift.real;

	FOR_PARTIALS(v, at, lanes, count, {
		vec power = vec_exp(load_part(src + at, lanes, -__builtin_inff()) - shift);

		store_part(dst + at, power, lanes);
		totals[v] += power;
	});
	row->sum.real += fold_partials(VNEURON_FN_ADD, totals);
}

static void simd_rescale(const struct vn_row *row, float *dst, const float *src, const float *gain,
			 const float *bias, u32 count)
{
	vec shift = splat(row->shift.real), scale = splat(row->scale.real);
	vec offset = splat(row->offset.real);

	FOR_VECTORS(at, lanes, count, {
		vec x = vec_fma(load_part(src + at, lanes, 0) - shift, scale, offset);

		if (gain)
			x *= load_part(gain + at, lanes, 0);
		if (bias)
			x += load_part(bias + at, lanes, 0);
		store_part(dst + at, x, lanes);
	});
}

#endif
