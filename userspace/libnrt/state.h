/* SPDX-License-Identifier: MIT */
/*
 * AWS's interface has no calls for a model's state, so the sets of an execution stand in: a
 * tensor under a state's input name is written before it, and one under its output name read after.
 */
#ifndef RT_STATE_H
#define RT_STATE_H

#include "libnrt/model.h"

/* Both sets are checked before anything is written. */
NRT_STATUS rt_state_before(const struct rt_model *model, const nrt_tensor_set_t *inputs,
			   const nrt_tensor_set_t *outputs);
NRT_STATUS rt_state_after(const struct rt_model *model, const nrt_tensor_set_t *outputs);

static inline bool rt_has_state(const struct rt_model *model)
{
	return vneuron_model_port_count(model->replicas[0], VNEURON_STATE_INPUT);
}

#endif
