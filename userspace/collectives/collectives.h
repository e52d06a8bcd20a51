/* SPDX-License-Identifier: MIT */
/*
 * A rank's end of a job. Its calls are for one thread at a time. Once a collective has failed
 * on any rank, all later ones fail on every rank, with that cause:
 *
 *   -ETIMEDOUT	a rank did not take part in time
 *   -ECONNRESET	a rank has ended, or has given up
 *   -EPROTO	two ranks disagree
 *   -ENETDOWN	the way between two nodes is broken
 */
#ifndef CC_COLLECTIVES_H
#define CC_COLLECTIVES_H

#include "common/util.h"
#include "vneuron_collective.h"

struct cc_world;

/* What a rank runs on. */
struct cc_host {
	int (*check)(void *context); /* is called as the rank waits, and fails if it should stop */
	void *context;
	u64 machine; /* tells it from other virtual machines on one kernel */
};

/* Checks and copies the settings. */
int cc_create(const struct vneuron_rank *rank, struct cc_host host, struct cc_world **world);
/* Waits for all ranks. */
int cc_join(struct cc_world *world);
void cc_destroy(struct cc_world *world);

/*
 * Fails with -EINVAL, which harms nothing, or with the world's failure. Otherwise it returns
 * whether another node takes part, and cc_run() or cc_stall() follows.
 */
int cc_prepare(struct cc_world *world, const struct vneuron_collective *collective);
int cc_run(struct cc_world *world);
/* Stays away from it, as a hung rank would, until the others give up. */
int cc_stall(struct cc_world *world);
/* Fails the world with this thread's message, unless it has failed already. Returns @err. */
int cc_give_up(struct cc_world *world, int err);

#endif
