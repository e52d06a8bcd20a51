/* SPDX-License-Identifier: MIT */
#ifndef VN_LIB_JOB_H
#define VN_LIB_JOB_H

#include "libvneuron/model.h"
#include "libvneuron/tensor.h"
#include "libvneuron/walker.h"

struct vn_argument {
	struct vneuron_tensor *tensor;
	/* Stands in for a tensor that the device cannot use where it is. */
	struct vneuron_tensor *copy;
	struct drm_vneuron_binding binding; /* of the one that the device uses */
};

/* A job's way over one core: all of it, but in a pipeline. */
struct vn_leg {
	struct vneuron_job *job;
	const struct vneuron_model *stage;
	struct vn_ticket ticket; /* of its latest program */
	struct vn_task task;
};

/**
 * struct vneuron_job - one execution. It holds references to the model and to every tensor.
 * @model: to run
 * @bucket: whose plan it follows
 * @timeout_ms: for all of that
 * @trace: room for the times of any one program, if the model has a trace or there are @spans
 * @traced_as: its number in the trace
 * @spans: the caller's, from that of @stage on; or NULL
 * @stage: the one that it has reached
 * @spent_ns: of its timeout
 * @completion: of the whole plan so far, with instructions numbered as in the file
 * @failure: that ended it between two programs
 * @cause: the message of that
 * @walked: it is a walker's task. Otherwise it is one submission.
 * @leg: its only one, but for @relay
 * @relay: has a pipeline's
 * @argument_count: one for each port, and one for each state if that is the caller's
 * @arguments: in that order
 */
struct vneuron_job {
	struct vneuron_model *model;
	u32 bucket;
	u32 timeout_ms;
	struct vneuron_tensor *trace;
	u64 traced_as;
	struct vneuron_span *spans;
	const struct vneuron_model *stage;
	u64 spent_ns;
	struct drm_vneuron_completion completion;
	int failure;
	char *cause;
	bool walked;
	struct vn_leg leg;
	struct vn_relay *relay;
	u32 argument_count;
	struct vn_argument arguments[];
};

/* Fails as vn_channel_post() does. @eventfd may be -1. */
int vn_plan_start(struct vneuron_job *job, int eventfd, bool synchronous);
/* Returns -ETIME at the deadline, or else 0, and job->completion says how the plan ended. */
int vn_plan_await(struct vneuron_job *job, s64 deadline_ns);
/* Takes the steps from @at up to @end, in the calling walker. */
void vn_plan_walk(struct vn_leg *leg, u32 at, u32 end);
/* Ends the plan with @err, and this thread's message. */
void vn_plan_fail(struct vneuron_job *job, int err);

/* For a pipeline, the first two take the place of those above. */
int vn_pipeline_start(struct vneuron_job *job, int eventfd, bool synchronous);
int vn_pipeline_await(struct vneuron_job *job, s64 deadline_ns);
void vn_pipeline_cancel(struct vneuron_job *job);

/* Fails for a model that has collectives and no world. The next two are for one that has both. */
int vn_plan_check_world(const struct vneuron_model *model);
void vn_plan_run_collective(struct vneuron_job *job, const struct vneff_step *step);
void vn_plan_give_up(const struct vneuron_job *job);

#endif
