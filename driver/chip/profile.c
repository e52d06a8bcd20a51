// SPDX-License-Identifier: MIT
#include "chip/profile.h"

#define MEMORY_BANKS 2
#define TORUS_SIDE 4
/* PCI slots, as AWS's instances have them. */
#define LONE_SLOT 0x1e
#define LAST_SLOT 0x1f
/* "virt" in ASCII, so that no serial is taken for a real one. */
#define SERIAL_PREFIX (0x76697274ULL << 32)

#define INF1 .family = VNEURON_FAMILY_INF1, .cores = 4, .memory = 8ULL << 30
#define INF2 .family = VNEURON_FAMILY_INF2, .cores = 2, .memory = 32ULL << 30
#define TRN1 .family = VNEURON_FAMILY_TRN1, .cores = 2, .memory = 32ULL << 30

static const struct vn_profile profiles[] = {
	{ .name = "inf1.xlarge", INF1, .devices = 1 },
	{ .name = "inf1.2xlarge", INF1, .devices = 1 },
	{ .name = "inf1.6xlarge", INF1, .devices = 4, .topology = VN_CHAIN_DOWN },
	{ .name = "inf1.24xlarge", INF1, .devices = 16, .topology = VN_CHAIN_DOWN },
	{ .name = "inf2.xlarge", INF2, .devices = 1 },
	{ .name = "inf2.8xlarge", INF2, .devices = 1 },
	{ .name = "inf2.24xlarge", INF2, .devices = 6, .topology = VN_CHAIN_UP },
	{ .name = "inf2.48xlarge", INF2, .devices = 12, .topology = VN_RING },
	{ .name = "trn1.2xlarge", TRN1, .devices = 1 },
	{ .name = "trn1.32xlarge", TRN1, .devices = 16, .topology = VN_TORUS },
	{ .name = "trn1n.32xlarge", TRN1, .devices = 16, .topology = VN_TORUS },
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
	u32 slot = profile->devices == 1 ? LONE_SLOT : LAST_SLOT + 1 - profile->devices + index;

	info->index = index;
	info->device_count = profile->devices;
	info->core_count = profile->cores;
	info->family = profile->family;
	info->memory_size = profile->memory;
	info->memory_banks = MEMORY_BANKS;
	info->serial = SERIAL_PREFIX | (u64)profile->family << 16 | profile->devices << 8 | index;
	strscpy(info->profile, profile->name, sizeof(info->profile));
	snprintf(info->address, sizeof(info->address), "0000:00:%02x.0", slot & LAST_SLOT);
	info->link_count = 0;
	describe_links(profile->topology, info);
}
