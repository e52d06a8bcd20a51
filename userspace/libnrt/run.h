/* SPDX-License-Identifier: MIT */
/* Where every execution passes into libvneuron, and so where it is logged and traced. */
#ifndef RT_RUN_H
#define RT_RUN_H

#include "libnrt/model.h"

/* @states is NULL for the model's own. */
NRT_STATUS rt_run(struct rt_model *model, unsigned int replica,
		  struct vneuron_tensor *const *inputs, struct vneuron_tensor *const *outputs,
		  struct vneuron_tensor *const *states);

#endif
