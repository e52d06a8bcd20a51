/* SPDX-License-Identifier: MIT */
/*
 * Loaded models. A handle is a number that is never used twice, and no address:
 * a stale or wild one is then simply not found.
 */
#ifndef RT_MODEL_H
#define RT_MODEL_H

#include "common/atomic.h"
#include "libnrt/runtime.h"

struct rt_model {
	uintptr_t handle;
	refcount_t refs;
	struct vneuron_model *loaded;
	u64 epoch;
};

/* Checks the runtime's state too. The model lasts until rt_model_put(), even if it is unloaded. */
NRT_STATUS rt_model_get(const nrt_model_t *handle, struct rt_model **model);
void rt_model_put(struct rt_model *model);
void rt_unload_all(void);

#endif
