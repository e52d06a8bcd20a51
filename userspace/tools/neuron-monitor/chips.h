/* SPDX-License-Identifier: MIT */
/* What AWS's monitor calls the devices and their cores. */
#ifndef VN_MONITOR_CHIPS_H
#define VN_MONITOR_CHIPS_H

#include "tools/shared/view/snapshot.h"

struct chip_names {
	const char *type;
	const char *device_version;
	const char *physical_version; /* of its cores */
	const char *core_version;     /* as this process sees them */
};

/* They are empty if there is no device. */
struct chip_names chip_names(const struct snapshot *snapshot);
/* Such as "nc_v3.5". @member counts within a logical core. */
struct vn_text physical_core_name(const struct snapshot *snapshot, const struct core *core,
				  unsigned int member);

#endif
