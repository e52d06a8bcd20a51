/* SPDX-License-Identifier: MIT */
/* A queue and its job as data, for all the layers that work on them. */
#ifndef VN_QUEUE_TYPES_H
#define VN_QUEUE_TYPES_H

#include "chip/program.h"
#include "chip/ring.h"

/* A trace follows the slots. */
#define VN_MAX_BINDINGS (VNEURON_MAX_SLOTS + 1)

#define VN_MAX_LANES 16U

/*
 * One execution. Its three counts of tiles never restart, so a worker that was held up cannot
 * mistake one step for another. They may wrap, since skipped tiles count too.
 */
struct vn_job {
	atomic64_t claimed;		/* since the queue was made */
	atomic64_t finished;		/* of those, done or skipped */
	u64 published;			/* up to the end of the current step */
	atomic64_t taken[VN_MAX_LANES]; /* of each lane of that step; see run_tiles() */
	u32 max_claim; /* that step's, for a worker that has no tile yet and so may not look at it */
	u32 running;  /* a submission has been taken and not answered. Setting it makes an owner. */
	u32 status;   /* the first &enum vneuron_status other than OK that any worker met */
	u32 stalled;  /* the job is hung or paused, and has no owner. Clearing it makes one. */
	bool hung;    /* a fault has struck, and no more tiles are to run */
	u32 pause_ms; /* a fault has struck, and the job is to pause after this step */

	/* The rest is written by the owner, and stands still while a tile is unfinished. */
	struct vn_program *program; /* with a reference */
	u32 step;
	u64 user_data;	/* of the submission */
	bool timed;	/* that is the time of the submission */
	u64 started_ns; /* on the queue's clock, as are the next two */
	u64 deadline_ns;
	u64 resume_ns; /* the end of a pause; otherwise 0 */
	u64 *trace;    /* where the times of the steps go, if anywhere */
	u32 bound;     /* slots whose buffer has been looked up */
	struct vn_object *buffers[VN_MAX_BINDINGS]; /* with references; NULL for an empty slot */
	u8 *slots[VN_MAX_BINDINGS];		    /* where each starts */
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
