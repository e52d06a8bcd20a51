// SPDX-License-Identifier: MIT
#include "tools/neuron-monitor/chips.h"
#include "tools/neuron-monitor/groups.h"

#define STATUS(name) BIT(VNEURON_STATUS_##name)
#define EVENT(name) BIT(VNEURON_EVENT_##name)

#define RUNTIME_ERRORS (STATUS(BAD_ENTRY) | STATUS(BAD_PROGRAM))
#define HARDWARE_ERRORS \
	(STATUS(RESET) | STATUS(MEMORY_ERROR) | STATUS(DMA_ABORT) | STATUS(RESET_FAILED))

struct tally {
	const char *name;
	u32 statuses;
	u32 events;
	u32 less_events; /* that befall executions with those statuses, and count elsewhere */
};

static const struct tally errors[] = {
	{ "generic", STATUS(CANCELLED) },
	{ "numerical", 0, EVENT(NAN) },
	{ "transient", STATUS(TIMEOUT), EVENT(QUEUE_FULL) | EVENT(COLLECTIVE_TIMEOUT) },
	{ "model", STATUS(BAD_INDEX), EVENT(BAD_MODEL) | EVENT(MODEL_VERSION) },
	{ "runtime", RUNTIME_ERRORS, EVENT(NO_MEMORY) },
	{ "hardware", HARDWARE_ERRORS | STATUS(HUNG), EVENT(COLLECTIVE_FAILURE) },
	{},
};

static const struct tally outcomes[] = {
	{ "completed", STATUS(OK), 0, EVENT(NAN) },
	{ "completed_with_err",
	  RUNTIME_ERRORS | HARDWARE_ERRORS | STATUS(BAD_INDEX) | STATUS(CANCELLED) },
	{ "completed_with_num_err", 0, EVENT(NAN) },
	{ "timed_out", STATUS(TIMEOUT) | STATUS(HUNG) },
	{ "incorrect_input", STATUS(BAD_BINDING) | STATUS(SHORT_BUFFER), EVENT(BAD_INPUT) },
	{ "failed_to_queue", 0, EVENT(QUEUE_FULL) },
	{},
};

/* Not AWS's. */
static const struct tally collectives[] = {
	{ "started", 0, EVENT(COLLECTIVE) | EVENT(NETWORK_COLLECTIVE) },
	{ "between_nodes", 0, EVENT(NETWORK_COLLECTIVE) },
	{ "timed_out", 0, EVENT(COLLECTIVE_TIMEOUT) },
	{ "failed", 0, EVENT(COLLECTIVE_FAILURE) },
	{},
};

struct activity process_activity(const struct interval *interval, const struct process *process)
{
	struct activity sum = {};

	for_each_core(core, interval->now)
		if (core->owner == process)
			activity_add(&sum, interval, core);
	return sum;
}

/* The two of a logical core work as one. */
static json_t *physical_cores(const struct snapshot *now, const struct core *core, double percent)
{
	json_t *members = json_object();

	for (unsigned int member = 0; member < now->core_size; member++)
		json_object_set_new(members, physical_core_name(now, core, member).s,
				    json_pack("{sf}", "neuroncore_utilization", percent));
	return members;
}

/* AWS's guide calls the rate flops, and its monitor effective_flops. */
static json_t *core_counters(const struct interval *interval, const struct core *core)
{
	const struct snapshot *now = interval->now;
	struct activity activity = {};
	json_int_t rate;
	double percent;

	activity_add(&activity, interval, core);
	percent = percent_of(activity.busy_seconds, activity.seconds);
	rate = activity.seconds > 0 ? (json_int_t)((double)activity.flops / activity.seconds) : 0;
	/* clang-format off */
	return json_pack("{sf sI sI so*}",
			 "neuroncore_utilization", percent,
			 "flops", rate,
			 "effective_flops", rate,
			 chip_names(now).core_version,
				now->core_size > 1 ? physical_cores(now, core, percent) : NULL);
	/* clang-format on */
}

static json_t *neuroncore_counters(const struct interval *interval, const struct process *process)
{
	json_t *cores = json_object();

	for_each_core(core, interval->now)
		if (core->owner == process)
			set_by_index(cores, core->id, core_counters(interval, core));
	return json_pack("{so}", "neuroncores_in_use", cores);
}

static json_t *summary(const struct activity *activity, const struct tally *tally)
{
	json_t *counts = json_object();

	for (; tally->name; tally++) {
		u64 count = sum_of(activity->executions, tally->statuses) +
			    sum_of(activity->events, tally->events);

		set_count(counts, tally->name,
			  count - min(count, sum_of(activity->events, tally->less_events)));
	}
	return counts;
}

