/* SPDX-License-Identifier: MIT */
/* The instance and its devices. The host owns these, and keeps them while any client lives. */
#ifndef VN_MACHINE_H
#define VN_MACHINE_H

#include "chip/pool.h"
#include "chip/profile.h"

#define VN_DEFAULT_TIMEOUT_SECONDS 30

/* What the devices of one host share. */
struct vn_machine {
	const struct vn_profile *profile;
	u32 timeout_ms; /* for a submission that sets none */
	/* The most RAM for the chip's objects. A profile can promise more than the host has. */
	u64 backing_limit;
	atomic64_t *backing_used; /* by this host, where vn_backing_elsewhere() finds it */
	struct vn_pool pool;
};

struct vn_device {
	struct vn_machine *machine;
	struct vn_ledger *ledger; /* starts as zeroes */
	u32 index;
};

static inline u32 vn_all_cores(const struct vn_device *device)
{
	return BIT(device->machine->profile->cores) - 1;
}

static inline bool vn_are_cores(const struct vn_device *device, u32 cores)
{
	return cores && !(cores & ~vn_all_cores(device));
}

#endif
