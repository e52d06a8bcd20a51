// SPDX-License-Identifier: MIT
#include "tools/neuron-ls/ls.h"
#include "tools/shared/view/table.h"

#define COMMAND_WIDTH 40
#define WIDE_COMMAND_WIDTH 80
#define PROCESS_COLUMNS 3

/* Only the end of a chain lacks a neighbour on one side. East is towards device 0. */
static bool has_neighbour(const struct drm_vneuron_device_info *info, bool east)
{
	return info->link_count > 1 || (info->link_count && (info->links[0] < info->index) == east);
}

static void fill_legacy(struct table *table, const struct listing *listing)
{
	table_columns(table, "PCI BDF", "LOGICAL\nID", "NEURON\nCORES", "MEMORY\nCHANNEL 0",
		      "MEMORY\nCHANNEL 1", "EAST", "WEST");
	for_each_device(device, listing->snapshot) {
		const struct drm_vneuron_device_info *info = &device->info;

		table_cell(table, "%s", info->address);
		table_cell(table, "%7u", info->index);
		table_cell(table, "%6u", info->core_count);
		for (int channel = 0; channel < 2; channel++)
			table_cell(table, "%llu MB", info->memory_size / 2 >> 20);
		table_cell(table, "%4d", has_neighbour(info, true));
		table_cell(table, "%4d", has_neighbour(info, false));
	}
}

static struct vn_text links_text(const struct drm_vneuron_device_info *info)
{
	struct vn_text text = {};
	size_t used = 0;

	for (u32 i = 0; i < info->link_count && used < sizeof(text.s); i++)
		used += snprintf(text.s + used, sizeof(text.s) - used, "%s%u", i ? ", " : "",
				 info->links[i]);
	return text;
}

static void add_device(struct table *table, const struct listing *listing,
		       const struct device *device)
{
	const struct drm_vneuron_device_info *info = &device->info;

	table_cell(table, "%u", info->index);
	table_cell(table, "%u", info->core_count);
	table_cell(table, "%s", id_ranges(BIT(info->core_count) - 1, device->cores[0].id).s);
	table_cell(table, "%llu GB", info->memory_size >> 30);
	if (info->device_count > 1)
		table_cell(table, "%s", links_text(info).s);
	table_cell(table, "%s", info->address);
	table_cell(table, "%s", listing->cpus);
	table_cell(table, NUMA_NODE);
}

static void add_blanks(struct table *table, int count)
{
	while (count--)
		table_cell(table, "%s", "");
}

/* Goes on from the device's own cells. */
static void add_processes(struct table *table, const struct listing *listing,
			  const struct device *device)
{
	bool with_pods = listing->snapshot->pods.count, any = false;
	unsigned int columns = PROCESS_COLUMNS + with_pods;

	for (unsigned int i = 0; i < device->attachment_count; i++) {
		const struct process *process = device->attachments[i].process;

		if (!is_listed(listing, &device->attachments[i]))
			continue;
		add_blanks(table, any ? table->columns - columns : 0);
		table_cell(table, process->pid ? "%u" : "NA", process->pid);
		table_cut_cell(table, process->command,
			       listing->wide ? WIDE_COMMAND_WIDTH : COMMAND_WIDTH);
		table_cell(table, "%s", process_version(process));
		if (with_pods && process->pod)
			table_cell(table, "%s/%s", process->pod->namespace, process->pod->name);
		else
			add_blanks(table, with_pods);
		any = true;
	}
	add_blanks(table, any ? 0 : columns);
}

static void fill_current(struct table *table, const struct listing *listing)
{
	bool any_process = listing->all_processes;

	for_each_process(process, listing->snapshot)
		any_process |= process->holds_cores;

	table_columns(table, "NEURON\nDEVICE", "NEURON\nCORES", "NEURON\nCORE IDS",
		      "NEURON\nMEMORY");
	if (listing->snapshot->devices[0].info.device_count > 1)
		table_columns(table, "CONNECTED\nDEVICES");
	table_columns(table, "PCI\nBDF", "CPU\nAFFINITY", "NUMA\nNODE");
	if (any_process)
		table_columns(table, "PID", "COMMAND", "RUNTIME\nVERSION");
	if (any_process && listing->snapshot->pods.count)
		table_columns(table, "POD");
	for_each_device(device, listing->snapshot) {
		add_device(table, listing, device);
		if (any_process)
			add_processes(table, listing, device);
	}
}

int ls_print_table(const struct listing *listing)
{
	const struct snapshot *snapshot = listing->snapshot;
	const struct drm_vneuron_device_info *first = &snapshot->devices[0].info;
	struct table table = {};

	printf("instance-type: %s\ninstance-id: %s\n", first->profile, instance_id(snapshot).s);
	if (has_logical_cores(snapshot->devices))
		printf("logical-neuroncore-config: %u\n", snapshot->core_size);
	printf("virtual-devices: vneuron %s, %s backend\n", first->driver_version,
	       snapshot->backend);
	(listing->legacy ? fill_legacy : fill_current)(&table, listing);
	return table_print(&table, TABLE_BOXED);
}
