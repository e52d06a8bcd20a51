/* SPDX-License-Identifier: MIT */
/*
 * The tree that AWS's driver has for each device in sysfs: its paths, and what each file says.
 * The module makes kobjects of it, and 'vneuron exec' plain files.
 */
#ifndef VN_TREE_H
#define VN_TREE_H

#include "chip/tree_layout.h"

#define VN_TREE_CLASS "neuron_device"
#define VN_TREE_TEXT_SIZE 64

/* An entry in one device's tree. */
struct vn_place {
	const struct vn_entry *entry;
	struct vn_place *parent; /* NULL at the top */
	char name[40];		 /* the entry's, and for a core's directory its number */
	u16 cores;		 /* a bit for each that it is about */
	u16 mode;
	/* What a counter of memory shows. Others go on for the queries, and count from this. */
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
