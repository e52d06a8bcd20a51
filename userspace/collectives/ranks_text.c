// SPDX-License-Identifier: MIT
#include "collectives/ranks_text.h"

#define MAX_RUNS 7

struct vn_text cc_ranks_text(const bool *chosen, u32 size)
{
	u32 left = 0, runs = 0;
	struct vn_text text;
	int at;

	for (u32 rank = 0; rank < size; rank++)
		left += chosen[rank];
	at = sprintf(text.s, left == 1 ? "rank" : "ranks");
	for (u32 rank = 0; rank < size && runs < MAX_RUNS; rank++) {
		u32 first = rank;

		if (!chosen[rank])
			continue;
		while (rank + 1 < size && chosen[rank + 1])
			rank++;
		at += sprintf(text.s + at, "%s %u", runs++ ? "," : "", first);
		if (rank > first)
			at += sprintf(text.s + at, "-%u", rank);
		left -= rank - first + 1;
	}
	if (left)
		sprintf(text.s + at, " and %u more", left);
	return text;
}
