// SPDX-License-Identifier: MIT
#include "tools/shared/view/activity.h"

static double to_seconds(u64 ns)
{
	return (double)ns / NSEC_PER_SEC;
}

static u64 excess(u64 now, u64 before)
{
	return now - min(now, before);
}

/* A counter that went down has been zeroed in between. */
static u64 growth(u64 now, u64 before)
{
	return now < before ? now : now - before;
}

int interval_advance(struct interval *interval, u64 length_ns)
{
	u64 due = interval->now->monotonic_ns + length_ns;
	struct timespec until = { (time_t)(due / NSEC_PER_SEC), (long)(due % NSEC_PER_SEC) };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
	snapshot_assign(&interval->before, interval->now);
	return snapshot_take(&interval->now);
}

void interval_end(struct interval *interval)
{
	snapshot_assign(&interval->before, NULL);
	snapshot_assign(&interval->now, NULL);
}

static u64 start_of(const struct interval *interval)
{
	return interval->before ? interval->before->boottime_ns : 0;
}

static double seconds_since(const struct interval *interval, u64 boottime_ns)
{
	return to_seconds(excess(interval->now->boottime_ns, max(start_of(interval), boottime_ns)));
}

double interval_seconds(const struct interval *interval)
{
	return seconds_since(interval, 0);
}

static const struct core unknown_core;

static const struct core *earlier_core(const struct interval *interval, const struct core *core)
{
	if (!interval->before || core->id >= interval->before->core_count)
		return &unknown_core;
	return &interval->before->cores[core->id];
}

/* Counted as it goes, or an execution that outlasts the interval would look like idleness. */
static u64 running_ns(const struct snapshot *snapshot, const struct core *core)
{
	if (!core->owner || !core->tenancy.running_since_ns)
		return 0;
	return excess(snapshot->monotonic_ns, core->tenancy.running_since_ns);
}

static double busy_seconds(const struct interval *interval, u64 ended_ns, const struct core *now,
			   const struct core *before)
{
	return to_seconds(excess(ended_ns + running_ns(interval->now, now),
				 running_ns(interval->before, before)));
}

double core_percent(const struct interval *interval, const struct core *core)
{
	const struct core *before = earlier_core(interval, core);
	u64 ended_ns = growth(core->counters.busy_ns, before->counters.busy_ns);

	return percent_of(busy_seconds(interval, ended_ns, core, before),
			  interval_seconds(interval));
}

double core_flops_per_second(const struct interval *interval, const struct core *core)
{
	return (double)growth(core->counters.flops, earlier_core(interval, core)->counters.flops) /
	       interval_seconds(interval);
}

u64 core_faults(const struct interval *interval, const struct core *core, u32 kind)
{
	return growth(core->counters.faults[kind],
		      earlier_core(interval, core)->counters.faults[kind]);
}

void activity_add(struct activity *sum, const struct interval *interval, const struct core *core)
{
	const struct core *earlier = earlier_core(interval, core);
	const struct drm_vneuron_tenancy *now = &core->tenancy, *before;

	/* A claim between the reading of the owners and of the tenancies has not been reported yet. */
	if (!earlier->owner || earlier->tenancy.claimed_ns != now->claimed_ns)
		earlier = &unknown_core;
	before = &earlier->tenancy;

	sum->seconds = max(sum->seconds, seconds_since(interval, now->claimed_ns));
	sum->busy_seconds += busy_seconds(interval, excess(now->busy_ns, before->busy_ns), core,
					  earlier);
	sum->flops += excess(now->flops, before->flops);
	for (u32 i = 0; i < VNEURON_MAX_STATUSES; i++)
		sum->executions[i] += excess(now->executions[i], before->executions[i]);
	for (u32 i = 0; i < VNEURON_MAX_EVENTS; i++)
		sum->events[i] += excess(now->events[i], before->events[i]);
	for (u32 i = 0; i < VNEURON_LATENCY_BUCKETS; i++) {
		sum->device_latencies[i] += now->device_latencies[i] - before->device_latencies[i];
		sum->total_latencies[i] += now->total_latencies[i] - before->total_latencies[i];
	}
}

double latency_percentile(const u64 *buckets, unsigned int percent)
{
	u64 count = 0, rank;
	u32 bucket;

	for (bucket = 0; bucket < VNEURON_LATENCY_BUCKETS; bucket++)
		count += buckets[bucket];
	if (!count)
		return -1;
	rank = max_t(u64, DIV_ROUND_UP(count * percent, 100), 1);
	for (bucket = 0; rank > buckets[bucket]; bucket++)
		rank -= buckets[bucket];
	return to_seconds(vneuron_latency_floor(bucket) + vneuron_latency_floor(bucket + 1)) / 2;
}

static const struct cpu_times *earlier_cpu(const struct interval *interval,
					   const struct cpu_times *cpu)
{
	static const struct cpu_times unknown_cpu;
	const struct host *before = interval->before ? &interval->before->host : NULL;

	if (before && cpu == &interval->now->host.all_cpus)
		return &before->all_cpus;
	for (unsigned int i = 0; before && i < before->cpu_count; i++)
		if (before->cpus[i].id == cpu->id)
			return &before->cpus[i];
	return &unknown_cpu;
}

double cpu_percent(const struct interval *interval, const struct cpu_times *cpu,
		   enum cpu_state state)
{
	const struct cpu_times *before = earlier_cpu(interval, cpu);
	u64 total = 0;

	for (int each = 0; each < CPU_STATES; each++)
		total += excess(cpu->ticks[each], before->ticks[each]);
	return percent_of((double)excess(cpu->ticks[state], before->ticks[state]), (double)total);
}

struct cpu_use process_cpu_use(const struct interval *interval, const struct process *process)
{
	struct process_times now = process->times, before = {};
	u64 since = now.started_ns;
	double capacity;

	if (interval->before) {
		for_each_process(earlier, interval->before) {
			if (earlier->pid == process->pid &&
			    earlier->times.started_ns == now.started_ns) {
				before = earlier->times;
				since = start_of(interval);
			}
		}
	}
	capacity = to_seconds(excess(interval->now->boottime_ns, since)) *
		   interval->now->host.cpu_count;
	return (struct cpu_use){
		.user = percent_of(to_seconds(excess(now.user_ns, before.user_ns)), capacity),
		.system = percent_of(to_seconds(excess(now.system_ns, before.system_ns)), capacity),
	};
}
