/* SPDX-License-Identifier: MIT */
/* The instance types that a machine can stand in for. */
#ifndef VN_PROFILE_H
#define VN_PROFILE_H

#include "chip/host.h"

#define VN_DEFAULT_PROFILE "inf1.xlarge"
#define VN_MAX_DEVICES 16
/* Room for vn_profile_list(). */
#define VN_PROFILE_LIST_SIZE 256

/* The two chains differ in which neighbour is listed first: the next, or the one before. */
enum vn_topology { VN_UNLINKED, VN_CHAIN_DOWN, VN_CHAIN_UP, VN_RING, VN_TORUS };

struct vn_profile {
	const char *name;
	enum vneuron_family family;
	u32 devices;
	enum vn_topology topology;
	u32 cores;  /* on each device */
	u64 memory; /* likewise */
	u32 banks;  /* of that */
	u32 slot;   /* on PCI, of the first device. With 0, the last takes the last of bus 0. */
};

const struct vn_profile *vn_profile_find(const char *name);
/* Fills in what the profile fixes about device @index: its sizes, links, address and serial. */
void vn_profile_describe(const struct vn_profile *profile, u32 index,
			 struct drm_vneuron_device_info *info);
/* Writes the known names, for an error message, and returns @list. */
const char *vn_profile_list(char list[VN_PROFILE_LIST_SIZE]);

#endif
