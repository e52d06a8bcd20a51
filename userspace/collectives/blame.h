/* SPDX-License-Identifier: MIT */
/* Deciding that a round has failed, and through whom. Each leaves the message for all ranks. */
#ifndef CC_BLAME_H
#define CC_BLAME_H

#include "collectives/world.h"

struct cc_wait {
	u64 ns;
	u64 suspect_since_ns; /* of those; 0 while all is well */
};

/* Returns 0 while there is hope of the @missing, which is by rank. */
int cc_blame_absence(const struct cc_world *world, const bool *missing, struct cc_wait *wait);
int cc_blame_disagreement(const struct cc_world *world, const struct cc_partner *partner,
			  const struct cc_envelope *theirs);
int cc_blame_stall(const struct cc_world *world);

#endif
