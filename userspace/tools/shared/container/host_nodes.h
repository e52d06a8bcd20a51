/* SPDX-License-Identifier: MIT */
/* The module's nodes, for those who hand them to others. None is opened. */
#ifndef VN_TOOL_HOST_NODES_H
#define VN_TOOL_HOST_NODES_H

#include <limits.h>

#include "common/nodes.h"

struct host_node {
	char path[NAME_MAX]; /* resolved, as some runtimes mishandle links */
	char inside[48];     /* its name in a container */
	dev_t number;
};

/* Whoever is given a device gets both of its nodes, if it has two. */
struct host_device {
	unsigned int count;
	struct host_node nodes[2];
};

/* Indexed by the Neuron device number. */
struct host_nodes {
	unsigned int count;
	struct host_device devices[VN_MAX_NODES];
};

#define for_each_host_node(at, device)                                                             \
	for (const struct host_node *at = (device)->nodes; at < (device)->nodes + (device)->count; \
	     at++)

/* Fails unless every device of the machine has a node here. */
int find_host_nodes(struct host_nodes *found);

#endif
