/* SPDX-License-Identifier: MIT */
/* AWS's system trace is not supported. These log that, and return NRT_FAILURE if anything. */
#ifndef VNEURON_NRT_SYS_TRACE_H
#define VNEURON_NRT_SYS_TRACE_H

#include "nrt.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nrt_sys_trace_config nrt_sys_trace_config_t;
typedef struct nrt_sys_trace_fetch_options nrt_sys_trace_fetch_options_t;

NRT_STATUS nrt_sys_trace_start(nrt_sys_trace_config_t *config);
NRT_STATUS nrt_sys_trace_stop(void);
NRT_STATUS nrt_sys_trace_fetch_events(char **buffer, size_t *size,
				      const nrt_sys_trace_fetch_options_t *options);
void nrt_sys_trace_buffer_free(char *buffer);

NRT_STATUS nrt_sys_trace_config_allocate(nrt_sys_trace_config_t **config);
void nrt_sys_trace_config_free(nrt_sys_trace_config_t *config);
void nrt_sys_trace_config_set_capture_enabled_for_nc(nrt_sys_trace_config_t *config, uint32_t core,
						     bool enabled);

NRT_STATUS nrt_sys_trace_fetch_options_allocate(nrt_sys_trace_fetch_options_t **options);
void nrt_sys_trace_fetch_options_free(nrt_sys_trace_fetch_options_t *options);
void nrt_sys_trace_fetch_options_set_nc_idx(nrt_sys_trace_fetch_options_t *options, uint64_t core);

#ifdef __cplusplus
}
#endif

#endif
