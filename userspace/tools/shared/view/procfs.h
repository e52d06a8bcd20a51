/* SPDX-License-Identifier: MIT */
/* What /proc says of the host and its processes. What it does not say reads as zero. */
#ifndef VN_TOOL_PROCFS_H
#define VN_TOOL_PROCFS_H

#include <sched.h>

#include "common/util.h"

/* In the order of /proc/stat. */
enum cpu_state {
	CPU_USER,
	CPU_NICE,
	CPU_SYSTEM,
	CPU_IDLE,
	CPU_IO_WAIT,
	CPU_IRQ,
	CPU_SOFT_IRQ,
	CPU_STOLEN,
	CPU_STATES,
};

struct cpu_times {
	unsigned int id;
	u64 ticks[CPU_STATES];
};

struct host {
	char name[72];
	u64 memory_total;
	u64 memory_used;
	u64 swap_total;
	u64 swap_used;
	u64 context_switches;
	struct cpu_times all_cpus;
	unsigned int cpu_count;
	struct cpu_times cpus[CPU_SETSIZE];
};

struct process_times {
	u64 started_ns; /* CLOCK_BOOTTIME */
	u64 user_ns;
	u64 system_ns;
};

void procfs_host(struct host *host);
struct process_times procfs_times(u32 pid);
/* Its arguments, joined by spaces. False if they cannot be read. */
bool procfs_command(u32 pid, char *command, size_t size);

#endif
