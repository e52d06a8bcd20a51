/* SPDX-License-Identifier: MIT */
/*
 * The tree that AWS's driver has for each device in sysfs: its paths, and what each file says.
 * The module makes kobjects of it, and 'vneuron exec' plain files.
 */
#ifndef VN_TREE_H
#define VN_TREE_H

#include "chip/host.h"

#define VN_TREE_CLASS "neuron_device"
#define VN_TREE_TEXT_SIZE 64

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

/**
 * struct vn_place - an entry in one device's tree
 * @entry: what it was made from
 * @parent: NULL at the top
 * @name: the entry's, and for a core's directory its number
 * @cores: a bit for each that it is about
 * @mode: of a file
 * @figure: of a counter's file. For memory, what it shows. Otherwise the count
 *	when it was last zeroed: the queries read the counters too, and so they go on.
 */
struct vn_place {
	const struct vn_entry *entry;
	struct vn_place *parent;
	char name[40];
	u16 cores, mode;
	u64 figure;
};

/* Its host keeps the first three up to date, and has one thread at a time work on it. */
struct vn_tree {
	struct drm_vneuron_device_info info;
	const struct drm_vneuron_counters *counters; /* by core */
	bool notifying;
	u32 count;
	struct vn_place *places; /* each directory before what it holds */
};

extern const struct vn_entry vn_device_entries[], vn_core_entry;

/* From @tree->info. The places are for vn_free(). */
int vn_tree_lay_out(struct vn_tree *tree);
/* Returns the length of the text. */
int vn_tree_show(const struct vn_tree *tree, const struct vn_place *file, char *text);
/* A number that changes when those who poll @file are to be woken; 0 for a directory. */
u64 vn_tree_level(const struct vn_tree *tree, const struct vn_place *file);
/* Returns false unless @file is a counter's. */
bool vn_tree_zero(const struct vn_tree *tree, struct vn_place *file);
void vn_tree_note_memory(struct vn_tree *tree, u32 core, u32 use, s64 delta);

#endif
