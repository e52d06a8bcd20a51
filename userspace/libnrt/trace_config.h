/* SPDX-License-Identifier: MIT */
/* What a system trace is to record. */
#ifndef RT_TRACE_CONFIG_H
#define RT_TRACE_CONFIG_H

#include "common/core_list.h"
#include "libnrt/name_set.h"

enum rt_event_type {
	RT_EVENT_RUNNING, /* the only one whose times are the device's */
	RT_EVENT_EXECUTE,
	RT_EVENT_LOAD,
	RT_EVENT_UNLOAD,
	RT_EVENT_ALLOCATE,
	RT_EVENT_READ,
	RT_EVENT_WRITE,
};

extern const struct rt_names rt_event_types;

struct nrt_sys_trace_config {
	u64 max_events; /* of each core */
	u32 types;
	bool ignores[VN_MAX_LISTED_CORES];
};

struct nrt_sys_trace_config rt_trace_defaults(void);
void rt_trace_set_max_events(struct nrt_sys_trace_config *config, u64 count);
NRT_STATUS rt_trace_switch_core(struct nrt_sys_trace_config *config, u32 core, bool on);
NRT_STATUS rt_trace_check_core(u64 core);
/* Changes what the NEURON_RT_INSPECT_* variables name. */
NRT_STATUS rt_trace_read_variables(struct nrt_sys_trace_config *config);

#endif
