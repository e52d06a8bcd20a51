/* SPDX-License-Identifier: MIT */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM vneuron

#if !defined(VNEURON_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define VNEURON_TRACE_H

#include <linux/tracepoint.h>

/* Each event says where it happened, and has two numbers of its own. */
/* clang-format off */
#define VNEURON_EVENT(name, first, second)					\
	TRACE_EVENT(name,							\
		TP_PROTO(u32 device, u32 core, u64 first, u64 second),		\
		TP_ARGS(device, core, first, second),				\
		TP_STRUCT__entry(__field(u32, device) __field(u32, core)	\
				 __field(u64, first) __field(u64, second)),	\
		TP_fast_assign(__entry->device = device;			\
			       __entry->core = core;				\
			       __entry->first = first;				\
			       __entry->second = second;),			\
		TP_printk("device=%u core=%u " #first "=%llu " #second "=%llu",	\
			  __entry->device, __entry->core, __entry->first, __entry->second))
/* clang-format on */

VNEURON_EVENT(vneuron_submit, sequence, program);
VNEURON_EVENT(vneuron_complete, sequence, status);
VNEURON_EVENT(vneuron_reset, count, failed);
VNEURON_EVENT(vneuron_fault, kind, rule);

#endif

#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
