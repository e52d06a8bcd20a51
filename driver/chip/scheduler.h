/* SPDX-License-Identifier: MIT */
/*
 * What the pool's threads do.
 *
 * There are as many workers as threads. A thread takes a worker to compute with, and goes round the
 * queues that are awake. Where the host allows it, a thread that is waiting for a completion takes
 * a worker too, and one of the pool's own threads stays asleep in its place.
 */
#ifndef VN_SCHEDULER_H
#define VN_SCHEDULER_H

#include "chip/queue_types.h"

struct vn_goal {
	bool (*is_met)(const struct vn_goal *goal);
	u64 deadline_ns;
};

int vn_scheduler_join(struct vn_queue *queue);
/* Waits for the sections that are running, and no longer. */
void vn_scheduler_leave(struct vn_queue *queue);

void vn_scheduler_wake(struct vn_queue *queue);
/* Wakes @queue, and computes towards @goal while that pays. Returns false if it could not. */
bool vn_scheduler_help(struct vn_queue *queue, const struct vn_goal *goal);

#endif
