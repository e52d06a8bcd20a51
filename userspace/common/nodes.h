/* SPDX-License-Identifier: MIT */
/* The module's device nodes, and why one cannot be had: in the same words for library and tools. */
#ifndef VN_NODES_H
#define VN_NODES_H

#include <stdbool.h>
#include <sys/types.h>

#define VN_MAX_NODES 64

/* A device has a node of its own and, where the kernel has DRM, a second. Each may have many names. */
struct vn_node_name {
	const char *path;
	dev_t number;
	unsigned int device;
	bool is_drm;
};

bool vn_module_is_loaded(void);
/* As VNEURON_BACKEND says. Fails, with a message, if that is no backend. */
int vn_module_is_wanted(bool *wanted);
/* These two stop when @visit returns nonzero. The second visits each visible device once. */
int vn_for_each_node_name(int (*visit)(const struct vn_node_name *name, void *context),
			  void *context);
int vn_for_each_node(int (*visit)(const char *path, void *context), void *context);
/* Returns a descriptor. -EACCES: barred by the node's mode; -EPERM: by a cgroup. */
int vn_open_node(const char *path);
/* Returns -ENODEV. */
int vn_explain_no_nodes(void);

#endif
