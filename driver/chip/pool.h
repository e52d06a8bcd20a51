/* SPDX-License-Identifier: MIT */
/* The compute threads that every core of a machine shares, and each queue's standing with them. */
#ifndef VN_POOL_H
#define VN_POOL_H

#include "chip/ops/worker.h"

/* How long anyone polls for work, or for a completion, before sleeping. */
#define VN_SPIN_NS 50000

struct vn_pool_member;

/**
 * struct vn_pool - threads and their workers
 * @kernels: that the workers use
 * @size: threads, and workers
 * @setup_lock: guards @queue_count and @members. The threads exist only while a
 *	queue does, so that an idle machine costs nothing. Taken before @lock.
 * @queue_count: queues that have joined
 * @members: a thread and a worker each
 * @ticker: the thread that wakes stalled queues
 * @lock: guards what follows, and every &struct vn_turn. Fields that are polled
 *	without it are written with WRITE_ONCE().
 * @awake: queues with work, or that had some just now, in order of their turn
 * @awake_count: its length
 * @stalled: queues whose job is hung or paused. They cost no thread.
 * @stalled_count: its length
 * @spare: workers that no thread has taken
 * @spare_count: its length
 * @calls: threads that have been asked to take one; at most @spare_count
 * @closing: the threads must return
 * @sleepers: threads without a worker
 * @ticks: where @ticker sleeps
 * @departures: woken when a stopped queue loses its last attendant, and when a
 *	closing pool gets a worker back
 */
struct vn_pool {
	const struct vn_kernels *kernels;
	u32 size;

	struct mutex setup_lock;
	u32 queue_count;
	struct vn_pool_member *members;
	struct vn_thread ticker;

	struct mutex lock;
	struct list_head awake;
	u32 awake_count;
	struct list_head stalled;
	u32 stalled_count;
	struct list_head spare;
	u32 spare_count;
	u32 calls;
	bool closing;
	struct vn_waitqueue sleepers;
	struct vn_waitqueue ticks;
	struct vn_waitqueue departures;
};

/**
 * struct vn_turn - a queue's standing in the pool
 * @link: in &vn_pool.awake or &vn_pool.stalled, or empty while the queue sleeps
 * @count: the length of that list, or NULL
 * @attendants: threads at work on the queue. It is not freed while there are any.
 * @stopped: it has left the pool
 * @last_work_ns: when it was last woken or worked on
 * @unattended_since_ns: when @attendants last fell to 0
 * @unattended_ns: the time that it has spent with none
 * @lap_ns: when its clock was last brought up to date, less @unattended_ns
 * @clock_ns: what that clock read then. These two are the attendants', under no lock.
 * @repaid_ns: until then it gives way to other queues, having overrun its turns
 */
struct vn_turn {
	struct list_head link;
	u32 *count;
	u32 attendants;
	bool stopped;
	u64 last_work_ns;
	u64 unattended_since_ns;
	u64 unattended_ns;
	u64 lap_ns;
	atomic64_t clock_ns;
	u64 repaid_ns;
};

void vn_pool_init(struct vn_pool *pool, const struct vn_kernels *kernels, u32 size);
void vn_pool_fini(struct vn_pool *pool);

/* Wakes up to @wanted sleeping threads. Called with the pool's lock held. */
void vn_pool_call_threads(struct vn_pool *pool, u64 wanted);

/* For a queue's attendants. */

/* Calls for more threads, if @tiles can keep them busy. */
void vn_pool_offer(struct vn_pool *pool, const struct vn_turn *turn, u64 tiles);
/* The core's own time, which stands still while it waits for a thread, or its threads are stopped. */
u64 vn_pool_clock(struct vn_turn *turn);

#endif
