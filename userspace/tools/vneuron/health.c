// SPDX-License-Identifier: MIT
#include "tools/vneuron/health.h"

int read_health(struct vneuron *machine, unsigned int device, struct health *health)
{
	unsigned int each = cores_per_device(machine);
	struct drm_vneuron_device_info info;
	int count = vneuron_query(machine, device, VNEURON_QUERY_DEVICE, &info, sizeof(info), 1);

	if (count < 0)
		return from_runtime(count);
	*health = (struct health){
		.number = info.index,
		.lost = info.flags & VNEURON_DEVICE_LOST,
		.first_core = device * each,
		.core_count = each,
	};
	count = vneuron_query(machine, device, VNEURON_QUERY_COUNTERS, health->cores,
			      sizeof(*health->cores), each);
	return count < 0 ? from_runtime(count) : 0;
}
