/* SPDX-License-Identifier: MIT */
/* The SIMD kernels that sweep along rows: maps, folds and normalisation. */
#ifndef VN_SIMD_ROWS_H
#define VN_SIMD_ROWS_H

#include "chip/kernels/scalar_math.h"
#include "chip/kernels/simd_math.h"

/*
 * @function is always a constant, so only one case survives. CLIP's bounds come as b and c,
 * and ROTATE's second product as c.
 */
static __always_inline vec apply(u32 function, vec a, vec b, vec c)
{
	switch (function) {
	case VNEURON_FN_NEG:
		return -a;
	case VNEURON_FN_ABS:
		return vec_abs(a);
	case VNEURON_FN_CLIP:
		return vec_clamp(a, b, c);
	case VNEURON_FN_SQRT:
		return vec_sqrt(a);
	case VNEURON_FN_EXP:
		return vec_exp(a);
	case VNEURON_FN_TANH:
		return vec_tanh(a);
	case VNEURON_FN_SIGMOID:
		return vec_sigmoid(a);
	case VNEURON_FN_SILU:
		return a / (1 + vec_exp(-a));
	case VNEURON_FN_GELU_TANH:
		/* (1 + tanh(u)) / 2 is sigmoid(2u), for u = sqrt(2 / pi) (a + 0.044715 a^3). */
		return a / (1 + vec_exp(-a * (1.59576912f + 0.0713548163f * a * a)));
	case VNEURON_FN_ERF:
		return vec_erf(a);
	case VNEURON_FN_GELU:
		return vec_gelu(a);
	case VNEURON_FN_FLOOR:
		return vec_round(a) - choose(vec_round(a) > a, splat(1), splat(0));
	case VNEURON_FN_ROUND:
		return vec_round(a);
	case VNEURON_FN_ADD:
		return a + b;
	case VNEURON_FN_SUB:
		return a - b;
	case VNEURON_FN_MUL:
		return a * b;
	case VNEURON_FN_DIV:
		return a / b;
	case VNEURON_FN_MIN:
		return choose(is_number(a), vec_lesser(a, b), a);
	case VNEURON_FN_MAX:
		return choose(is_number(a), vec_greater(a, b), a);
	case VNEURON_FN_EQUAL:
		return choose(a == b, splat(1), splat(0));
	case VNEURON_FN_LESS:
		return choose(a < b, splat(1), splat(0));
	case VNEURON_FN_LESS_EQUAL:
		return choose(a <= b, splat(1), splat(0));
	case VNEURON_FN_SELECT:
		return choose(c != 0, a, b);
	case VNEURON_FN_ROTATE:
		return a * b + c;
	default:
		return a;
	}
}

static __always_inline void map_with(u32 function, const struct vn_map *map)
{
	const float *a = map->src[0], *b = map->src[1], *c = map->src[2], *d = map->src[3];
	vec alpha = splat(vn_float_of_bits(map->scalars.alpha));
	vec beta = splat(vn_float_of_bits(map->scalars.beta));
	u32 arity = vneuron_function_arity(function);
	float *dst = map->dst;

	FOR_VECTORS(at, lanes, map->count, {
		vec second = arity > 1 ? load_part(b + at, lanes, 0) : alpha;
		vec third = arity > 2 ? load_part(c + at, lanes, 0) : beta;

		if (arity > 3)
			third *= load_part(d + at, lanes, 0);
		store_part(dst + at, apply(function, load_part(a + at, lanes, 0), second, third),
			   lanes);
	});
}

#define SPECIALISE(name, kernel, ...)                   \
	case VNEURON_FN_##name:                         \
		kernel(VNEURON_FN_##name, __VA_ARGS__); \
		break

/* clang-format off */
#define FOR_EACH_SIMD_FUNCTION(f)								  \
	f(IDENTITY) f(NEG) f(ABS) f(CLIP) f(SQRT) f(EXP) f(TANH) f(SIGMOID) f(SILU) f(GELU_TANH)  \
	f(ERF) f(GELU) f(FLOOR) f(ROUND) f(ADD) f(SUB) f(MUL) f(DIV) f(MIN) f(MAX) f(EQUAL)	  \
	f(LESS) f(LESS_EQUAL) f(SELECT) f(ROTATE)
/* clang-format on */
#define MAP_WITH(name) SPECIALISE(name, map_with, map);

static void simd_map(const struct vn_map *map)
{
	switch (map->function) {
		FOR_EACH_SIMD_FUNCTION(MAP_WITH)
	default:
		vn_scalar_map(map);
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

static __always_inline void fold_with(u32 function, float neutral, union vn_value *result,
				      const float *src, u32 count)
{
	vec totals[PARTIAL_VECTORS], total;

	unrolled(v, PARTIAL_VECTORS)
		totals[v] = splat(neutral);
	FOR_PARTIALS(v, at, lanes, count,
		     totals[v] = apply(function, totals[v], load_part(src + at, lanes, neutral),
				       totals[v]));
	total = splat(fold_partials(function, totals));
	result->real = apply(function, splat(result->real), total, total)[0];
}

static void simd_fold(u32 function, union vn_value *result, const float *src, u32 count)
{
	switch (function) {
		SPECIALISE(ADD, fold_with, 0, result, src, count);
		SPECIALISE(MAX, fold_with, -__builtin_inff(), result, src, count);
		SPECIALISE(MIN, fold_with, __builtin_inff(), result, src, count);
	default:
		fold_with(VNEURON_FN_MUL, 1, result, src, count);
	}
}

static __always_inline void fold_rows_with(u32 function, float *dst, const float *const *rows,
					   u32 row_count, u32 count)
{
	FOR_VECTORS(at, lanes, count, {
		vec total = load_part(rows[0] + at, lanes, 0);

		for (u32 row = 1; row < row_count; row++)
			total = apply(function, total, load_part(rows[row] + at, lanes, 0), total);
		store_part(dst + at, total, lanes);
	});
}

static void simd_fold_rows(u32 function, float *dst, const float *const *rows, u32 row_count,
			   u32 count)
{
	if (function == VNEURON_FN_MAX)
		fold_rows_with(VNEURON_FN_MAX, dst, rows, row_count, count);
	else
		fold_rows_with(VNEURON_FN_ADD, dst, rows, row_count, count);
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
