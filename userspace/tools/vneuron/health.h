/* SPDX-License-Identifier: MIT */
/* What faults have done to a device, and what mends it. */
#ifndef VN_TOOL_HEALTH_H
#define VN_TOOL_HEALTH_H

#include "tools/vneuron/target.h"

#define LOST_DEVICE_FORMAT "device %u: lost; run 'vneuron plug --device %u'"
#define DOWN_CORE_FORMAT "core %u: down after %s; run 'vneuron reset --core %u'"

struct health {
	unsigned int number;
	bool lost;
	unsigned int first_core;
	unsigned int core_count;
	struct drm_vneuron_counters cores[VNEURON_MAX_CORES];
};

int read_health(struct vneuron *machine, unsigned int device, struct health *health);

#endif
