// SPDX-License-Identifier: MIT
#include "tools/neuron-monitor/families.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util.h"

#define get json_object_get

static double number(const json_t *object, const char *key)
{
	return json_number_value(get(object, key));
}

/* Processes that share a tag share its series, so values add up. No label here is a user's text. */
static __attribute__((format(printf, 3, 4))) void add(json_t *series, double value,
						      const char *format, ...)
{
	char labels[256];
	va_list args;

	va_start(args, format);
	vsnprintf(labels, sizeof(labels), format, args);
	va_end(args);
	json_object_set_new(series, labels, json_real(number(series, labels) + value));
}

static void utilisation(json_t *series, json_t *group, const char *key)
{
	const char *core;
	json_t *counters;

	json_object_foreach(get(group, "neuroncores_in_use"), core, counters)
		add(series, number(counters, "neuroncore_utilization") / 100, ",neuroncore=\"%s\"",
		    core);
}

static void core_memory(json_t *series, json_t *group, const char *key)
{
	json_t *breakdown = get(get(group, "neuron_runtime_used_bytes"), "usage_breakdown"), *uses;
	const char *core;

	json_object_foreach(get(breakdown, "neuroncore_memory_usage"), core, uses)
		add(series, number(uses, key), ",neuroncore=\"%s\",memory_location=\"\"", core);
}

static void runtime_memory(json_t *series, json_t *group, const char *key)
{
	json_t *used = get(group, "neuron_runtime_used_bytes");

	add(series, number(used, "host"), ",memory_location=\"host\"");
	add(series, number(used, "neuron_device"), ",memory_location=\"neuron_device\"");
}

static void cpu_ratios(json_t *series, json_t *group, const char *key)
{
	static const char *const types[][2] = {
		{ "user", "user" },	 { "nice", "user" },  { "system", "system" },
		{ "io_wait", "system" }, { "irq", "system" }, { "soft_irq", "system" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		add(series, number(get(group, key), types[i][0]) / 100, ",usage_type=\"%s\"",
		    types[i][1]);
}

static void add_each(json_t *series, json_t *counts, const char *label)
{
	const char *name;
	json_t *count;

	json_object_foreach(counts, name, count)
		add(series, json_number_value(count), ",%s=\"%s\"", label, name);
}

static void statuses(json_t *series, json_t *group, const char *key)
{
	add_each(series, get(group, "execution_summary"), "status_type");
}

static void errors(json_t *series, json_t *group, const char *key)
{
	add_each(series, get(group, "error_summary"), "error_type");
}

static void collectives(json_t *series, json_t *group, const char *key)
{
	add_each(series, get(group, "collective_summary"), "event_type");
}

/* Percentiles do not add up: of processes that share a tag, the slowest counts. */
static void latencies(json_t *series, json_t *group, const char *key)
{
	const char *percentile;
	json_t *seconds;

	json_object_foreach(get(get(group, "latency_stats"), "total_latency"), percentile,
			    seconds) {
		char labels[64];

		snprintf(labels, sizeof(labels), ",percentile=\"%s\"", percentile);
		if (json_number_value(seconds) > number(series, labels))
			json_object_set(series, labels, seconds);
	}
}

static void ecc_events(json_t *series, json_t *group, const char *key)
{
	json_t *device, *count;
	const char *event;
	size_t position;

	json_array_foreach(get(group, "neuron_devices"), position, device)
		json_object_foreach(device, event, count)
			if (strstr(event, "_ecc_"))
				add(series, json_number_value(count),
				    ",event_type=\"%s\",neuron_device_index=\"%.0f\"", event,
				    number(device, "neuron_device_index"));
}

static void size_of(json_t *series, json_t *group, const char *key)
{
	add(series, (double)json_object_size(get(group, key)), "%s", "");
}

static void value_of(json_t *series, json_t *group, const char *key)
{
	add(series, number(group, key), "%s", "");
}

static void instance(json_t *series, json_t *group, const char *key)
{
	add(series, 1, "%s", "");
}

static void hardware(json_t *series, json_t *group, const char *key)
{
	add(series, 1, ",neuron_device_count=\"%.0f\",neuroncore_per_device_count=\"%.0f\"",
	    number(group, "neuron_device_count"), number(group, "neuroncore_per_device_count"));
}

#define CORE_MEMORY(key, what)                                                                    \
	{                                                                                         \
		"neuroncore_memory_usage_" key, "Bytes of device memory for " what, FROM_RUNTIME, \
			"memory_used", core_memory, key                                           \
	}
#define SYSTEM_MEMORY(key, help)                                               \
	{                                                                      \
		"system_" key, help, FROM_SYSTEM, "memory_info", value_of, key \
	}

const struct family families[] = {
	{ "neuroncore_utilization_ratio", "Share of the time that the core was executing",
	  FROM_RUNTIME, "neuroncore_counters", utilisation },
	CORE_MEMORY("constants", "weights"),
	CORE_MEMORY("model_code", "instructions"),
	CORE_MEMORY("model_shared_scratchpad", "activations that models share"),
	CORE_MEMORY("runtime_memory", "each model's own activations"),
	CORE_MEMORY("tensors", "tensors"),
	{ "neuron_runtime_memory_used_bytes", "Memory that the runtime has from the devices",
	  FROM_RUNTIME, "memory_used", runtime_memory },
	{ "neuron_runtime_vcpu_usage_ratio", "The process's share of all CPUs", FROM_RUNTIME,
	  "neuron_runtime_vcpu_usage", cpu_ratios, "vcpu_usage" },
	{ "execution_status_total", "Executions, by how they ended", FROM_RUNTIME,
	  "execution_stats", statuses, .is_counter = true },
	{ "execution_errors_total", "Errors, by their cause", FROM_RUNTIME, "execution_stats",
	  errors, .is_counter = true },
	{ "collectives_total", "Collectives that a rank has started, and that have failed",
	  FROM_RUNTIME, "execution_stats", collectives, .is_counter = true },
	{ "execution_latency_seconds", "Time from submission to completion", FROM_RUNTIME,
	  "execution_stats", latencies },
	{ "hardware_ecc_events_total", "Memory errors that fault rules have caused", FROM_SYSTEM,
	  "neuron_hw_counters", ecc_events, .is_counter = true },
	{ "system_vcpu_count", "CPUs of the host", FROM_SYSTEM, "vcpu_usage", size_of,
	  "usage_data" },
	{ "system_vcpu_usage_ratio", "Share of all CPUs in use", FROM_SYSTEM, "vcpu_usage",
	  cpu_ratios, "average_usage" },
	SYSTEM_MEMORY("memory_total_bytes", "RAM of the host"),
	SYSTEM_MEMORY("memory_used_bytes", "RAM that is not available"),
	SYSTEM_MEMORY("swap_total_bytes", "Swap space of the host"),
	SYSTEM_MEMORY("swap_used_bytes", "Swap space in use"),
	{ "instance_info", "The virtual instance, in labels", FROM_REPORT, "instance_info",
	  instance },
	{ "neuron_hardware_info", "Its devices, in labels", FROM_REPORT, "neuron_hardware_info",
	  hardware },
	{},
};
