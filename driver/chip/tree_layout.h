/* SPDX-License-Identifier: MIT */
#ifndef VN_TREE_LAYOUT_H
#define VN_TREE_LAYOUT_H

#include "chip/host.h"

enum vn_content {
	VN_DIRECTORY,
	/* These three are the files of a counter, and their directory says what they count. */
	VN_TOTAL,
	VN_PRESENT,
	VN_PEAK,
	VN_COUNT,
	VN_HEALTH_EVENTS,
	VN_HEARTBEAT,
	VN_UNHEALTHY,
	VN_CORE_COUNT,
	VN_LINKS,
	VN_RESET,
	VN_NOTIFY_DELAY,
	VN_SERIAL,
	VN_POWER,
	VN_ARCH_TYPE,
	VN_INSTANCE_TYPE,
	VN_DEVICE_NAME,
};

enum vn_source {
	VN_FROM_OUTCOMES,
	VN_FROM_LOADS,
	VN_FROM_FLOPS,
	VN_FROM_BUSY_TIME,
	VN_FROM_RESETS,
};

/**
 * struct vn_entry - describes a directory or a file
 * @name: NULL ends an array of these
 * @content: which of those it is
 * @children: a directory's own
 * @files: and those that it has in common with others
 * @mode: if a file's is not 0644
 * @absent_on_inf1: AWS's driver does not have it there
 * @source: what it counts
 * @statuses: for VN_FROM_OUTCOMES, a bit for each &enum vneuron_status to add up
 * @events: likewise, for &enum vneuron_event
 * @faults: and for &enum vneuron_fault_kind
 * @uses: for a memory counter, a bit for each &enum vneuron_use
 */
struct vn_entry {
	const char *name;
	enum vn_content content;
	const struct vn_entry *children, *files;
	u16 mode;
	bool absent_on_inf1;
	enum vn_source source;
	u32 statuses, events, faults, uses;
};

extern const struct vn_entry vn_device_entries[], vn_core_entry;

#endif
