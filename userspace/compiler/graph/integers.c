// SPDX-License-Identifier: MIT
#include "compiler/graph/integers.h"

#include <float.h>
#include <math.h>

/* The binary places of a fixed-point fraction, of a number up to 2, and of a logarithm up to 64. */
#define FRACTION_PLACES 62
#define PLACES 61
#define LOG_PLACES 57
/* Those of a power that its rounding errors do not reach. */
#define SURE_PLACES 50
/* Two fractions. */
#define LN_2 0x2c5c85fdf473de6bLL
#define LOG2_E 0x5c551d94ae0bf85eLL
/* After this many factors of 1 + 2^-k, what remains of a logarithm or a power is linear. */
#define FACTORS 28
#define NEWTON_STEPS 4

static struct value *shift_left(struct graph *g, struct value *x, struct value *count)
{
	return build_binary(g, VNEURON_FN_SHIFT_LEFT, x, count);
}

/* To the right, for a negative @count. The shift that goes the wrong way leaves 0. */
static struct value *shift(struct graph *g, struct value *x, struct value *count)
{
	return maximum(g, shift_left(g, x, count),
		       build_binary(g, VNEURON_FN_SHIFT_RIGHT, x, negative(g, count)));
}

static struct value *high_bits(struct graph *g, struct value *x, int from)
{
	return build_binary(g, VNEURON_FN_SHIFT_RIGHT, x, integer(g, from));
}

static struct value *low_bits(struct graph *g, struct value *x, int count)
{
	return build_binary(g, VNEURON_FN_AND, x, integer(g, (1LL << count) - 1));
}

static struct value *is_below(struct graph *g, struct value *x, float bound)
{
	return less(g, magnitude(g, x), like(g, x, bound));
}

/* @floor, of a number that was larger if @inexact, as that number would round towards zero. */
static struct value *towards_zero(struct graph *g, struct value *floor, struct value *inexact)
{
	return add(g, floor, as_int64(g, both(g, inexact, is_negative(g, floor))));
}

struct value *integer_plus_real(struct graph *g, struct value *x, struct value *addend)
{
	struct value *whole = build_unary(g, VNEURON_FN_FLOOR, addend);
	struct value *sum = add(g, as_int64(g, x), as_int64(g, whole));

	return build_cast(g, towards_zero(g, sum, less(g, whole, addend)), dtype_of(x));
}

/* @x times a fraction below 2, by halves whose products fit. */
static struct value *fraction_of(struct graph *g, struct value *x, struct value *fraction)
{
	const int half = FRACTION_PLACES / 2;
	struct value *a = high_bits(g, x, half), *b = high_bits(g, fraction, half);

	return add(g, multiply(g, a, b),
		   add(g, high_bits(g, multiply(g, a, low_bits(g, fraction, half)), half),
		       high_bits(g, multiply(g, b, low_bits(g, x, half)), half)));
}

/* log2(1 + 2^-k), by its series: libm's has too few digits, which may differ between hosts. */
static s64 factor_log(int k)
{
	const int spare = FRACTION_PLACES - LOG_PLACES;
	s64 sum = 1 << (spare - 1);

	for (int n = 1; k * n <= FRACTION_PLACES; n++)
		sum += (LOG2_E >> k * n) / (n % 2 ? n : -n);
	return sum >> spare;
}

/*
 * Folding would keep the result of each of several hundred steps. So constants take
 * the same steps in these functions, an element at a time.
 */
struct factor_logs {
	s64 of[FACTORS + 1];
};

static struct factor_logs factor_logs(void)
{
	struct factor_logs logs = {};

	for (int k = 1; k <= FACTORS; k++)
		logs.of[k] = factor_log(k);
	return logs;
}

static s64 scalar_fraction_of(s64 x, s64 fraction)
{
	const int half = FRACTION_PLACES / 2;
	s64 a = x >> half, b = fraction >> half, low = (1LL << half) - 1;

	return a * b + (a * (fraction & low) >> half) + (b * (x & low) >> half);
}

static s64 scalar_shift(s64 x, int count)
{
	return count < 0 ? x >> -count : (s64)min_t(u64, (u64)x << count, INT64_MAX);
}

