// SPDX-License-Identifier: MIT
#include "random.h"

static _Thread_local u64 state;

void seed_random(u64 seed)
{
	state = seed;
}

/* SplitMix64 */
u64 random_bits(void)
{
	u64 bits = state += 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
	return bits ^ bits >> 31;
}

u32 random_below(u32 limit)
{
	return (random_bits() >> 32) * limit >> 32;
}

float random_float(void)
{
	return (float)random_below(1U << 24) * 0x1p-23f - 1;
}

s64 vary(s64 old)
{
	switch (random_below(6)) {
	case 0:
		return (s64)random_below(20) - 3;
	case 1:
		return (s64)((u64)old + random_below(9) - 4);
	case 2:
		return (s64)(0 - (u64)old);
	case 3:
		return random_below(2) ? old / 2 : (s64)((u64)old * 2);
	case 4:
		return (s64)(BIT_ULL(random_below(11)) + random_below(3) - 1);
	default:
		return (s64)(BIT_ULL(random_below(4) ? random_below(33) : 63) - random_below(2));
	}
}
