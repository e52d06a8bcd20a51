/* SPDX-License-Identifier: MIT */
/*
 * The vector type that the SIMD kernels are written in.
 *
 * An instruction set's file defines LANES, TILE_VECTORS for the width of the sums that
 * its registers hold, and SLOWNESS for its prices. It includes this header, defines the
 * primitives declared below, and then includes simd_kernels.h.
 *
 * No result depends on LANES, so all these instruction sets give the same bits.
 */
#ifndef VN_SIMD_H
#define VN_SIMD_H

#include "chip/kernels/kernels.h"

typedef float vec __attribute__((vector_size(LANES * 4)));
typedef float unaligned_vec __attribute__((vector_size(LANES * 4), aligned(2), may_alias));
typedef s32 mask __attribute__((vector_size(LANES * 4)));
typedef u32 uvec __attribute__((vector_size(LANES * 4)));

/* A loop that is unrolled in full, so that the arrays it indexes stay in registers. */
#define unrolled(i, count) _Pragma("GCC unroll 16") for (long i = 0; i < (count); i++)

/* a * b + c, rounded once */
static __always_inline vec vec_fma(vec a, vec b, vec c);
/* sum + a * b, likewise, and in the register that holds sum */
static __always_inline vec vec_accumulate(vec sum, vec a, vec b);
static __always_inline vec vec_sqrt(vec a);
/* a > b ? a : b, and a < b ? a : b. So a NaN passes through b, and not through a. */
static __always_inline vec vec_greater(vec a, vec b);
static __always_inline vec vec_lesser(vec a, vec b);
static __always_inline vec vec_of_halves(const u16 *src);
/*
 * Adds to each lane the products of its four unsigned @codes and four signed @bytes. Unless the
 * CPU does that by itself, which is @native, codes have 4 bits and a sum takes 8 calls at most.
 */
static __always_inline mask vec_dot(mask sum, uvec codes, uvec bytes, u32 bits, bool native);
/* Such a sum as int32. */
static __always_inline mask vec_dot_total(mask sum, bool native);

static __always_inline vec splat(float x)
{
	/* Unlike adding zero, this keeps the sign of -0 and so compiles to nothing. */
	return x - (vec){};
}

static __always_inline vec load(const float *src)
{
	return *(const unaligned_vec *)src;
}

static __always_inline void store(float *dst, vec x)
{
	*(unaligned_vec *)dst = x;
}

/* The first @count lanes. Not by AVX2's vmaskmov: QEMU lets that fault on those that it leaves out. */
#ifndef load_first
static __always_inline vec load_first(const float *src, u32 count, vec x)
{
	for (u32 lane = 0; lane < count; lane++)
		x[lane] = src[lane];
	return x;
}

static __always_inline void store_first(float *dst, vec x, u32 count)
{
	for (u32 lane = 0; lane < count; lane++)
		dst[lane] = x[lane];
}
#endif

static __always_inline vec load_part(const float *src, u32 count, float padding)
{
	return count == LANES ? load(src) : load_first(src, count, splat(padding));
}

static __always_inline void store_part(float *dst, vec x, u32 count)
{
	if (count == LANES)
		store(dst, x);
	else
		store_first(dst, x, count);
}

static __always_inline vec choose(mask condition, vec yes, vec no)
{
	return (vec)((condition & (mask)yes) | (~condition & (mask)no));
}

/* Lane i gets lane i ^ @distance, for a constant power of two. */
static __always_inline vec exchange_lanes(vec x, int distance)
{
#ifdef __clang__
	vec exchanged;

	unrolled(lane, LANES)
		exchanged[lane] = x[lane ^ distance];
	return exchanged;
#else
	/* GCC does not see a shuffle in the above. */
	static const s32 numbers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	mask lanes;

	__builtin_memcpy(&lanes, numbers, sizeof(lanes));
	return __builtin_shuffle(x, lanes ^ distance);
#endif
}

static __always_inline mask is_number(vec x)
{
	return x == x; /* NOLINT(misc-redundant-expression): false for a NaN */
}

static __always_inline vec vec_abs(vec x)
{
	return (vec)((mask)x & S32_MAX);
}

static __always_inline vec with_sign_of(vec magnitude, vec x)
{
	return (vec)((mask)magnitude | ((mask)x & S32_MIN));
}

static __always_inline vec vec_clamp(vec x, vec low, vec high)
{
	return vec_lesser(high, vec_greater(low, x));
}

/* @sum is at @row and @column of a product. */
static __always_inline vec finish_vector(const struct vn_gemm_finish *finish, vec sum, long row,
					 long column, u32 lanes)
{
	vec bias = finish->bias ? load_part(finish->bias + column, lanes, 0) : splat(0);

	sum = vec_fma(sum, splat(finish->scale.real), bias);
	if (finish->residual)
		sum += load_part(finish->residual + row * finish->residual_stride + column, lanes,
				 0);
	return vec_clamp(sum, splat(finish->low.real), splat(finish->high.real));
}

/* Into the second level of the cache. */
#define prefetch_far(address) __builtin_prefetch(address, 0, 2)

/*
 * Hides a value from the optimiser. Knowing how an index moves, it gives every
 * load of an unrolled loop a pointer of its own, and runs out of registers.
 */
#define conceal(value) __asm__("" : "+r"(value))

/*
 * Runs @step for each vector of an array of @count floats, with @at its index
 * and @lanes its length. The whole vectors get a copy of @step of their own, in
 * which @lanes is a constant.
 */
#define FOR_VECTORS(at, lanes, count, step)                   \
	do {                                                  \
		u32 at = 0, lanes = LANES, count__ = (count); \
                                                              \
		for (; count__ - at >= LANES; at += LANES) {  \
			step;                                 \
		}                                             \
		lanes = (count__ - at) % LANES;               \
		if (lanes) {                                  \
			step;                                 \
		}                                             \
	} while (0)

#endif
