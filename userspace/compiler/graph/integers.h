/* SPDX-License-Identifier: MIT */
/*
 * Real functions of integers, spelt out in int64, since float32 would lose their
 * digits. Each result is rounded towards zero, and has the type of @x.
 */
#ifndef VN_INTEGERS_H
#define VN_INTEGERS_H

#include "compiler/graph/compose.h"

/* These take a float32 as their second operand. */
struct value *integer_plus_real(struct graph *g, struct value *x, struct value *addend);
struct value *integer_to_real_power(struct graph *g, struct value *x, struct value *exponent);

/* These reduce @axes, as build_reduce() does. */
struct value *integer_mean(struct graph *g, struct value *x, u32 axes);
struct value *integer_norm(struct graph *g, struct value *x, u32 axes);
struct value *integer_log_sum(struct graph *g, struct value *x, u32 axes);
struct value *integer_log_sum_exp(struct graph *g, struct value *x, u32 axes);

/* For int64 that hold the bits of uint64. The shift is to the right. */
struct value *unsigned_shift(struct graph *g, struct value *x, struct value *count);
struct value *unsigned_quotient(struct graph *g, struct value *a, struct value *b);

#endif
