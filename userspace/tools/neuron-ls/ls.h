/* SPDX-License-Identifier: MIT */
/* What the parts of neuron-ls share. */
#ifndef VN_TOOL_LS_H
#define VN_TOOL_LS_H

#include "tools/shared/view/snapshot.h"

struct listing {
	struct snapshot *snapshot;
	char cpus[256];
	bool json;
	bool legacy;
	bool wide;
	bool all_processes;
	bool topology;
};

/* The memory of a virtual device lies on no node in particular. */
#define NUMA_NODE "-1"

static inline bool is_listed(const struct listing *listing, const struct attachment *attachment)
{
	return attachment->cores || listing->all_processes;
}

int ls_print_table(const struct listing *listing);
int ls_print_json(const struct listing *listing);
void ls_print_topology(const struct snapshot *snapshot);

#endif
