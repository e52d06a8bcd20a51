/* SPDX-License-Identifier: MIT */
/* Reading the environment. A variable that is unset or empty leaves *value as it is. */
#ifndef RT_SETTINGS_H
#define RT_SETTINGS_H

#include "common/util.h"
#include "common/settings.h"
#include "nrt/nrt_status.h"

NRT_STATUS rt_read_choice(const char *name, const struct vn_choice *choices, int *value);
NRT_STATUS rt_read_flag(const char *name, bool *value);
/* From 0 to INT_MAX. @unit is for the message. */
NRT_STATUS rt_read_number(const char *name, const char *unit, unsigned int *value);
/* NEURON_RT_EXEC_TIMEOUT. It stores 0 for the default. */
NRT_STATUS rt_read_timeout(u32 *milliseconds);

#endif
