// SPDX-License-Identifier: MIT
#include "tools/neuron-monitor/groups.h"

static json_t *cpu_states(const struct interval *interval, const struct cpu_times *cpu)
{
	static const char *const names[] = {
		[CPU_USER] = "user",	     [CPU_NICE] = "nice",	[CPU_SYSTEM] = "system",
		[CPU_IDLE] = "idle",	     [CPU_IO_WAIT] = "io_wait", [CPU_IRQ] = "irq",
		[CPU_SOFT_IRQ] = "soft_irq",
	};
	json_t *states = json_object();

	for (size_t state = 0; state < ARRAY_SIZE(names); state++)
		json_object_set_new(states, names[state],
				    json_real(cpu_percent(interval, cpu, state)));
	return states;
}

static json_t *vcpu_usage(const struct interval *interval)
{
	const struct host *host = &interval->now->host;
	u64 earlier_switches = interval->before ? interval->before->host.context_switches : 0;
	json_t *cpus = json_object();

	for (unsigned int i = 0; i < host->cpu_count; i++)
		set_by_index(cpus, host->cpus[i].id, cpu_states(interval, &host->cpus[i]));
	return json_pack("{so so sI}", "average_usage", cpu_states(interval, &host->all_cpus),
			 "usage_data", cpus, "context_switch_count",
			 (json_int_t)(host->context_switches - earlier_switches));
}

static json_t *memory_info(const struct interval *interval)
{
	const struct host *host = &interval->now->host;
	json_t *info = json_object();

	set_count(info, "memory_total_bytes", host->memory_total);
	set_count(info, "memory_used_bytes", host->memory_used);
	set_count(info, "swap_total_bytes", host->swap_total);
	set_count(info, "swap_used_bytes", host->swap_used);
	return info;
}

static u64 device_faults(const struct interval *interval, const struct device *device, u32 kind)
{
	u64 sum = 0;

	for (u32 local = 0; local < device->info.core_count; local++)
		sum += core_faults(interval, &device->cores[local], kind);
	return sum;
}

static json_t *hw_counters(const struct interval *interval)
{
	json_t *devices = json_array();

	for_each_device(device, interval->now) {
		json_t *counts = json_object();

		set_count(counts, "neuron_device_index", device->info.index);
		set_count(counts, "mem_ecc_corrected",
			  device_faults(interval, device, VNEURON_FAULT_CORRECTED_MEMORY));
		set_count(counts, "mem_ecc_uncorrected",
			  device_faults(interval, device, VNEURON_FAULT_UNCORRECTED_MEMORY));
		set_count(counts, "sram_ecc_corrected", 0);
		set_count(counts, "sram_ecc_uncorrected", 0);
		json_array_append_new(devices, counts);
	}
	return json_pack("{so}", "neuron_devices", devices);
}

const struct group system_groups[] = {
	{ "vcpu_usage", .of_system = vcpu_usage },
	{ "memory_info", .of_system = memory_info },
	{ "neuron_hw_counters", .of_system = hw_counters },
	{},
};
