/* SPDX-License-Identifier: MIT */
/* Our side of a core's rings, for any number of threads. */
#ifndef VN_CHANNEL_H
#define VN_CHANNEL_H

#include "libvneuron/machine.h"

#define VN_CHANNEL_ENTRIES 1024U

struct vn_channel;

/*
 * One submission at a time. It starts as zeroes, and must stay where it is until it is done,
 * or the channel has failed.
 */
struct vn_ticket {
	u32 sequence;
	u32 bindings_end;
	bool done;
	bool cancelled;
	struct drm_vneuron_completion completion;
};

struct vn_request {
	u32 program;
	u32 flags;
	u32 timeout_ms;
	u32 binding_count;
	const struct drm_vneuron_binding *bindings;
	/* The caller will wait at once. That rings the doorbell, and may do the work itself. */
	bool synchronous;
	bool from_holder;
};

int vn_channel_create(const struct vn_core *core, struct vn_channel **channel);
void vn_channel_destroy(struct vn_channel *channel);

/* If the rings are full, a synchronous request waits for room and any other fails with -EAGAIN. */
int vn_channel_post(struct vn_channel *channel, const struct vn_request *request,
		    struct vn_ticket *ticket);
/* Returns -ETIME at the deadline. After any other failure the ticket is the caller's again. */
int vn_channel_await(struct vn_channel *channel, struct vn_ticket *ticket, s64 deadline_ns);
/* The device will not start its submission, if it has not yet, nor any later one of this ticket. */
void vn_channel_cancel(struct vn_channel *channel, struct vn_ticket *ticket);

/* While there are holds, a request that is not from their holder fails with -EBUSY. */
void vn_channel_hold(struct vn_channel *channel);
void vn_channel_release(struct vn_channel *channel);
/* For the holder: waits until all that was posted has ended. */
int vn_channel_drain(struct vn_channel *channel);

#endif
