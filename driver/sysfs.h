/* SPDX-License-Identifier: MIT */
/* The tree that AWS's driver has under /sys/devices/virtual/neuron_device. */
#ifndef VNEURON_SYSFS_H
#define VNEURON_SYSFS_H

#include <linux/list.h>

struct vneuron_device;

/**
 * struct vneuron_sysfs - one device's tree, whose shape is fixed while a client can exist
 * @root: the neuronN directory
 * @dirs: every &struct vneuron_dir below it, children before their parents
 * @gauges: those of them that an allocation can change
 * @link: among the trees of all devices
 */
struct vneuron_sysfs {
	struct device *root;
	struct list_head dirs;
	struct list_head gauges;
	struct list_head link;
};

int vneuron_sysfs_init(void);
void vneuron_sysfs_exit(void);
/* The tree lasts until the platform device is unbound. */
int devm_vneuron_sysfs_add(struct vneuron_device *vdev);

#endif
