/* SPDX-License-Identifier: MIT */
/* Making constants, and reading them. */
#ifndef VN_CONSTANT_H
#define VN_CONSTANT_H

#include <math.h>

#include "compiler/graph/contents.h"

/* These two are dense and in row-major order. @data must last as long as the graph. */
struct value *constant_with(struct graph *graph, u32 dtype, const struct shape *shape,
			    struct contents *contents);
struct value *constant_over(struct graph *graph, u32 dtype, const struct shape *shape,
			    const void *data);
/* One that looks at the same bytes as @tensor. */
struct value *constant_viewing(struct graph *graph, const struct tensor *tensor);
/* These convert to @dtype. */
struct value *constant_of_integers(struct graph *graph, u32 dtype, const struct shape *shape,
				   const s64 *integers);
struct value *constant_of_reals(struct graph *graph, u32 dtype, const struct shape *shape,
				const float *reals);
struct value *constant_scalar(struct graph *graph, u32 dtype, float real);

/* Element @index, counted in row-major order, of a constant of any type. */
s64 constant_integer(const struct value *value, s64 index);
u64 constant_bits(const struct value *value, s64 index);
float constant_real(const struct value *value, s64 index);
/* Whether @value is a constant of one element, and if so, which. */
bool is_scalar_constant(const struct value *value, float *real);

/* If @value is a constant that has been widened from 16 bits, that one. */
struct value *halves_of(const struct value *value);

/* Whether two constants are known to be equal, without a look at their elements. */
bool is_same_constant(const struct value *a, const struct value *b);

/* For a slice, these two may speak of the whole. The second takes a float32 constant. */
bool is_all_zeroes(const struct value *value);
struct magnitudes magnitudes_of(const struct value *value);

/*
 * A rewrite that moves a factor changes which steps overflow or underflow. With
 * a moderate one, only numbers that are near float32's limits anyway can tell.
 */
#define MAX_MODERATE 0x1p12f

static inline bool is_moderate(float real)
{
	return fabsf(real) >= 1 / MAX_MODERATE && fabsf(real) <= MAX_MODERATE;
}

#endif
