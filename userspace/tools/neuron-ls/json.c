// SPDX-License-Identifier: MIT
#include "tools/shared/json.h"
#include "tools/neuron-ls/ls.h"

static json_t *links(const struct device *device)
{
	json_t *array = device->info.link_count ? json_array() : json_null();

	for (u32 i = 0; i < device->info.link_count; i++)
		json_array_append_new(array, json_integer(device->info.links[i]));
	return array;
}

static json_t *core_ids(const struct device *device)
{
	json_t *array = json_array();

	for (u32 local = 0; local < device->info.core_count; local++)
		json_array_append_new(array, json_integer(device->cores[local].id));
	return array;
}

static json_t *describe_process(const struct process *process)
{
	const struct vn_pod *pod = process->pod;

	/* clang-format off */
	return json_pack("{si so so so* so*}",
			 "pid", process->pid,
			 "command", json_text(process->command),
			 "neuron_runtime_version", json_text(process_version(process)),
			 "namespace", pod ? json_text(pod->namespace) : NULL,
			 "pod", pod ? json_text(pod->name) : NULL);
	/* clang-format on */
}

static json_t *processes(const struct listing *listing, const struct device *device)
{
	json_t *array = json_array();

	for (unsigned int i = 0; i < device->attachment_count; i++) {
		const struct process *process = device->attachments[i].process;

		if (is_listed(listing, &device->attachments[i]))
			json_array_append_new(array, describe_process(process));
	}
	return array;
}

static json_t *describe(const struct listing *listing, const struct device *device)
{
	/* clang-format off */
	return json_pack("{si ss ss ss so si so* sI so so}",
			 "neuron_device", device->info.index,
			 "bdf", device->info.address,
			 "cpu_affinity", listing->cpus,
			 "numa_node", NUMA_NODE,
			 "connected_to", links(device),
			 "nc_count", device->info.core_count,
			 "logical_neuroncore_config",
				has_logical_cores(device) ? json_integer(listing->snapshot->core_size) : NULL,
			 "memory_size", (json_int_t)device->info.memory_size,
			 "neuroncore_ids", core_ids(device),
			 "neuron_processes", processes(listing, device));
	/* clang-format on */
}

int ls_print_json(const struct listing *listing)
{
	json_t *devices = json_array();
	int failed = 0;

	for_each_device(device, listing->snapshot)
		failed |= json_array_append_new(devices, describe(listing, device));
	/* Scripts count its lines, so the layout is AWS's, down to the missing last newline. */
	if (!failed)
		json_dumpf(devices, stdout, JSON_INDENT(4) | JSON_ENSURE_ASCII);
	json_decref(devices);
	return failed ? vn_out_of_memory() : 0;
}
