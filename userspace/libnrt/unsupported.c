// SPDX-License-Identifier: MIT
/* Names that clients link, for what an emulator cannot do. Each says so, and does nothing. */
#include "libnrt/status.h"
#include "nrt/nrt_sys_trace.h"

#define NO_TRACE "there is no system trace; nrt_profile_start() traces a model's instructions"
#define NO_ASYNC "AWS has withdrawn it; pass a place for the status, as nrt/nrt_async.h says"
#define NO_NETWORK "virtual devices have no network adapters; ranks use TCP by themselves"

#define refuse(why) rt_report(rt_unsupported(why))

NRT_STATUS nrt_get_dmabuf_fd(uint64_t address, uint64_t size, int *fd)
{
	return refuse("device memory cannot be exported; use the address from nrt_tensor_get_va()");
}

NRT_STATUS nrt_sys_trace_start(nrt_sys_trace_config_t *config)
{
	return refuse(NO_TRACE);
}

NRT_STATUS nrt_sys_trace_stop(void)
{
	return refuse(NO_TRACE);
}

NRT_STATUS nrt_sys_trace_fetch_events(char **buffer, size_t *size,
				      const nrt_sys_trace_fetch_options_t *options)
{
	return refuse(NO_TRACE);
}

void nrt_sys_trace_buffer_free(char *buffer)
{
	refuse(NO_TRACE);
}

NRT_STATUS nrt_sys_trace_config_allocate(nrt_sys_trace_config_t **config)
{
	return refuse(NO_TRACE);
}

void nrt_sys_trace_config_free(nrt_sys_trace_config_t *config)
{
	refuse(NO_TRACE);
}

void nrt_sys_trace_config_set_capture_enabled_for_nc(nrt_sys_trace_config_t *config, uint32_t core,
						     bool enabled)
{
	refuse(NO_TRACE);
}

NRT_STATUS nrt_sys_trace_fetch_options_allocate(nrt_sys_trace_fetch_options_t **options)
{
	return refuse(NO_TRACE);
}

void nrt_sys_trace_fetch_options_free(nrt_sys_trace_fetch_options_t *options)
{
	refuse(NO_TRACE);
}

void nrt_sys_trace_fetch_options_set_nc_idx(nrt_sys_trace_fetch_options_t *options, uint64_t core)
{
	refuse(NO_TRACE);
}

/*
 * For programs built against AWS's headers. The parameters vary between releases,
 * and a function that reads none of them suits every caller.
 */
#define SYMBOL_ONLY(name, why)      \
	NRT_STATUS name(void);      \
	NRT_STATUS name(void)       \
	{                           \
		return refuse(why); \
	}

SYMBOL_ONLY(nrt_inspect_begin, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_begin_with_options, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_stop, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_allocate, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_free, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_set_defaults, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_set_session_id, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_set_output_dir, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_set_activity, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_set_enable_inspect, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_set_enable_inspect_on_fail, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_set_sys_trace_max_events_per_nc, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_set_capture_enabled_for_nc, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_set_capture_enabled_for_event_type_string, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_get_all_activity_types, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_get_enabled_activity_types, NO_TRACE)
SYMBOL_ONLY(nrt_inspect_config_free_activity_types, NO_TRACE)
SYMBOL_ONLY(nrta_get_completion_handle, NO_ASYNC)
SYMBOL_ONLY(nrta_error_tracker_create, NO_ASYNC)
SYMBOL_ONLY(nrta_error_tracker_destroy, NO_ASYNC)
SYMBOL_ONLY(nrta_error_tracker_get_list, NO_ASYNC)
SYMBOL_ONLY(nrt_get_attached_efa_bdf, NO_NETWORK)
