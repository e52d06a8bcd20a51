/* SPDX-License-Identifier: MIT */
/*
 * A model with all that a plan can have. Its input is "x", its output "y" and its state "total",
 * all int32. In the bucket "loop", x is a number of turns that each add 1 to the total. In
 * "peek", which is one step, x has two elements and is ignored. Both give the total as y.
 */
#ifndef TEST_COUNTER_H
#define TEST_COUNTER_H

#include "runtime.h"

enum { LOOP, PEEK };

#define ENDLESS (-1)

/* With a @lender's id, it has no weights and finds its 1 in that model's. */
int counter_file(const u8 *lender);
struct vneuron_model *load_counter(const struct vneuron_model *lender);

/* The tensors of one call, for run() or submit(). */
struct loaded counter_call(struct vneuron_model *model, int bucket, s32 turns);
s32 result_of(struct loaded *call);
/* Makes such a call, and frees it. */
s32 count(struct vneuron_model *model, int bucket, s32 turns);
void free_call(struct loaded *call);

#endif
