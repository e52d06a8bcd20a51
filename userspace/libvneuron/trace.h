/* SPDX-License-Identifier: MIT */
#ifndef VN_TRACE_H
#define VN_TRACE_H

#include <pthread.h>

#include "common/util.h"

struct vneuron_model;
struct vneff_step;

/* The times of a model's programs, in records of several words each. */
struct vn_trace {
	pthread_mutex_t lock; /* guards the rest; @active is also read without it */
	bool active;
	u64 *words;
	size_t used;
	size_t capacity;
	size_t executions;
	size_t dropped;
};

/* The most that the device writes for any of the model's programs. */
size_t vn_trace_times_size(const struct vneuron_model *model);
/* @execution is the job's own note of where it stands in the trace, and starts as 0. */
void vn_trace_add(struct vneuron_model *model, u64 *execution, const struct vneff_step *step,
		  const void *times);

#endif
