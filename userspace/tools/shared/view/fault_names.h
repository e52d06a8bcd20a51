/* SPDX-License-Identifier: MIT */
#ifndef VN_TOOL_FAULT_NAMES_H
#define VN_TOOL_FAULT_NAMES_H

#include "common/util.h"
#include "vneuron_accel.h"

#define FAULT_KINDS (VNEURON_FAULT_LINK + 1)

extern const char *const fault_kind_names[FAULT_KINDS];

/* Also for a kind that only a newer driver has. */
const char *fault_kind_name(u32 kind);
/* What a core with this health in its counters is down after. */
const char *health_text(u64 health);

#endif