static s64 scalar_log2(const struct factor_logs *logs, s64 x)
{
	int top = x > 1 ? 64 - __builtin_clzll(x - 1) : 0;
	s64 one = 1LL << PLACES, rest = scalar_shift(x, PLACES - top), log = (s64)top << LOG_PLACES;

	for (int k = 1; k <= FACTORS; k++) {
		if (rest + (rest >> k) <= one) {
			rest += rest >> k;
			log -= logs->of[k];
		}
	}
	return log - (scalar_fraction_of(one - rest, LOG2_E) >> (PLACES - LOG_PLACES));
}

static s64 scalar_exp2(const struct factor_logs *logs, s64 log)
{
	int top = (int)(log >> LOG_PLACES);
	s64 rest = log & ((1LL << LOG_PLACES) - 1), power = 1LL << PLACES;

	for (int k = 1; k <= FACTORS; k++) {
		if (rest >= logs->of[k]) {
			rest -= logs->of[k];
			power += power >> k;
		}
	}
	rest <<= FRACTION_PLACES - LOG_PLACES;
	power += scalar_fraction_of(power, scalar_fraction_of(rest, LN_2));
	power += min_t(s64, power >> SURE_PLACES, scalar_shift(1, PLACES - 1 - top));
	return scalar_shift(power, top - PLACES);
}

static s64 scalar_fractional_power(const struct factor_logs *logs, s64 x, float exponent)
{
	double rough_log;
	s64 log, whole;

	if (x == 1)
		return 1;
	if (x <= 0 || isnan(exponent))
		return !x && exponent < 0 ? INT64_MAX : 0;
	log = scalar_log2(logs, x);
	rough_log = (double)log * exponent / (double)(1LL << LOG_PLACES);
	if (rough_log <= -1 || rough_log >= 63)
		return rough_log < 0 ? 0 : INT64_MAX;
	whole = (s64)exponent;
	exponent = (exponent - (float)whole) * (float)(1LL << FRACTION_PLACES);
	return scalar_exp2(logs, log * whole + scalar_fraction_of(log, (s64)exponent));
}

static struct value *constant_log2(struct graph *g, const struct value *x)
{
	s64 count = shape_volume(shape_of(x)),
	    *result = graph_alloc_constant(g, count, sizeof(s64));
	struct factor_logs logs = factor_logs();

	for (s64 i = 0; i < count && !g->err; i++)
		result[i] = scalar_log2(&logs, max_t(s64, constant_integer(x, i), 1));
	return constant_over(g, VNEURON_DTYPE_INT64, shape_of(x), result);
}

static struct value *constant_fractional_power(struct graph *g, struct value *x,
					       struct value *exponent)
{
	struct factor_logs logs = factor_logs();
	s64 count, *result;

	x = build_expand(g, x, *shape_of(exponent));
	exponent = build_expand(g, exponent, *shape_of(x));
	count = shape_volume(shape_of(x));
	result = graph_alloc_constant(g, count, sizeof(s64));
	for (s64 i = 0; i < count && !g->err; i++)
		result[i] = scalar_fractional_power(&logs, constant_integer(x, i),
						    constant_real(exponent, i));
	return constant_over(g, VNEURON_DTYPE_INT64, shape_of(x), result);
}

/* Of a positive int64, by the factors that bring it up to a power of two. */
static struct value *variable_log2(struct graph *g, struct value *x)
{
	struct value *bits = build_bitcast(g, as_float32(g, x), VNEURON_DTYPE_INT32);
	struct value *top = plus(g, high_bits(g, as_int64(g, bits), FLT_MANT_DIG - 1),
				 1 - FLT_MAX_EXP);
	struct value *one = integer(g, 1LL << PLACES), *rest, *log;

	top = add(g, top, as_int64(g, less(g, shift_left(g, integer(g, 1), top), x)));
	rest = shift(g, x, subtract(g, integer(g, PLACES), top));
	log = shift_left(g, top, integer(g, LOG_PLACES));
	for (int k = 1; k <= FACTORS; k++) {
		struct value *larger = add(g, rest, high_bits(g, rest, k));
		struct value *fits = at_most(g, larger, one);

		rest = build_select(g, fits, larger, rest);
		log = build_select(g, fits, subtract(g, log, integer(g, factor_log(k))), log);
	}
	rest = fraction_of(g, subtract(g, one, rest), integer(g, LOG2_E));
	return subtract(g, log, high_bits(g, rest, PLACES - LOG_PLACES));
}

