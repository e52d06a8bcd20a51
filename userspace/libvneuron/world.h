/* SPDX-License-Identifier: MIT */
#ifndef VN_LIB_WORLD_H
#define VN_LIB_WORLD_H

#include "collectives/collectives.h"
#include "libvneuron/machine.h"

struct vneuron_world {
	refcount_t refs; /* the caller's, and one for each model */
	struct vn_core *core;
	u32 rank;
	u32 size;
	pthread_mutex_t lock; /* guards @end, for all of a collective */
	struct cc_world *end;
};

/* Fails the job on every rank, with this thread's message. */
void vn_world_give_up(struct vneuron_world *world, int err);

#endif
