/* SPDX-License-Identifier: MIT */
/*
 * The vector type that the SIMD kernels are written in.
 *
 * An instruction set's file defines LANES, TILE_VECTORS for the width of the sums that its
 * registers hold, and SLOWNESS for its prices. It includes this header, defines the following,
 * and includes simd_kernels.h. No result depends on LANES, so all the sets give the same bits.
 *
 *   vec_fma(a, b, c)		a * b + c, rounded once
 *   vec_accumulate(sum, a, b)	sum + a * b, likewise, and in the register that holds sum
 *   vec_greater(), vec_lesser()	a > b ? a : b, and a < b ? a : b. So a NaN passes only through b.
 *   vec_sqrt(), vec_of_halves(), halves_of()
 *   vec_dot(sum, codes, bytes, bits, native)
 *				adds to each lane the products of four unsigned codes and four
 *				signed bytes. Unless the CPU does that by itself, which is native,
 *				codes have 4 bits and a sum takes 8 calls at most.
 *   vec_dot_total(sum, native)	such a sum as int32
 */
#ifndef VN_SIMD_H
#define VN_SIMD_H

#include "chip/kernels/kernels.h"

typedef float vec __attribute__((vector_size(LANES * 4)));
typedef float unaligned_vec __attribute__((vector_size(LANES * 4), aligned(2), may_alias));
typedef s32 mask __attribute__((vector_size(LANES * 4)));
typedef u32 uvec __attribute__((vector_size(LANES * 4)));
typedef s16 shorts __attribute__((vector_size(LANES * 4)));
typedef u16 ushorts __attribute__((vector_size(LANES * 4)));
typedef u16 half_vec __attribute__((vector_size(LANES * 2), aligned(2), may_alias));
typedef s64 wide_vec __attribute__((vector_size(LANES * 8), aligned(4), may_alias));
typedef u8 byte_vec __attribute__((vector_size(LANES), aligned(1), may_alias));

/* A loop that is unrolled in full, so that the arrays it indexes stay in registers. */
#define unrolled(i, count) _Pragma("GCC unroll 16") for (long i = 0; i < (count); i++)

#ifdef __KERNEL__
#define MAY_BE_NATIVE false
#else
#define MAY_BE_NATIVE true
#endif

/* With built-ins, GCC would put off the additions until it has to spill the products. */
#define x86_dot_shorts(sum, a, b)                                \
	({                                                       \
		mask sum__ = (sum), products__;                  \
                                                                 \
		__asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" \
			: "+v"(sum__), "=&v"(products__)         \
			: "v"(a), "v"(b));                       \
		sum__;                                           \
	})

/* For these three, x86 has instructions that a compiler does not find. */
#ifndef vec_dot_shorts
#define sum_of_halves(x) (((mask)((uvec)(x) << 16) >> 16) + ((mask)(x) >> 16))
/* Adds to each lane the products of its two halves of @a and @b. Each must fit 16 bits. */
#define vec_dot_shorts(sum, a, b) (mask)((uvec)(sum) + (uvec)sum_of_halves((a) * (b)))
/* In one step, GCC would go lane by lane. */
#define resize_lanes(x, type) __builtin_convertvector(__builtin_convertvector(x, half_vec), type)
#define lanes_of_bytes(bytes) resize_lanes(*(bytes), mask)
#define low_bytes_of(lanes) resize_lanes(lanes, byte_vec)
#endif

#define as_reals(integers) __builtin_convertvector((mask)(integers), vec)
/* Adding this to a smaller number leaves the nearest integer in the lowest bits. */
#define ROUNDER 0x1.8p23f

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
	return likely(count == LANES) ? load(src) : load_first(src, count, splat(padding));
}

static __always_inline void store_part(float *dst, vec x, u32 count)
{
	if (likely(count == LANES))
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

#define vec_clamp(x, low, high) vec_lesser(high, vec_greater(low, x))

/* Into the second level of the cache. */
#define prefetch_far(address) __builtin_prefetch(address, 0, 2)

/*
 * Hides a value from the optimiser. Knowing how an index moves, it gives every
 * load of an unrolled loop a pointer of its own, and runs out of registers.
 */
#define conceal(value) __asm__("" : "+r"(value))

/*
 * Runs @step for each vector of an array of @count floats, with @at its index and @lanes its
 * length. The whole vectors get a copy of @step of their own, in which @lanes is a constant.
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