static json_t *percentiles(const u64 *buckets)
{
	static const unsigned int points[] = { 0, 1, 25, 50, 75, 99, 100 };
	json_t *latencies;

	if (latency_percentile(buckets, 0) < 0)
		return json_null();
	latencies = json_object();
	for (size_t i = 0; i < ARRAY_SIZE(points); i++) {
		char key[16];

		snprintf(key, sizeof(key), "p%u", points[i]);
		json_object_set_new(latencies, key,
				    json_real(latency_percentile(buckets, points[i])));
	}
	return latencies;
}

/* A process that is no rank has only AWS's keys. */
static bool is_rank(const struct interval *interval, const struct process *process)
{
	for_each_core(core, interval->now)
		if (core->owner == process &&
		    sum_of((const u64 *)core->tenancy.events, collectives[0].events))
			return true;
	return false;
}

static json_t *execution_stats(const struct interval *interval, const struct process *process)
{
	struct activity activity = process_activity(interval, process);

	/* clang-format off */
	return json_pack("{so so so* s{so so}}",
			 "error_summary", summary(&activity, errors),
			 "execution_summary", summary(&activity, outcomes),
			 "collective_summary",
				is_rank(interval, process) ? summary(&activity, collectives) : NULL,
			 "latency_stats",
				"total_latency", percentiles(activity.total_latencies),
				"device_latency", percentiles(activity.device_latencies));
	/* clang-format on */
}

static json_t *host_breakdown(const u64 *memory)
{
	json_t *uses = json_object();

	set_count(uses, "application_memory", 0);
	set_count(uses, "constants", 0);
	set_count(uses, "dma_buffers", memory[VNEURON_USE_RINGS]);
	set_count(uses, "tensors", sum_of(memory, HOST_TENSORS));
	return uses;
}

/* No model shares its activations with another, so they are its runtime memory. */
static json_t *device_breakdown(const u64 *memory, bool of_core)
{
	json_t *uses = json_object();

	set_count(uses, "constants", memory[VNEURON_USE_CONSTANTS]);
	set_count(uses, "model_code", memory[VNEURON_USE_CODE]);
	if (of_core)
		set_count(uses, "model_shared_scratchpad", 0);
	set_count(uses, "runtime_memory", memory[VNEURON_USE_SCRATCH]);
	set_count(uses, "tensors", memory[VNEURON_USE_TENSORS]);
	return uses;
}

static json_t *used_bytes(const u64 *memory, const char *device_key, json_t *on_device)
{
	/* clang-format off */
	return json_pack("{sI sI s{so so}}",
			 "host", (json_int_t)sum_of(memory, ON_HOST),
			 "neuron_device", (json_int_t)sum_of(memory, ON_DEVICE),
			 "usage_breakdown", "host", host_breakdown(memory), device_key, on_device);
	/* clang-format on */
}

static json_t *loaded_model(const struct snapshot *now, const struct core *core,
			    const struct drm_vneuron_model_info *model)
{
	u64 memory[VNEURON_MAX_USES] = {
		[VNEURON_USE_CONSTANTS] = model->constants_size,
		[VNEURON_USE_SCRATCH] = model->scratch_size,
		[VNEURON_USE_CODE] = model->code_size,
	};

	/* clang-format off */
	return json_pack("{so ss sI sb s{s{so si si ss}}}",
			 "name", json_text(model->name),
			 "uuid", vn_uuid_text(model->uuid).s,
			 "model_id", (json_int_t)model_id(core, model),
			 "is_running", true,
			 "subgraphs", "sg_00",
				"memory_used_bytes",
				used_bytes(memory, "neuron_device", device_breakdown(memory, false)),
				"neuroncore_index", core->local,
				"neuron_device_index", core->device->info.index,
				chip_names(now).core_version, physical_core_name(now, core, 0).s);
	/* clang-format on */
}

static json_t *memory_used(const struct interval *interval, const struct process *process)
{
	json_t *cores = json_object(), *models = json_array();

	for_each_core(core, interval->now) {
		if (core->owner != process)
			continue;
		set_by_index(cores, core->id, device_breakdown(core->memory, true));
		for (unsigned int i = 0; i < core->model_count; i++)
			json_array_append_new(models,
					      loaded_model(interval->now, core, &core->models[i]));
	}
	return json_pack("{so so}", "neuron_runtime_used_bytes",
			 used_bytes(process->memory, "neuroncore_memory_usage", cores),
			 "loaded_models", models);
}

static json_t *vcpu_usage(const struct interval *interval, const struct process *process)
{
	struct cpu_use use = process_cpu_use(interval, process);

	return json_pack("{s{sf sf}}", "vcpu_usage", "user", use.user, "system", use.system);
}

const struct group runtime_groups[] = {
	{ "neuroncore_counters", neuroncore_counters },
	{ "execution_stats", execution_stats },
	{ "memory_used", memory_used },
	{ "neuron_runtime_vcpu_usage", vcpu_usage },
	{},
};
