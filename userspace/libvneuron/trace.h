/* SPDX-License-Identifier: MIT */
#ifndef VN_TRACE_H
#define VN_TRACE_H

#include <pthread.h>

#include "common/util.h"

struct vneuron_model;

/* The times of a model's executions: a row of them for each, as the device writes it. */
struct vn_trace {
	pthread_mutex_t lock; /* guards the rest; @active is also read without it */
	bool active;
	u64 *times;
	size_t rows;
	size_t capacity;
	size_t dropped;
};

size_t vn_trace_row_size(const struct vneuron_model *model);
void vn_trace_add(struct vneuron_model *model, const void *row);

#endif
