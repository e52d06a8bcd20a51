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

/**
 * struct vneuron_job - one execution. It holds references to the model and to every tensor.
 * @model: to run
 * @bucket: whose plan it follows
 * @timeout_ms: for all of that
 * @trace: room for the times of any one program, if the model has a trace
 * @traced_as: its number in that
 * @ticket: of the latest program
 * @completion: of the whole plan so far, with instructions numbered as in the file
 * @walked: it is @task, of the core's walker. Otherwise it is one submission.
 * @task: likewise
 * @arguments: one for each port
 */
struct vneuron_job {
	struct vneuron_model *model;
	u32 bucket;
	u32 timeout_ms;
	struct vneuron_tensor *trace;
	u64 traced_as;
	struct vn_ticket ticket;
	struct drm_vneuron_completion completion;
	bool walked;
	struct vn_task task;
	struct vn_argument arguments[];
};

/* Fails as vn_channel_post() does. @eventfd may be -1. */
int vn_plan_start(struct vneuron_job *job, int eventfd, bool synchronous);
/* Returns -ETIME at the deadline, or else 0, and job->completion says how the plan ended. */
int vn_plan_await(struct vneuron_job *job, s64 deadline_ns);

#endif
