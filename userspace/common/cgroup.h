/* SPDX-License-Identifier: MIT */
/* What this process's cgroups allow it, in either version. */
#ifndef VN_CGROUP_H
#define VN_CGROUP_H

#include "common/util.h"

/* The arguments of the two functions that take a process's list of cgroups and their mount point. */
#define VN_OWN_CGROUPS "/proc/self/cgroup", "/sys/fs/cgroup"

/* Of the cgroup that is the closest to its limit. Both are UINT64_MAX if none has one. */
struct vn_memory_limit {
	u64 limit;
	u64 room; /* that is free, or cache that the kernel would drop */
};

struct vn_memory_limit vn_cgroup_memory(const char *membership, const char *mount);
/* The quota in whole CPUs, or UINT_MAX. */
unsigned int vn_cgroup_cpus(const char *membership, const char *mount);
/* How many threads the process can keep running, by that and its affinity. */
unsigned int vn_usable_cpus(void);

#endif
