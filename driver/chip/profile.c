// SPDX-License-Identifier: MIT
#include "chip/profile.h"

#define TORUS_SIDE 4
#define SLOTS_ON_A_BUS 32
/* "virt" in ASCII, so that no serial is taken for a real one. */
#define SERIAL_PREFIX (0x76697274ULL << 32)

#define INF1 VNEURON_FAMILY_INF1, .cores = 4, .memory = 8ULL << 30, .banks = 2
#define INF2 VNEURON_FAMILY_INF2, .cores = 2, .memory = 32ULL << 30, .banks = 2
#define TRN1 VNEURON_FAMILY_TRN1, .cores = 2, .memory = 32ULL << 30, .banks = 2
#define TRN2 VNEURON_FAMILY_TRN2, .cores = 8, .memory = 96ULL << 30, .banks = 4
#define TRN3 VNEURON_FAMILY_TRN3, .cores = 8, .memory = 144ULL << 30, .banks = 4

static const struct vn_profile profiles[] = {
	{ "inf1.xlarge", INF1, .devices = 1, .slot = 0x1e },
	{ "inf1.2xlarge", INF1, .devices = 1, .slot = 0x1e },
	{ "inf1.6xlarge", INF1, .devices = 4, .topology = VN_CHAIN_DOWN },
	{ "inf1.24xlarge", INF1, .devices = 16, .topology = VN_CHAIN_DOWN },
	{ "inf2.xlarge", INF2, .devices = 1 },
	{ "inf2.8xlarge", INF2, .devices = 1 },
	{ "inf2.24xlarge", INF2, .devices = 6, .topology = VN_CHAIN_UP },
	{ "inf2.48xlarge", INF2, .devices = 12, .topology = VN_RING },
	{ "trn1.2xlarge", TRN1, .devices = 1, .slot = 0x1e },
	{ "trn1.32xlarge", TRN1, .devices = 16, .topology = VN_TORUS },
	{ "trn1n.32xlarge", TRN1, .devices = 16, .topology = VN_TORUS },
	{ "trn2.3xlarge", TRN2, .devices = 1, .slot = 0x33 * SLOTS_ON_A_BUS },
	{ "trn2.48xlarge", TRN2, .devices = 16, .topology = VN_TORUS },
	{ "trn3.48xlarge", TRN3, .devices = 16 },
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

/* Links run to the neighbours that exist. */
static void add_link(struct drm_vneuron_device_info *info, u32 index)
{
	if (index < info->device_count)
		info->links[info->link_count++] = index;
}

static void describe_links(enum vn_topology topology, struct drm_vneuron_device_info *info)
{
	u32 index = info->index, count = info->device_count, row = index - index % TORUS_SIDE;

	switch (topology) {
	case VN_UNLINKED:
		break;
	case VN_CHAIN_DOWN:
		add_link(info, index + 1);
		add_link(info, index - 1);
		break;
	case VN_CHAIN_UP:
		add_link(info, index - 1);
		add_link(info, index + 1);
		break;
	case VN_RING:
		add_link(info, (index + count - 1) % count);
		add_link(info, (index + 1) % count);
		break;
	case VN_TORUS:
		add_link(info, (index + count - TORUS_SIDE) % count);
		add_link(info, row + (index + TORUS_SIDE - 1) % TORUS_SIDE);
		add_link(info, (index + TORUS_SIDE) % count);
		add_link(info, row + (index + 1) % TORUS_SIDE);
		break;
	}
}

void vn_profile_describe(const struct vn_profile *profile, u32 index,
			 struct drm_vneuron_device_info *info)
{
	u32 slot = (profile->slot ?: SLOTS_ON_A_BUS - profile->devices) + index;

	info->index = index;
	info->device_count = profile->devices;
	info->core_count = profile->cores;
	info->family = profile->family;
	info->memory_size = profile->memory;
	info->memory_banks = profile->banks;
	info->serial = SERIAL_PREFIX | (u64)profile->family << 16 | profile->devices << 8 | index;
	strscpy(info->profile, profile->name, sizeof(info->profile));
	snprintf(info->address, sizeof(info->address), "0000:%02x:%02x.0",
		 (u8)(slot / SLOTS_ON_A_BUS), slot % SLOTS_ON_A_BUS);
	info->link_count = 0;
	describe_links(profile->topology, info);
}
