/* SPDX-License-Identifier: MIT */
/* Traces of when each instruction ran, as JSON that Perfetto opens. */
#ifndef VNEURON_NRT_PROFILE_H
#define VNEURON_NRT_PROFILE_H

#include "nrt.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Records the model's executions from now on. A model has one profile at a time. */
NRT_STATUS nrt_profile_start(nrt_model_t *model, const char *path);
/* Ends the profile that was started with @path and writes it there. If that fails, it goes on. */
NRT_STATUS nrt_profile_stop(const char *path);

#ifdef __cplusplus
}
#endif

#endif
