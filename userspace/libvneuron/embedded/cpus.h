/* SPDX-License-Identifier: MIT */
#ifndef VN_CPUS_H
#define VN_CPUS_H

/* How many threads the process can keep running, by its affinity and its cgroup's quota. */
unsigned int vn_usable_cpus(void);

/* The quota alone, or UINT_MAX: from a process's cgroup list and the cgroup mount point. */
unsigned int vn_cgroup_cpus(const char *membership, const char *mount);

#endif
