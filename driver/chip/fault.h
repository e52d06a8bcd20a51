/* SPDX-License-Identifier: MIT */
/* The rules that say when a device misbehaves. They are part of its ledger, and under its lock. */
#ifndef VN_FAULT_H
#define VN_FAULT_H

#include "chip/ledger.h"

#define VN_EXECUTION_FAULTS                                                                        \
	(BIT(VNEURON_FAULT_HANG) | BIT(VNEURON_FAULT_SLOW) | BIT(VNEURON_FAULT_CORRECTED_MEMORY) | \
	 BIT(VNEURON_FAULT_UNCORRECTED_MEMORY) | BIT(VNEURON_FAULT_DMA_ABORT))
#define VN_COLLECTIVE_FAULTS (BIT(VNEURON_FAULT_STALL) | BIT(VNEURON_FAULT_LINK))

struct vn_strikes {
	u32 kinds; /* a bit for each */
	u32 delay_ms;
};

int vn_fault_add(struct vn_device *device, struct drm_vneuron_fault_rule *rule);
int vn_fault_clear(struct vn_device *device, u32 id);

/*
 * Finds and counts what strikes @core now, among @kinds. Within an execution
 * that has begun, @new_occasion is false and only rules that say "now" apply.
 */
struct vn_strikes vn_fault_roll(struct vn_device *device, u32 core, u32 kinds, bool new_occasion);

/* Whether vn_fault_roll() could strike with either of those. This alone needs no lock. */
static inline bool vn_fault_is_armed(const struct vn_device *device, u32 core, bool new_occasion)
{
	const struct vn_ledger *ledger = device->ledger;

	return (new_occasion ? READ_ONCE(ledger->armed_cores) : READ_ONCE(ledger->urgent_cores)) &
	       BIT(core);
}

#endif