static struct value *fixed_log2(struct graph *g, struct value *x)
{
	if (is_constant(x))
		return constant_log2(g, x);
	return variable_log2(g, as_int64(g, x));
}

/* The reverse, rounded down. */
static struct value *fixed_exp2(struct graph *g, struct value *log)
{
	struct value *top = high_bits(g, log, LOG_PLACES), *rest = low_bits(g, log, LOG_PLACES);
	struct value *power = integer(g, 1LL << PLACES), *half_unit;

	for (int k = 1; k <= FACTORS; k++) {
		struct value *smaller = subtract(g, rest, integer(g, factor_log(k)));
		struct value *exceeds = is_negative(g, smaller);

		rest = build_select(g, exceeds, rest, smaller);
		power = build_select(g, exceeds, power, add(g, power, high_bits(g, power, k)));
	}
	rest = shift_left(g, rest, integer(g, FRACTION_PLACES - LOG_PLACES));
	power = add(g, power, fraction_of(g, power, fraction_of(g, rest, integer(g, LN_2))));

	/* The root of 9 must not come out as 2 for falling short by a rounding error. */
	half_unit = shift_left(g, integer(g, 1), subtract(g, integer(g, PLACES - 1), top));
	power = add(g, power, minimum(g, high_bits(g, power, SURE_PLACES), half_unit));
	return shift(g, power, plus(g, top, -PLACES));
}

static struct value *fractional_power(struct graph *g, struct value *x, struct value *exponent)
{
	struct value *rough = build_binary(g, VNEURON_FN_POW, as_float32(g, x), exponent);
	struct value *whole = as_int64(g, exponent), *log = fixed_log2(g, x);
	struct value *fraction = subtract(g, exponent, as_float32(g, whole));

	fraction = as_int64(g, times(g, fraction, (float)(1LL << FRACTION_PLACES)));
	log = add(g, multiply(g, log, whole), fraction_of(g, log, fraction));
	/* Outside these bounds the result is 0, or no integer. */
	return build_select(
		g, both(g, less(g, like(g, rough, 0.5f), rough), is_below(g, rough, 0x1p63f)),
		fixed_exp2(g, log), as_int64(g, rough));
}

static struct value *whole_power(struct graph *g, struct value *x, struct value *exponent)
{
	/* A huge exponent is even, and would saturate to an odd one. */
	return build_binary(g, VNEURON_FN_POW, as_int64(g, x),
			    as_int64(g, build_clip(g, exponent, -0x1p62f, 0x1p62f)));
}

struct value *integer_to_real_power(struct graph *g, struct value *x, struct value *exponent)
{
	struct value *is_whole = equal(g, exponent, build_unary(g, VNEURON_FN_FLOOR, exponent));
	struct value *power;

	if (is_always(g, is_whole))
		return build_cast(g, whole_power(g, x, exponent), dtype_of(x));
	if (is_constant(x) && is_constant(exponent))
		power = constant_fractional_power(g, x, exponent);
	else
		power = fractional_power(g, x, exponent);
	if (!is_always(g, is_false(g, is_whole)))
		power = build_select(g, is_whole, whole_power(g, x, exponent), power);
	return build_cast(g, power, dtype_of(x));
}

/* The sum may not fit where the mean does, so quotients and remainders are added apart. */
struct value *integer_mean(struct graph *g, struct value *x, u32 axes)
{
	struct value *count = integer(g, shape_count(shape_of(x), axes)), *wide = as_int64(g, x);
	struct value *mean = sum_over(g, divide(g, wide, count), axes);
	struct value *rest = sum_over(g, build_binary(g, VNEURON_FN_REMAINDER, wide, count), axes);

	mean = add(g, mean, divide(g, rest, count));
	rest = build_binary(g, VNEURON_FN_REMAINDER, rest, count);
	mean = subtract(g, mean, as_int64(g, is_negative(g, rest)));
	return build_cast(g, towards_zero(g, mean, build_cast(g, rest, VNEURON_DTYPE_BOOL)),
			  dtype_of(x));
}

/*
 * A sum of squares has up to 126 bits. It is kept as several int64, each without
 * the lowest 2 * dropped_bits[] of them, and wrapping where it must.
 */
static const int dropped_bits[] = { 32, 21, 10, 0 };
#define SQUARE_PARTS ARRAY_SIZE(dropped_bits)

static struct value *square_part(struct graph *g, struct value *x, int dropped)
{
	struct value *high = high_bits(g, x, dropped);

