/* SPDX-License-Identifier: MIT */
/* A queue and its job as data, for all the layers that work on them. */
#ifndef VN_QUEUE_TYPES_H
#define VN_QUEUE_TYPES_H

#include "chip/program.h"
#include "chip/ring.h"

/* A trace follows the slots. */
#define VN_MAX_BINDINGS (VNEURON_MAX_SLOTS + 1)

#define VN_MAX_LANES 16U

/**
 * struct vn_job - one execution
 * @claimed: tiles handed out since the queue was made. As these three counts
 *	never restart, a worker that was held up cannot mistake one step for another.
 *	They may wrap, since skipped tiles count too.
 * @finished: of those, done or skipped
 * @published: tiles up to the end of the current step
 * @taken: tiles of each lane of that step; see run_tiles()
 * @max_claim: that step's, for a worker that has no tile yet and so may not look at it
 * @running: a submission has been taken and not yet answered. Setting it makes
 *	a worker the owner.
 * @status: the first &enum vneuron_status other than OK that any worker met
 * @stalled: the job is hung or paused, and has no owner. Clearing it makes one.
 * @hung: a fault has struck, and no more tiles are to run
 * @pause_ms: a fault has struck, and the job is to pause after this step
 *
 * The rest is written by the owner, and stands still while a tile is unfinished.
 *
 * @program: with a reference
 * @step: index of the current step
 * @user_data: of the submission
 * @timed: that is the time of the submission
 * @started_ns: on the queue's clock
 * @deadline_ns: likewise
 * @resume_ns: likewise, the end of a pause; otherwise 0
 * @trace: where the times of the steps go, if anywhere
 * @bound: slots whose buffer has been looked up
 * @buffers: with references; NULL for an empty slot
 * @slots: where each slot starts
 */
struct vn_job {
	atomic64_t claimed;
	atomic64_t finished;
	u64 published;
	atomic64_t taken[VN_MAX_LANES];
	u32 max_claim;
	u32 running;
	u32 status;
	u32 stalled;
	bool hung;
	u32 pause_ms;

	struct vn_program *program;
	u32 step;
	u64 user_data;
	bool timed;
	u64 started_ns;
	u64 deadline_ns;
	u64 resume_ns;
	u64 *trace;
	u32 bound;
	struct vn_object *buffers[VN_MAX_BINDINGS];
	u8 *slots[VN_MAX_BINDINGS];
};

static inline void vn_job_fail(struct vn_job *job, enum vneuron_status status)
{
	(void)cmpxchg(&job->status, VNEURON_STATUS_OK, status);
}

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

#endif
