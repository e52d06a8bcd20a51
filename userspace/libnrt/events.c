// SPDX-License-Identifier: MIT
#include "libnrt/events.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "libnrt/status.h"

/* Of a name, so that the limit on events is one on memory too. */
#define MAX_NAME_LENGTH 255

struct backlog {
	STAILQ_HEAD(, rt_record) list; /* in the order in which they ended */
	u64 count;
	u64 dropped;
};

/* Guards @trace, and changes of @rt_tracer. No other lock is taken inside it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
enum rt_tracer rt_tracer;
static struct {
	struct nrt_sys_trace_config config;
	u64 to_epoch_ns;
	u64 last_id;
	struct backlog cores[VN_MAX_LISTED_CORES];
} trace;

/* The records are left alone, as a thread that the child lacks may have been among them. */
static void forget_in_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	rt_tracer = RT_NOT_TRACED;
}

static __attribute__((constructor)) void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

/* At least one, or a limit of one event would never let anything through. */
static u64 records_in(u64 events)
{
	return max_t(u64, events / 2, 1);
}

static struct rt_record *take_oldest(struct backlog *backlog)
{
	struct rt_record *record = STAILQ_FIRST(&backlog->list);

	STAILQ_REMOVE_HEAD(&backlog->list, link);
	backlog->count--;
	return record;
}

static bool is_wanted(const struct rt_event *event)
{
	return rt_tracer && (trace.config.types & BIT(event->type)) &&
	       !trace.config.ignores[event->core];
}

static void append(const struct rt_event *event)
{
	struct backlog *backlog = &trace.cores[event->core];
	const char *name = event->name ?: "";
	size_t length = strnlen(name, MAX_NAME_LENGTH);
	struct rt_record *record = malloc(sizeof(*record) + length + 1);

	if (!record) {
		backlog->dropped++;
		return;
	}
	if (backlog->count == records_in(trace.config.max_events)) {
		free(take_oldest(backlog));
		backlog->dropped++;
	}
	*record = (struct rt_record){ .event = *event,
				      .id = ++trace.last_id,
				      .thread = rt_thread_id() };
	record->event.name = memcpy(record->name, name, length);
	record->name[length] = '\0';
	STAILQ_INSERT_TAIL(&backlog->list, record, link);
	backlog->count++;
}

void rt_event_add(const struct rt_event *event)
{
	pthread_mutex_lock(&lock);
	if (is_wanted(event))
		append(event);
	pthread_mutex_unlock(&lock);
}

static NRT_STATUS refuse(void)
{
	switch (rt_tracer) {
	case RT_NOT_TRACED:
		return vn_fail(NRT_INVALID,
			       "there is no system trace; call nrt_sys_trace_start() first");
	case RT_TRACED_BY_PROGRAM:
		return vn_fail(NRT_INVALID,
			       "there is a system trace already; call nrt_sys_trace_stop() first");
	default:
		return vn_fail(NRT_INVALID,
			       "an inspection has the system trace; call "
			       "nrt_inspect_stop(), or unset NEURON_RT_INSPECT_ENABLE");
	}
}

static NRT_STATUS start(enum rt_tracer tracer, const struct nrt_sys_trace_config *config)
{
	if (rt_tracer)
		return refuse();
	trace.config = *config;
	trace.to_epoch_ns = vn_clock_ns(CLOCK_REALTIME) - vn_clock_ns(CLOCK_MONOTONIC);
	for (unsigned int core = 0; core < ARRAY_SIZE(trace.cores); core++)
		trace.cores[core] =
			(struct backlog){ STAILQ_HEAD_INITIALIZER(trace.cores[core].list) };
	WRITE_ONCE(rt_tracer, tracer);
	return NRT_SUCCESS;
}

NRT_STATUS rt_events_start(enum rt_tracer tracer, const struct nrt_sys_trace_config *config)
{
	NRT_STATUS status;

	pthread_mutex_lock(&lock);
	status = start(tracer, config);
	pthread_mutex_unlock(&lock);
	return status;
}

static void take(unsigned int first, unsigned int end, u64 max_events, struct rt_records *records)
{
	u64 limit = max_events ? records_in(max_events) : UINT64_MAX;

	*records = (struct rt_records){ STAILQ_HEAD_INITIALIZER(records->list),
					.to_epoch_ns = trace.to_epoch_ns };
	for (struct backlog *backlog = trace.cores + first; backlog < trace.cores + end;
	     backlog++) {
		for (u64 i = 0; i < limit && backlog->count; i++) {
			struct rt_record *record = take_oldest(backlog);

			STAILQ_INSERT_TAIL(&records->list, record, link);
			records->count++;
		}
		records->dropped += backlog->dropped;
		backlog->dropped = 0;
	}
}

NRT_STATUS rt_events_take(unsigned int first, unsigned int end, u64 max_events,
			  struct rt_records *records)
{
	NRT_STATUS status;

	pthread_mutex_lock(&lock);
	status = rt_tracer ? NRT_SUCCESS : refuse();
	if (!status)
		take(first, end, max_events, records);
	pthread_mutex_unlock(&lock);
	return status;
}

void rt_records_free(struct rt_records *records)
{
	for (struct rt_record *record = STAILQ_FIRST(&records->list), *next; record;
	     record = next) {
		next = STAILQ_NEXT(record, link);
		free(record);
	}
}

NRT_STATUS rt_events_stop(enum rt_tracer tracer)
{
	struct rt_records left;
	NRT_STATUS status;

	pthread_mutex_lock(&lock);
	status = rt_tracer == tracer ? NRT_SUCCESS : refuse();
	if (!status) {
		WRITE_ONCE(rt_tracer, RT_NOT_TRACED);
		take(0, ARRAY_SIZE(trace.cores), 0, &left);
		rt_records_free(&left);
	}
	pthread_mutex_unlock(&lock);
	return status;
}
