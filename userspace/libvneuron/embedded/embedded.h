/* SPDX-License-Identifier: MIT */
/* What a process keeps beside the chip. */
#ifndef VN_EMBEDDED_H
#define VN_EMBEDDED_H

#include "libvneuron/embedded/state.h"

/**
 * struct embedded_device - one device, as this process has it
 * @chip: the emulated device
 * @shared: its part of the state file
 * @local_lock: vn_ledger_lock_local()
 * @given_up_on: the value of the shared lock when we last did that
 */
struct embedded_device {
	struct vn_device chip;
	struct vn_shared_device *shared;
	struct mutex local_lock;
	u64 given_up_on;
};

struct embedded_machine {
	struct vn_machine chip;
	struct vn_state state;
	unsigned int open_nodes;
	struct embedded_device devices[VN_MAX_DEVICES];
};

static inline struct embedded_device *to_embedded(struct vn_device *device)
{
	return container_of(device, struct embedded_device, chip);
}

static inline struct embedded_machine *machine_of(struct vn_device *device)
{
	return container_of(device->machine, struct embedded_machine, chip);
}

/* Goes on from the message so far, after vn_ledger_lock() has given up. */
void vn_append_lock_holder(struct vn_device *device);

#endif
