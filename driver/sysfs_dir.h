/* SPDX-License-Identifier: MIT */
/* What the parts of the sysfs tree share: its description, and the directories made from that. */
#ifndef VNEURON_SYSFS_DIR_H
#define VNEURON_SYSFS_DIR_H

#include <linux/kobject.h>
#include <linux/sysfs.h>

#include "device.h"

/* A directory's core, outside any neuron_coreM. */
#define VNEURON_WHOLE_DEVICE U32_MAX

enum vneuron_source {
	VNEURON_FROM_OUTCOMES,
	VNEURON_FROM_LOADS,
	VNEURON_FROM_FLOPS,
	VNEURON_FROM_BUSY_TIME,
	VNEURON_FROM_RESETS,
	VNEURON_FROM_FAILED_RESETS,
};

/**
 * struct vneuron_dir_layout - describes a directory
 * @name: NULL ends an array of these
 * @files: or NULL
 * @children: its subdirectories, or NULL
 * @absent_on_inf1: AWS's driver does not have it there
 * @source: for a counter, what it reads in the ledger
 * @statuses: for VNEURON_FROM_OUTCOMES, a bit for each &enum vneuron_status to add up
 * @events: likewise, for &enum vneuron_event
 * @uses: for a memory counter, a bit for each &enum vneuron_use to add up
 */
struct vneuron_dir_layout {
	const char *name;
	const struct attribute_group *files;
	const struct vneuron_dir_layout *children;
	bool absent_on_inf1;
	enum vneuron_source source;
	u32 statuses;
	u32 events;
	u32 uses;
};

enum vneuron_figure {
	VNEURON_TOTAL,
	VNEURON_PRESENT,
	VNEURON_PEAK,
	VNEURON_FIGURES
};

/**
 * struct vneuron_dir - a directory. The ledger's lock guards @figures and @notified.
 * @kobj: owns this structure
 * @vdev: outlives the directory's files
 * @layout: what it was made from
 * @core: that it is about, or VNEURON_WHOLE_DEVICE
 * @link: in &vneuron_sysfs.dirs
 * @gauge_link: in &vneuron_sysfs.gauges, if its layout has uses
 * @figures: for a memory counter, what each file shows. For any other counter,
 *	the ledger's count when each file was last zeroed: the ledger itself
 *	must keep counting, since the queries read it too.
 * @notified: the total that poll() was last woken for
 */
struct vneuron_dir {
	struct kobject kobj;
	struct vneuron_device *vdev;
	const struct vneuron_dir_layout *layout;
	u32 core;
	struct list_head link;
	struct list_head gauge_link;
	u64 figures[VNEURON_FIGURES];
	u64 notified;
};

static inline struct vneuron_dir *to_vneuron_dir(struct kobject *kobj)
{
	return container_of(kobj, struct vneuron_dir, kobj);
}

extern const struct vneuron_dir_layout vneuron_device_layout[];
extern const struct vneuron_dir_layout vneuron_core_layout;

extern const struct attribute_group *vneuron_root_groups[];
extern const struct attribute_group vneuron_info_files;
extern const struct attribute_group vneuron_architecture_files;
extern const struct attribute_group vneuron_hardware_files;
extern const struct attribute_group vneuron_power_files;
extern const struct attribute_group vneuron_counter_files;
extern const struct attribute_group vneuron_memory_files;

/* Wakes poll() on the counters that have changed since the last call. */
void vneuron_notify_changes(struct vneuron_device *vdev);
bool vneuron_is_notifying(void);
void vneuron_set_notifying(bool on);

#endif
