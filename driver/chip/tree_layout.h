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

/* Describes a directory or a file. */
struct vn_entry {
	const char *name; /* NULL ends an array of these */
	enum vn_content content;
	const struct vn_entry *children; /* a directory's own */
	const struct vn_entry *files;	 /* and those that it has in common with others */
	u16 mode;			 /* if a file's is not 0644 */
	bool absent_on_inf1;		 /* AWS's driver does not have it there */
	enum vn_source source;		 /* what it counts */
	/* What it adds up: a bit for each vneuron_status, _event, _fault_kind or _use. */
	u32 statuses, events, faults, uses;
};

extern const struct vn_entry vn_device_entries[], vn_core_entry;

#endif
