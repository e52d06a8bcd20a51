/* SPDX-License-Identifier: MIT */
/* A client is one open of a device. */
#ifndef VN_CLIENT_H
#define VN_CLIENT_H

#include "chip/account.h"

struct vn_object;

#define VN_FIRST_HANDLE 1

/* Up to this many waiters for one core, a completion wakes none but its own. */
#define VN_WAITER_QUEUES 256

struct vn_client {
	refcount_t refs; /* the host's, and one for each object */
	struct vn_account account;
	struct vn_waitqueue completions; /* for poll(): a queue has posted one, or stopped */
	struct vn_waitqueue waiters[VN_WAITER_QUEUES]; /* see vn_client_waiters() */
	atomic64_t busy_ns;			       /* of its executions that have ended */
	/* Held while handles are destroyed, so that no revocation ends before the queues are quiet. */
	struct mutex revoke_lock;
	struct mutex lock; /* guards the rest. mmap() takes it, so touch no user memory under it. */
	bool revoked;	   /* it may make no more objects */
	struct vn_object **objects; /* by handle; entry 0 stays empty */
	u32 capacity;
	u32 lowest_free;			     /* no handle below this is free */
	struct vn_object *queues[VNEURON_MAX_CORES]; /* by core; the handles hold the references */
};

/* A lost device fails with -ENODEV, unless @even_if_lost. */
int vn_client_open(struct vn_device *device, bool even_if_lost, struct vn_client **result);
/* Whether it has been revoked, or its device lost since it was opened. */
bool vn_client_is_dead(const struct vn_client *client);
void vn_client_put(struct vn_client *client);

/* Wakes all who wait for anything of it, to see whether that is still there. */
void vn_client_wake(struct vn_client *client);

/* Where they sleep who wait for @core's count of completions to reach @cq_tail. */
static inline struct vn_waitqueue *vn_client_waiters(struct vn_client *client, u32 core,
						     u32 cq_tail)
{
	/* Set apart, as the counts of a model's replicas go in step. */
	u32 offset = core * (VN_WAITER_QUEUES / VNEURON_MAX_CORES);

	return &client->waiters[(cq_tail + offset) % VN_WAITER_QUEUES];
}

#endif
