// SPDX-License-Identifier: MIT
#include "libnrt/trace_config.h"

#include <stdlib.h>
#include <string.h>

#include "libnrt/settings.h"
#include "libnrt/status.h"

#define DEFAULT_MAX_EVENTS 1000000
#define CORE_FILTER "NEURON_RT_INSPECT_EVENT_FILTER_NC"
#define TYPE_FILTER "NEURON_RT_INSPECT_EVENT_FILTER_TYPE"

static const char *const type_names[] = {
	[RT_EVENT_RUNNING] = "nc_exec_running",
	[RT_EVENT_EXECUTE] = "nrt_execute",
	[RT_EVENT_LOAD] = "nrt_load",
	[RT_EVENT_UNLOAD] = "nrt_unload",
	[RT_EVENT_ALLOCATE] = "nrt_tensor_allocate",
	[RT_EVENT_READ] = "nrt_tensor_read",
	[RT_EVENT_WRITE] = "nrt_tensor_write",
};

const struct rt_names rt_event_types = { "event type", ARRAY_SIZE(type_names), type_names };

struct nrt_sys_trace_config rt_trace_defaults(void)
{
	return (struct nrt_sys_trace_config){ DEFAULT_MAX_EVENTS, rt_all_of(&rt_event_types) };
}

void rt_trace_set_max_events(struct nrt_sys_trace_config *config, u64 count)
{
	config->max_events = count ?: DEFAULT_MAX_EVENTS;
}

/* Not against the process's cores: programs go through as many as any machine has. */
NRT_STATUS rt_trace_check_core(u64 core)
{
	if (core < VN_MAX_LISTED_CORES)
		return NRT_SUCCESS;
	return vn_fail(NRT_INVALID, "no machine has a core %llu; pass one below %d", core,
		       VN_MAX_LISTED_CORES);
}

NRT_STATUS rt_trace_switch_core(struct nrt_sys_trace_config *config, u32 core, bool on)
{
	NRT_STATUS status = rt_trace_check_core(core);

	if (!status)
		config->ignores[core] = !on;
	return status;
}

static NRT_STATUS read_cores(struct nrt_sys_trace_config *config)
{
	const char *text = secure_getenv(CORE_FILTER);
	struct vn_core_list cores;

	if (!text || !*text)
		return NRT_SUCCESS;
	if (vn_parse_cores(text, VN_MAX_LISTED_CORES, true, &cores))
		return vn_fail_at(NRT_INVALID, "%s is '%.256s'", CORE_FILTER, text);
	memset(config->ignores, true, sizeof(config->ignores));
	for (unsigned int i = 0; i < cores.count; i++)
		config->ignores[cores.ids[i]] = false;
	return NRT_SUCCESS;
}

static NRT_STATUS switch_type_or_group(u32 *types, const char *name, bool on)
{
	u32 group = BIT(RT_EVENT_RUNNING);

	if (!strcasecmp(name, "software"))
		group ^= rt_all_of(&rt_event_types);
	else if (strcasecmp(name, "hardware") != 0)
		return rt_names_switch(&rt_event_types, types, name, on);
	*types = on ? *types | group : *types & ~group;
	return NRT_SUCCESS;
}

/* Each word adds to those before it, or takes away after a ^. */
static NRT_STATUS read_types(struct nrt_sys_trace_config *config)
{
	const char *text = secure_getenv(TYPE_FILTER) ?: "";
	char *words = strdup(text), *rest = words;
	NRT_STATUS status = NRT_SUCCESS;
	bool first = true;

	if (!words)
		return rt_out_of_memory();
	for (char *word; !status && (word = strtok_r(rest, ", ", &rest)); first = false) {
		bool on = *word != '^';

		if (first && on)
			config->types = 0;
		status = switch_type_or_group(&config->types, word + !on, on);
	}
	free(words);
	return status ? vn_fail_at(status, "%s is '%.256s'", TYPE_FILTER, text) : NRT_SUCCESS;
}

NRT_STATUS rt_trace_read_variables(struct nrt_sys_trace_config *config)
{
	unsigned int count = 0;
	NRT_STATUS status = rt_read_number("NEURON_RT_INSPECT_SYS_TRACE_MAX_EVENTS_PER_NC",
					   "events", &count);

	rt_trace_set_max_events(config, count);
	if (!status)
		status = read_cores(config);
	return status ?: read_types(config);
}
