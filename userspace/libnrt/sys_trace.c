// SPDX-License-Identifier: MIT
/* The system trace, for a program that fetches the events itself. */
#include <stdlib.h>

#include "libnrt/events_json.h"
#include "libnrt/status.h"
#include "nrt/nrt_sys_trace.h"

#define EVERY_CORE UINT64_MAX

struct nrt_sys_trace_fetch_options {
	u64 core;
	u64 max_events;
};

static const struct nrt_sys_trace_fetch_options fetch_defaults = { EVERY_CORE };

NRT_STATUS nrt_sys_trace_config_allocate(nrt_sys_trace_config_t **config)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	*config = malloc(sizeof(**config));
	if (!*config)
		return rt_report(rt_out_of_memory());
	**config = rt_trace_defaults();
	return NRT_SUCCESS;
}

void nrt_sys_trace_config_set_defaults(nrt_sys_trace_config_t *config)
{
	if (rt_has_options(config))
		*config = rt_trace_defaults();
}

void nrt_sys_trace_config_free(nrt_sys_trace_config_t *config)
{
	free(config);
}

void nrt_sys_trace_config_set_max_events_per_nc(nrt_sys_trace_config_t *config, uint64_t count)
{
	if (rt_has_options(config))
		rt_trace_set_max_events(config, count);
}

void nrt_sys_trace_config_set_capture_enabled_for_nc(nrt_sys_trace_config_t *config, uint32_t core,
						     bool enabled)
{
	if (rt_has_options(config))
		rt_report(rt_trace_switch_core(config, core, enabled));
}

NRT_STATUS nrt_sys_trace_config_set_capture_enabled_for_event_type(nrt_sys_trace_config_t *config,
								   const char *type, bool enabled)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	return rt_report(rt_names_switch(&rt_event_types, &config->types, type, enabled));
}

NRT_STATUS nrt_sys_trace_get_event_types(const char ***types, size_t *count)
{
	return rt_report(rt_names_list(&rt_event_types, rt_all_of(&rt_event_types), types, count));
}

NRT_STATUS nrt_sys_trace_config_get_enabled_event_types(nrt_sys_trace_config_t *config,
							const char ***types, size_t *count)
{
	if (!rt_has_options(config))
		return NRT_INVALID;
	return rt_report(rt_names_list(&rt_event_types, config->types, types, count));
}

void nrt_sys_trace_free_event_types(const char **types, size_t count)
{
	rt_names_free(types, count);
}

NRT_STATUS nrt_sys_trace_start(nrt_sys_trace_config_t *config)
{
	const struct nrt_sys_trace_config defaults = rt_trace_defaults();

	return rt_report(rt_events_start(RT_TRACED_BY_PROGRAM, config ?: &defaults));
}

NRT_STATUS nrt_sys_trace_stop(void)
{
	return rt_report(rt_events_stop(RT_TRACED_BY_PROGRAM));
}

NRT_STATUS nrt_sys_trace_fetch_options_allocate(nrt_sys_trace_fetch_options_t **options)
{
	if (!rt_has_options(options))
		return NRT_INVALID;
	*options = malloc(sizeof(**options));
	if (!*options)
		return rt_report(rt_out_of_memory());
	**options = fetch_defaults;
	return NRT_SUCCESS;
}

void nrt_sys_trace_fetch_options_set_defaults(nrt_sys_trace_fetch_options_t *options)
{
	if (rt_has_options(options))
		*options = fetch_defaults;
}

void nrt_sys_trace_fetch_options_free(nrt_sys_trace_fetch_options_t *options)
{
	free(options);
}

void nrt_sys_trace_fetch_options_set_max_events_per_nc(nrt_sys_trace_fetch_options_t *options,
						       uint64_t count)
{
	if (rt_has_options(options))
		options->max_events = count;
}

void nrt_sys_trace_fetch_options_set_nc_idx(nrt_sys_trace_fetch_options_t *options, uint64_t core)
{
	if (rt_has_options(options))
		options->core = core;
}

static NRT_STATUS take(const nrt_sys_trace_fetch_options_t *options, struct rt_records *records)
{
	if (options->core == EVERY_CORE)
		return rt_events_take(0, VN_MAX_LISTED_CORES, options->max_events, records);
	if (rt_trace_check_core(options->core))
		return NRT_INVALID;
	return rt_events_take(options->core, options->core + 1, options->max_events, records);
}

static NRT_STATUS fetch(char **buffer, size_t *size, const nrt_sys_trace_fetch_options_t *options)
{
	struct rt_records records;
	struct vn_blob json;
	NRT_STATUS status;

	if (!buffer || !size)
		return rt_null(buffer ? "the place for the size" : "the place for the buffer");
	status = take(options, &records);
	if (status)
		return status;
	status = rt_json_for_callers(&records, &json);
	rt_records_free(&records);
	if (status)
		return status;
	*buffer = json.data;
	*size = json.size;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_sys_trace_fetch_events(char **buffer, size_t *size,
				      const nrt_sys_trace_fetch_options_t *options)
{
	return rt_report(fetch(buffer, size, options ?: &fetch_defaults));
}

void nrt_sys_trace_buffer_free(char *buffer)
{
	free(buffer);
}
