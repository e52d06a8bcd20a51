/* SPDX-License-Identifier: MIT */
/*
 * A thread for what a core's ring cannot do by itself: walk a plan of several steps, signal an
 * eventfd, touch state between two jobs. It starts with the first such task, and does one at a
 * time. While it has any, the channel sends every job this way, so that all keep their order.
 */
#ifndef VN_WALKER_H
#define VN_WALKER_H

#include "libvneuron/channel.h"

struct vn_walker;

/* The caller sets the first two. The walker's lock guards the rest. */
struct vn_task {
	void (*work)(struct vn_task *task);
	int eventfd; /* or -1 */

	struct vn_task *next;
	bool done;
	pthread_cond_t ended;
};

int vn_walker_create(struct vn_channel *channel, struct vn_walker **walker);
/* Every task has been awaited. */
void vn_walker_destroy(struct vn_walker *walker);

/* Fails as vn_channel_post() does. A task that will be awaited at once always finds room. */
int vn_walker_add(struct vn_walker *walker, struct vn_task *task, bool synchronous);
/* Returns -ETIME at the deadline, or else 0, and the task is the caller's again. */
int vn_walker_await(struct vn_walker *walker, struct vn_task *task, s64 deadline_ns);

#endif
