/* SPDX-License-Identifier: MIT */
/* The compute threads that every core of a machine shares, and each queue's standing with them. */
#ifndef VN_POOL_H
#define VN_POOL_H

#include "chip/ops/worker.h"

/* How long anyone polls for work, or for a completion, before sleeping. */
#define VN_SPIN_NS 50000

struct vn_pool_member;

/* The threads exist only while a queue does, so that an idle machine costs nothing. */
struct vn_pool {
	const struct vn_kernels *kernels;
	u32 size; /* threads, and workers */

	struct mutex setup_lock; /* guards the next three. Taken before @lock. */
	u32 queue_count;
	struct vn_pool_member *members; /* a thread and a worker each */
	struct vn_thread ticker;	/* wakes stalled queues */

	/* Guards what follows, and every turn. What is polled without it takes WRITE_ONCE(). */
	struct mutex lock;
	struct list_head awake; /* queues with work, or that had some just now, in order of turn */
	u32 awake_count;
	struct list_head stalled; /* queues whose job is hung or paused. They cost no thread. */
	u32 stalled_count;
	struct list_head spare; /* workers that no thread has taken */
	u32 spare_count;
	u32 calls;    /* threads that have been asked to take one; at most @spare_count */
	bool closing; /* the threads must return */
	struct vn_waitqueue sleepers; /* threads without a worker */
	struct vn_waitqueue ticks;    /* where @ticker sleeps */
	/* A stopped queue has lost its last attendant, or a closing pool has got a worker back. */
	struct vn_waitqueue departures;
};

/* A queue's standing in the pool. */
struct vn_turn {
	struct list_head link;	 /* among the awake or the stalled, or empty while it sleeps */
	u32 *count;		 /* the length of that list, or NULL */
	u32 attendants;		 /* threads at work on it. It is not freed while there are any. */
	bool stopped;		 /* it has left the pool */
	u64 last_work_ns;	 /* or when it was first attended after waking; 0 until then */
	u64 unattended_since_ns; /* when its last attendant left */
	u64 unattended_ns;	 /* the time that it has spent with none */
	u64 lap_ns; /* when its clock was last set, less that. The attendants', under no lock. */
	atomic64_t clock_ns; /* what that clock read then; likewise */
	u64 repaid_ns;	     /* until then it gives way to others, having overrun its turns */
	bool has_deputy;     /* which may have returned, and is yet to be joined */
	struct vn_thread deputy;
	struct vn_memory deputy_scratch;
};

void vn_pool_init(struct vn_pool *pool, const struct vn_kernels *kernels, u32 size);
void vn_pool_fini(struct vn_pool *pool);

/* Wakes up to @wanted sleeping threads. Called with the pool's lock held. */
void vn_pool_call_threads(struct vn_pool *pool, u64 wanted);

/* For a queue's attendants. */

/* Calls for more threads, if @tiles can keep them busy. */
void vn_pool_offer(struct vn_pool *pool, const struct vn_turn *turn, u64 tiles);
/* The core's own time, which stands still while it waits for a thread, or its threads are stopped. */
u64 vn_pool_clock(struct vn_turn *turn, u64 host_ns);

#endif
