/* SPDX-License-Identifier: MIT */
/*
 * Loaded models. A handle is a number that is never used twice, and no address:
 * a stale or wild one is then simply not found.
 */
#ifndef RT_MODEL_H
#define RT_MODEL_H

#include <pthread.h>

#include "common/atomic.h"
#include "libnrt/runtime.h"

/* @count copies of the model, each on @stages cores, all in a row. */
struct rt_model {
	uintptr_t handle;
	refcount_t refs;
	u64 epoch;
	struct vneuron *machine; /* the replicas keep it alive */
	unsigned int first_core; /* as callers count */
	unsigned int count;
	unsigned int stages;
	unsigned int *cores; /* all of them, as libvneuron counts */
	struct vneuron_replicas *choice;
	u64 inspected_in; /* the last inspection that has profiled it; under inspect.c's lock */
	pthread_mutex_t
		state_lock; /* makes one turn of writing the state, running and reading it */
	struct vneuron_model *replicas[];
};

/* Checks the runtime's state too. The model lasts until rt_model_put(), even if it is unloaded. */
NRT_STATUS rt_model_get(const nrt_model_t *handle, struct rt_model **model);
void rt_model_put(struct rt_model *model);
void rt_unload_all(void);

/* Those within rt_with_model(), which hold no lock that would show them. */
extern atomic64_t rt_calls_on_models;

/* The status of @expression, which may use @model, or else that of rt_model_get(). */
#define rt_with_model(model, handle, expression)             \
	({                                                   \
		struct rt_model *model;                      \
		NRT_STATUS model_status;                     \
                                                             \
		atomic64_add(1, &rt_calls_on_models);        \
		model_status = rt_model_get(handle, &model); \
		if (!model_status) {                         \
			model_status = (expression);         \
			rt_model_put(model);                 \
		}                                            \
		atomic64_sub(1, &rt_calls_on_models);        \
		model_status;                                \
	})

#endif
