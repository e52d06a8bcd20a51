// SPDX-License-Identifier: MIT
#include "chip/profile.h"

#define INF1 .family = VNEURON_FAMILY_INF1, .cores = 4, .memory = 8ULL << 30
#define INF2 .family = VNEURON_FAMILY_INF2, .cores = 2, .memory = 32ULL << 30
#define TRN1 .family = VNEURON_FAMILY_TRN1, .cores = 2, .memory = 32ULL << 30

static const struct vn_profile profiles[] = {
	{ .name = "inf1.xlarge", INF1, .devices = 1 },
	{ .name = "inf1.2xlarge", INF1, .devices = 1 },
	{ .name = "inf1.6xlarge", INF1, .devices = 4 },
	{ .name = "inf1.24xlarge", INF1, .devices = 16 },
	{ .name = "inf2.xlarge", INF2, .devices = 1 },
	{ .name = "inf2.8xlarge", INF2, .devices = 1 },
	{ .name = "inf2.24xlarge", INF2, .devices = 6 },
	{ .name = "inf2.48xlarge", INF2, .devices = 12 },
	{ .name = "trn1.2xlarge", TRN1, .devices = 1 },
	{ .name = "trn1.32xlarge", TRN1, .devices = 16 },
	{ .name = "trn1n.32xlarge", TRN1, .devices = 16 },
};

const struct vn_profile *vn_profile_find(const char *name)
{
	for (u32 i = 0; i < ARRAY_SIZE(profiles); i++)
		if (!strcmp(profiles[i].name, name))
			return &profiles[i];
	return NULL;
}

const char *vn_profile_list(char list[VN_PROFILE_LIST_SIZE])
{
	size_t length = 0;

	for (u32 i = 0; i < ARRAY_SIZE(profiles) && length < VN_PROFILE_LIST_SIZE; i++)
		length += snprintf(list + length, VN_PROFILE_LIST_SIZE - length, "%s%s",
				   i ? ", " : "", profiles[i].name);
	return list;
}
