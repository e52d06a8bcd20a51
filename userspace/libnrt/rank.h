/* SPDX-License-Identifier: MIT */
/* The job that a core is a rank of: AWS's global communicator. */
#ifndef RT_RANK_H
#define RT_RANK_H

#include "common/atomic.h"
#include "libnrt/runtime.h"

struct rt_rank {
	refcount_t refs;
	unsigned int core; /* as callers count */
	u32 number;
	u32 world_size;
	u32 timeout_ms;
	bool has_joined;
	struct vneuron_world *world;
};

/*
 * Makes @core, which may be -1, that rank, or finds that it is one of a world so large or larger.
 * It waits for the others, and so must be called from outside rt_enter().
 */
NRT_STATUS rt_rank_join(s32 core, u32 number, u32 world_size, struct rt_rank **rank);
/* Only finds it, from within. */
NRT_STATUS rt_rank_get(const struct rt_runtime *runtime, s64 core, u32 number, u32 world_size,
		       struct rt_rank **rank);
void rt_rank_put(struct rt_rank *rank);
void rt_forget_ranks(void);

NRT_STATUS rt_rank_run(const struct rt_rank *rank, struct vneuron_collective collective);
/* For &vneuron_rank.warn. */
void rt_warn_of_waiting(const char *message);

#endif
