/* SPDX-License-Identifier: MIT */
/* The system trace's memory: the latest events of each core. */
#ifndef RT_EVENTS_H
#define RT_EVENTS_H

#include "common/atomic.h"
#include "common/list.h"
#include "libnrt/trace_config.h"

/* One stretch of time, which AWS's interface counts as two events: a start and a stop. */
struct rt_event {
	enum rt_event_type type;
	unsigned int core; /* as callers count */
	u64 start_ns;	   /* CLOCK_MONOTONIC, as is the next */
	u64 end_ns;
	/* Each type has only some of these. */
	u64 model;
	u64 execution;
	u64 size;
	unsigned int device_core;
	NRT_STATUS status;
	const char *name; /* of the model or the tensor */
};

struct rt_record {
	STAILQ_ENTRY(rt_record) link;
	struct rt_event event;
	u64 id;
	int thread;
	char name[];
};

/* What has been taken out of the trace. */
struct rt_records {
	STAILQ_HEAD(, rt_record) list;
	size_t count;
	u64 dropped;	 /* for lack of room, since those cores were last taken from */
	u64 to_epoch_ns; /* added to their times, it gives the time of day */
};

enum rt_tracer {
	RT_NOT_TRACED,
	RT_TRACED_BY_PROGRAM,
	RT_TRACED_BY_INSPECTION,
};

extern enum rt_tracer rt_tracer;

/* For @start_ns. It is 0 while there is no trace, and such an event is never recorded. */
static inline u64 rt_event_start(void)
{
	return READ_ONCE(rt_tracer) ? vn_clock_ns(CLOCK_MONOTONIC) : 0;
}

/* Copies it, if the trace wants it. Leaves this thread's message alone. */
void rt_event_add(const struct rt_event *event);

static inline void rt_event_end(struct rt_event *event)
{
	if (!event->start_ns)
		return;
	event->end_ns = vn_clock_ns(CLOCK_MONOTONIC);
	rt_event_add(event);
}

NRT_STATUS rt_events_start(enum rt_tracer tracer, const struct nrt_sys_trace_config *config);
/* Only for the one who started it. */
NRT_STATUS rt_events_stop(enum rt_tracer tracer);
/* The oldest of cores @first to @end - 1, up to @max_events of each or all for 0. */
NRT_STATUS rt_events_take(unsigned int first, unsigned int end, u64 max_events,
			  struct rt_records *records);
void rt_records_free(struct rt_records *records);

#endif
