/* SPDX-License-Identifier: MIT */
/*
 * The device's side of a queue's shared memory.
 *
 * The client can write any of it at any time. So the device keeps its own counts
 * and only publishes copies, and reads each entry once, into private memory.
 */
#ifndef VN_RING_H
#define VN_RING_H

#include "chip/host.h"

struct vn_ring {
	struct drm_vneuron_rings *shared;
	const struct drm_vneuron_submission *submissions;
	struct drm_vneuron_completion *completions;
	const struct drm_vneuron_binding *bindings;
	u32 entries;
	u32 binding_count;
	/* Submissions answered. The job's owner writes it; anyone may read it. */
	u32 completed;
};

/* Checks the sizes in @layout, and fills in its offsets and mmap_size. */
int vn_ring_lay_out(struct drm_vneuron_queue_create *layout);
void vn_ring_init(struct vn_ring *ring, void *memory,
		  const struct drm_vneuron_queue_create *layout);

/* Whether there is a submission to take, and room for its completion. */
bool vn_ring_is_ready(const struct vn_ring *ring);
bool vn_ring_has_completions(const struct vn_ring *ring);

/* One execution: read the submission and its bindings, let go of them, and later answer. */
struct drm_vneuron_submission vn_ring_read_submission(const struct vn_ring *ring);
struct drm_vneuron_binding vn_ring_read_binding(const struct vn_ring *ring, u32 index);
void vn_ring_consume(struct vn_ring *ring);
void vn_ring_complete(struct vn_ring *ring, const struct drm_vneuron_completion *completion);

/* Asks the client for a doorbell. */
void vn_ring_sleep(struct vn_ring *ring);
/* Likewise, but returns false, and does not ask, if work has come. */
bool vn_ring_try_sleep(struct vn_ring *ring);
void vn_ring_wake(struct vn_ring *ring);

#endif
