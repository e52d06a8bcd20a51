/* SPDX-License-Identifier: MIT */
/* Each thread has a sequence of its own, which one seed repeats. */
#ifndef TEST_RANDOM_H
#define TEST_RANDOM_H

#include "common/util.h"

void seed_random(u64 seed);
u64 random_bits(void);
/* 0 if @limit is. */
u32 random_below(u32 limit);
/* In [-1, 1). */
float random_float(void);
/* A neighbour of @old, or a value at which arithmetic tends to break. */
s64 vary(s64 old);

#endif
