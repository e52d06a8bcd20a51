/* SPDX-License-Identifier: MIT */
/* The system trace: when calls and executions started and stopped, kept in memory until fetched. */
#ifndef VNEURON_NRT_SYS_TRACE_H
#define VNEURON_NRT_SYS_TRACE_H

#include "nrt.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nrt_sys_trace_config nrt_sys_trace_config_t;
typedef struct nrt_sys_trace_fetch_options nrt_sys_trace_fetch_options_t;

/* A process has one trace at a time, whether the runtime is open or not. @config may be NULL. */
NRT_STATUS nrt_sys_trace_start(nrt_sys_trace_config_t *config);
/* Drops the events that were not fetched. */
NRT_STATUS nrt_sys_trace_stop(void);
/* Takes events out of the trace, as JSON of *size bytes and a zero. @options may be NULL. */
NRT_STATUS nrt_sys_trace_fetch_events(char **buffer, size_t *size,
				      const nrt_sys_trace_fetch_options_t *options);
void nrt_sys_trace_buffer_free(char *buffer);

/* The defaults: every core, every type, and the latest million events of each core. */
NRT_STATUS nrt_sys_trace_config_allocate(nrt_sys_trace_config_t **config);
void nrt_sys_trace_config_set_defaults(nrt_sys_trace_config_t *config);
void nrt_sys_trace_config_free(nrt_sys_trace_config_t *config);
/* A start and its stop are two events, and are never parted. 0 is the default. */
void nrt_sys_trace_config_set_max_events_per_nc(nrt_sys_trace_config_t *config, uint64_t count);
void nrt_sys_trace_config_set_capture_enabled_for_nc(nrt_sys_trace_config_t *config, uint32_t core,
						     bool enabled);
/* A type that does not exist here can be turned off, but not on. */
NRT_STATUS nrt_sys_trace_config_set_capture_enabled_for_event_type(nrt_sys_trace_config_t *config,
								   const char *type, bool enabled);

/* The array and each string are from malloc(). */
NRT_STATUS nrt_sys_trace_get_event_types(const char ***types, size_t *count);
NRT_STATUS nrt_sys_trace_config_get_enabled_event_types(nrt_sys_trace_config_t *config,
							const char ***types, size_t *count);
void nrt_sys_trace_free_event_types(const char **types, size_t count);

/* The defaults: all events of all cores. */
NRT_STATUS nrt_sys_trace_fetch_options_allocate(nrt_sys_trace_fetch_options_t **options);
void nrt_sys_trace_fetch_options_set_defaults(nrt_sys_trace_fetch_options_t *options);
void nrt_sys_trace_fetch_options_free(nrt_sys_trace_fetch_options_t *options);
/* The oldest come first. 0 is the default. */
void nrt_sys_trace_fetch_options_set_max_events_per_nc(nrt_sys_trace_fetch_options_t *options,
						       uint64_t count);
void nrt_sys_trace_fetch_options_set_nc_idx(nrt_sys_trace_fetch_options_t *options, uint64_t core);

#ifdef __cplusplus
}
#endif

#endif
