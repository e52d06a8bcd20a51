// SPDX-License-Identifier: MIT
/* A row each for CPUs, host memory, device memory and faults. */
#include <string.h>

#include "tools/shared/view/fault_names.h"
#include "tools/neuron-top/top.h"

static void start_row(int row, const char *title)
{
	move(row, 0);
	put(A_BOLD, "%-7s", title);
}

/* "1.5M", since five sizes share a row. */
static void put_bytes(const char *name, const u64 *memory, u32 uses)
{
	struct vn_text size = vn_size_text(sum_of(memory, uses));
	int digits = (int)strcspn(size.s, " ");

	put(A_NORMAL, "%s%.*s%c", name, digits, size.s, size.s[digits + 1]);
}

static void draw_faults(const struct snapshot *now)
{
	bool any = false;

	for_each_device(device, now) {
		if (device_is_lost(device))
			put(COLOR_PAIR(COLOUR_BROKEN), "device %u lost  ", device->info.index);
		any |= device_is_lost(device);
	}
	for (u32 kind = 0; kind < VNEURON_MAX_FAULT_KINDS; kind++) {
		u64 count = 0;

		for_each_core(core, now)
			count += core->counters.faults[kind];
		if (count)
			put(COLOR_PAIR(COLOUR_BROKEN), "%s %llu  ", fault_kind_name(kind), count);
		any |= count > 0;
	}
	if (!any)
		put(A_NORMAL, "none");
}

int draw_summary(const struct top *top, int row)
{
	const struct interval *interval = &top->interval;
	const struct cpu_times *cpus = &interval->now->host.all_cpus;
	u64 memory[VNEURON_MAX_USES] = {};
	struct cpu_use runtimes = {};

	for_each_process(process, interval->now) {
		struct cpu_use use = process_cpu_use(interval, process);

		if (!is_shown(top, process))
			continue;
		runtimes.user += use.user;
		runtimes.system += use.system;
		for (u32 i = 0; i < VNEURON_MAX_USES; i++)
			memory[i] += process->memory[i];
	}

	start_row(row++, "vCPUs");
	put(A_NORMAL, "user %.0f%%, system %.0f%%; runtimes: user %.0f%%, system %.0f%%",
	    cpu_percent(interval, cpus, CPU_USER), cpu_percent(interval, cpus, CPU_SYSTEM),
	    runtimes.user, runtimes.system);
	start_row(row++, "Host");
	put_bytes("", memory, ON_HOST);
	put_bytes(": tensors ", memory, HOST_TENSORS);
	put_bytes(", rings ", memory, USE(RINGS));
	start_row(row++, "Device");
	put_bytes("", memory, ON_DEVICE);
	put_bytes(": weights ", memory, USE(CONSTANTS));
	put_bytes(", scratch ", memory, USE(SCRATCH));
	put_bytes(", tensors ", memory, USE(TENSORS));
	put_bytes(", code ", memory, USE(CODE));
	start_row(row++, "Faults");
	draw_faults(interval->now);
	return row;
}
