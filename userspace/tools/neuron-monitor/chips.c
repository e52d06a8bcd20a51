// SPDX-License-Identifier: MIT
#include "tools/neuron-monitor/chips.h"

struct chip_names chip_names(const struct snapshot *snapshot)
{
	static const struct chip_names families[] = {
		{ "", "", "" },
		[VNEURON_FAMILY_INF1] = { "inferentia", "v1", "v1" },
		[VNEURON_FAMILY_TRN1] = { "trainium", "v2", "v2" },
		[VNEURON_FAMILY_INF2] = { "inferentia2", "v3", "v2" },
		[VNEURON_FAMILY_TRN2] = { "trainium2", "v4", "v3", "v3d" },
		[VNEURON_FAMILY_TRN3] = { "trainium3", "v5", "v4", "v4d" },
	};
	u32 family = snapshot->device_count ? snapshot->devices[0].info.family : 0;
	struct chip_names names = families[family < ARRAY_SIZE(families) ? family : 0];

	if (snapshot->core_size < 2)
		names.core_version = names.physical_version;
	return names;
}

struct vn_text physical_core_name(const struct snapshot *snapshot, const struct core *core,
				  unsigned int member)
{
	struct vn_text name;

	snprintf(name.s, sizeof(name.s), "nc_%s.%u", chip_names(snapshot).physical_version,
		 core->id * snapshot->core_size + member);
	return name;
}
