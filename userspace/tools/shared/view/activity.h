/* SPDX-License-Identifier: MIT */
/* What happened between two snapshots. With no earlier one, it is all that has happened so far. */
#ifndef VN_TOOL_ACTIVITY_H
#define VN_TOOL_ACTIVITY_H

#include "tools/shared/view/snapshot.h"

/* Long enough for a utilisation to mean something, and too short to wait for. */
#define GLANCE_NS (100 * NSEC_PER_MSEC)

struct interval {
	struct snapshot *before; /* may be NULL */
	struct snapshot *now;
};

/* Of one or more cores, by their present owners. */
struct activity {
	double seconds; /* the longest that any was held for, within the interval */
	double busy_seconds;
	u64 flops;
	u64 executions[VNEURON_MAX_STATUSES];
	u64 events[VNEURON_MAX_EVENTS];
	u64 device_latencies[VNEURON_LATENCY_BUCKETS];
	u64 total_latencies[VNEURON_LATENCY_BUCKETS];
};

/* In percent of all CPUs. */
struct cpu_use {
	double user;
	double system;
};

/* Waits until @length_ns after the present snapshot, which then becomes the earlier one. */
int interval_advance(struct interval *interval, u64 length_ns);
void interval_end(struct interval *interval);
double interval_seconds(const struct interval *interval);

/* These are of the core, whoever has held it. */
double core_percent(const struct interval *interval, const struct core *core);
double core_flops_per_second(const struct interval *interval, const struct core *core);
u64 core_faults(const struct interval *interval, const struct core *core, u32 kind);

void activity_add(struct activity *sum, const struct interval *interval, const struct core *core);
/* Nearest rank, as the middle of its bucket. Negative if there are no executions. */
double latency_percentile(const u64 *buckets, unsigned int percent);

/* @cpu is one of the present snapshot's, or their sum. */
double cpu_percent(const struct interval *interval, const struct cpu_times *cpu,
		   enum cpu_state state);
struct cpu_use process_cpu_use(const struct interval *interval, const struct process *process);

/* At most 100, and 0 of nothing. */
static inline double percent_of(double part, double whole)
{
	return whole > 0 ? min(100 * part / whole, 100.0) : 0;
}

#endif