	if (!dropped)
		return multiply(g, x, x);
	return add(g, multiply(g, high, high),
		   high_bits(g, multiply(g, high, low_bits(g, x, dropped)), dropped - 1));
}

/* The sum less the square of @root, as a float32, from the finest part that has not wrapped. */
static struct value *excess_over(struct graph *g, struct value *const *sum, struct value *root)
{
	struct value *excess = NULL;

	for (size_t i = 0; i < SQUARE_PARTS; i++) {
		struct value *finer = subtract(g, sum[i], square_part(g, root, dropped_bits[i]));
		float unit = ldexpf(1, 2 * dropped_bits[i]);

		finer = times(g, as_float32(g, finer), unit);
		if (i)
			finer = build_select(g, is_below(g, excess, 0x1p62f * unit), finer, excess);
		excess = finer;
	}
	return excess;
}

struct value *integer_norm(struct graph *g, struct value *x, u32 axes)
{
	struct value *wide = magnitude(g, as_int64(g, x)), *sum[SQUARE_PARTS], *root;

	for (size_t i = 0; i < SQUARE_PARTS; i++)
		sum[i] = sum_over(g, square_part(g, wide, dropped_bits[i]), axes);
	root = as_int64(g, square_root(g, excess_over(g, sum, integer(g, 0))));
	/* These end at one of the two nearest integers. For a sum of 0, a step of NaN is cast to 0. */
	for (int i = 0; i < NEWTON_STEPS; i++) {
		struct value *step = divide(g, excess_over(g, sum, root),
					    times(g, as_float32(g, root), 2));

		root = add(g, root, as_int64(g, build_unary(g, VNEURON_FN_ROUND, step)));
	}
	root = subtract(g, root, as_int64(g, is_negative(g, excess_over(g, sum, root))));
	/* It saturates, as a cast from floating point does. */
	return build_cast(g, minimum(g, root, as_int64(g, like(g, x, INFINITY))), dtype_of(x));
}

struct value *integer_log_sum(struct graph *g, struct value *x, u32 axes)
{
	struct value *sum = sum_over(g, as_int64(g, x), axes);
	struct value *rough = sum_over(g, as_float32(g, x), axes);
	struct value *fits = is_below(g, rough, 0x1p62f);
	struct value *log = fraction_of(g, fixed_log2(g, sum), integer(g, LN_2));

	log = build_select(g, both(g, fits, less(g, integer(g, 0), sum)),
			   high_bits(g, log, LOG_PLACES), as_int64(g, logarithm(g, rough)));
	return build_cast(g, log, dtype_of(x));
}

struct value *integer_log_sum_exp(struct graph *g, struct value *x, u32 axes)
{
	struct value *peak = build_reduce(g, VNEURON_FN_MAX, x, axes);
	struct value *gap = as_float32(g, subtract(g, as_int64(g, x), as_int64(g, peak)));

	/* A positive gap was so wide that it wrapped. */
	gap = build_select(g, less(g, like(g, gap, 0), gap), like(g, gap, -INFINITY), gap);
	return integer_plus_real(g, peak, logarithm(g, sum_over(g, exponential(g, gap), axes)));
}

struct value *unsigned_shift(struct graph *g, struct value *x, struct value *count)
{
	struct value *half = build_binary(g, VNEURON_FN_AND,
					  build_binary(g, VNEURON_FN_SHIFT_RIGHT, x, integer(g, 1)),
					  integer(g, INT64_MAX));

	return build_select(g, is_false(g, count), x,
			    build_binary(g, VNEURON_FN_SHIFT_RIGHT, half, plus(g, count, -1)));
}

/* Half of @a has no sign, and twice its quotient is short by one at most. */
struct value *unsigned_quotient(struct graph *g, struct value *a, struct value *b)
{
	struct value *quotient = times(g, divide(g, unsigned_shift(g, a, integer(g, 1)), b), 2),
		     *rest;
	struct value *top = integer(g, INT64_MIN);

	quotient = build_select(g, is_negative(g, b), integer(g, 0), quotient);
	rest = subtract(g, a, multiply(g, quotient, b));
	rest = at_most(g, build_binary(g, VNEURON_FN_XOR, b, top),
		       build_binary(g, VNEURON_FN_XOR, rest, top));
	return build_select(g, is_false(g, b), b, add(g, quotient, as_int64(g, rest)));
}
