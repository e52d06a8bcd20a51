/* SPDX-License-Identifier: MIT */
/* The module's nodes, for those who hand them to others. None is opened. */
#ifndef VN_TOOL_HOST_NODES_H
#define VN_TOOL_HOST_NODES_H

#include <limits.h>
#include <sys/types.h>

#define MAX_HOST_NODES 64

struct host_node {
	char path[NAME_MAX]; /* resolved, as some runtimes mishandle links */
	char aws_path[32];
	dev_t number;
};

/* Indexed by the Neuron device number. */
struct host_nodes {
	unsigned int count;
	struct host_node nodes[MAX_HOST_NODES];
};

/* Fails unless every device of the machine has a node here. */
int find_host_nodes(struct host_nodes *found);

#endif
