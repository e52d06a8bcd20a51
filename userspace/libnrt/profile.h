/* SPDX-License-Identifier: MIT */
#ifndef RT_PROFILE_H
#define RT_PROFILE_H

#include "libnrt/model.h"

/* @automatic is for an inspection, which ends it with the next function. */
NRT_STATUS rt_start_profile(struct rt_model *model, const char *path, bool automatic);
/* Writes and ends that of @model, if it has one, or all of them for NULL. */
NRT_STATUS rt_finish_automatic_profiles(const struct rt_model *model);
/* Writes the profiles that nobody stopped. For nrt_close(). */
void rt_finish_profiles(void);

#endif
