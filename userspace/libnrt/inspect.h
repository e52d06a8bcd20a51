/* SPDX-License-Identifier: MIT */
/* An inspection: the system trace and the models' profiles, written to one folder. */
#ifndef RT_INSPECT_H
#define RT_INSPECT_H

#include "libnrt/model.h"

/* Whether one is under way. The next two are only needed then. */
extern bool rt_inspecting;

/* Around each execution. They log their own failures, which are not the execution's. */
void rt_inspect_before(struct rt_model *model);
void rt_inspect_after(const struct rt_model *model, NRT_STATUS status);
/* Writes the model's profile now, so that it does not keep the model's memory. */
void rt_inspect_unload(struct rt_model *model);

/* Begins one if the environment asks for it, and there is none. */
NRT_STATUS rt_inspect_if_enabled(void);
/* Succeeds if there is none. */
NRT_STATUS rt_inspect_finish(void);

#endif
