/* SPDX-License-Identifier: MIT */
/* The module's device nodes, and why one cannot be had: in the same words for library and tools. */
#ifndef VN_NODES_H
#define VN_NODES_H

#include <stdbool.h>

bool vn_module_is_loaded(void);
/* As VNEURON_BACKEND says. Fails, with a message, if that is no backend. */
int vn_module_is_wanted(bool *wanted);
/* Visits each device once, however many names its node has, until @visit returns nonzero. */
int vn_for_each_node(int (*visit)(const char *path, void *context), void *context);
/* Returns a descriptor. -EACCES: barred by the node's mode; -EPERM: by a cgroup. */
int vn_open_node(const char *path);
/* Returns -ENODEV. */
int vn_explain_no_nodes(void);

#endif
