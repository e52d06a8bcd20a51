/* SPDX-License-Identifier: MIT */
#ifndef VN_QUEUE_H
#define VN_QUEUE_H

#include "chip/job.h"
#include "chip/ring.h"

/* A core at work: its rings, its one execution, and its turn in the pool. */
struct vn_queue {
	struct vn_object object;
	struct vn_pool *pool;
	struct drm_vneuron_counters *counters;
	struct vn_ring ring;
	struct vn_turn turn;
	struct vn_job job;
};

static inline struct vn_queue *to_vn_queue(struct vn_object *object)
{
	return container_of(object, struct vn_queue, object);
}

/* Called once, when the queue loses its handle. Afterwards no worker touches it. */
void vn_queue_stop(struct vn_queue *queue);

#endif
