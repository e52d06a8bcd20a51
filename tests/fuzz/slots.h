/* SPDX-License-Identifier: MIT */
/* Memory of an exact size, however large, with a fault for whoever steps outside it. */
#ifndef FUZZ_SLOTS_H
#define FUZZ_SLOTS_H

#include "fuzz.h"

/* Beyond this a slot reads as zeroes, and costs only the pages that are touched. */
#define SMALL_SLOT (256 << 10)

/* A small one is full of @pattern. */
u8 *slot_new(u64 size, struct input pattern);
void slot_free(u8 *slot, u64 size);

#endif
