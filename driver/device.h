/* SPDX-License-Identifier: MIT */
#ifndef VNEURON_DEVICE_H
#define VNEURON_DEVICE_H

#include <linux/platform_device.h>

#include <drm/drm_device.h>

#include "chip/client.h"
#include "sysfs.h"

struct vneuron_identity {
	struct pid *pid;
	kuid_t uid;
};

/**
 * struct vneuron_device - one node
 * @drm: open files hold a reference, so all of this outlives them
 * @chip: the emulated device
 * @files_lock: guards @files, and so holds off an open. Taken before @ledger_lock.
 * @files: every &struct vneuron_file
 * @ledger_lock: guards the chip's ledger, @identities and the counters in @sysfs.
 *	munmap() takes it, so never touch user memory under it.
 * @identities: by ledger slot, in forms that any namespace's reader can translate
 * @sysfs: its part of the neuron_device class
 */
struct vneuron_device {
	struct drm_device drm;
	struct vn_device chip;
	struct mutex files_lock;
	struct list_head files;
	struct mutex ledger_lock;
	struct vneuron_identity identities[VNEURON_MAX_CLIENTS];
	struct vneuron_sysfs sysfs;
};

static inline struct vneuron_device *to_vneuron_device(struct vn_device *chip)
{
	return container_of(chip, struct vneuron_device, chip);
}

/* Its devices carry a pointer to the machine as platform data, and their index as id. */
extern struct platform_driver vneuron_platform_driver;

#endif
