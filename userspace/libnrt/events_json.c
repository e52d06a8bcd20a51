// SPDX-License-Identifier: MIT
/* Printed as it goes: a library's tree of a million events would take gigabytes. */
#include "libnrt/events_json.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "libnrt/status.h"

/* Cores' tracks lie beside those of threads, whose ids Linux keeps below this. */
#define FIRST_CORE_TRACK (1 << 22)

/* A record's start or stop. */
struct edge {
	const struct rt_record *record;
	bool stops;
};

/* The members of an object, of which there is at least one. */
static void print_details(FILE *stream, const struct rt_event *event)
{
	switch (event->type) {
	case RT_EVENT_RUNNING:
		fprintf(stream, "\"exec_id\":%llu,\"device_core_idx\":%u,", event->execution,
			event->device_core);
		break;
	case RT_EVENT_EXECUTE:
		fprintf(stream, "\"exec_id\":%llu,\"status\":%d,", event->execution, event->status);
		break;
	case RT_EVENT_LOAD:
	case RT_EVENT_UNLOAD:
		break;
	default:
		fprintf(stream, "\"size\":%llu,\"tensor_name\":", event->size);
		vn_print_json_string(stream, event->name);
		return;
	}
	fprintf(stream, "\"model_id\":%llu", event->model);
	if (event->type != RT_EVENT_UNLOAD) {
		fputs(",\"model_name\":", stream);
		vn_print_json_string(stream, event->name);
	}
}

static u64 time_of(const struct edge *edge)
{
	return edge->stops ? edge->record->event.end_ns : edge->record->event.start_ns;
}

static int by_time(const void *a, const void *b)
{
	const struct edge *left = a, *right = b;

	if (time_of(left) != time_of(right))
		return time_of(left) < time_of(right) ? -1 : 1;
	if (left->record != right->record)
		return left->record->id < right->record->id ? -1 : 1;
	return left->stops - right->stops;
}

static void print_edge(FILE *stream, const struct edge *edge, u64 to_epoch_ns)
{
	const struct rt_event *event = &edge->record->event;

	fprintf(stream,
		"{\"event_type\":\"%s\",\"phase\":\"%s\",\"tracking_id\":%llu,\"nc_idx\":%u,"
		"\"thread_id\":%d,\"timestamp_ns\":%llu,\"data\":{",
		rt_event_types.names[event->type], edge->stops ? "stop" : "start", edge->record->id,
		event->core, edge->record->thread, time_of(edge) + to_epoch_ns);
	if (event->type == RT_EVENT_RUNNING)
		fprintf(stream, "\"nc_timestamp_ns\":%llu,", time_of(edge));
	print_details(stream, event);
	fputs("}}", stream);
}

static FILE *open_text(struct vn_blob *json)
{
	return open_memstream((char **)&json->data, &json->size);
}

static NRT_STATUS close_text(FILE *stream, struct vn_blob *json)
{
	int failed = ferror(stream);

	if (!fclose(stream) && !failed)
		return NRT_SUCCESS;
	free(json->data);
	return rt_out_of_memory();
}

NRT_STATUS rt_json_for_callers(const struct rt_records *records, struct vn_blob *json)
{
	struct edge *edges = calloc(2 * records->count + 1, sizeof(*edges));
	FILE *stream = edges ? open_text(json) : NULL;
	const struct rt_record *record;
	size_t count = 0;

	if (!stream) {
		free(edges);
		return rt_out_of_memory();
	}
	STAILQ_FOREACH(record, &records->list, link)
	{
		edges[count++] = (struct edge){ record, false };
		edges[count++] = (struct edge){ record, true };
	}
	qsort(edges, count, sizeof(*edges), by_time);
	fputs("{\"events\":[", stream);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? ",\n" : "\n", stream);
		print_edge(stream, &edges[i], records->to_epoch_ns);
	}
	fprintf(stream, "\n],\"dropped_events\":%llu}\n", 2 * records->dropped);
	free(edges);
	return close_text(stream, json);
}

/* @named says which cores' tracks have been given their names. */
static void print_span(FILE *stream, const struct rt_record *record, pid_t pid, bool *named)
{
	const struct rt_event *event = &record->event;
	bool on_core = event->type == RT_EVENT_RUNNING;
	int track = on_core ? FIRST_CORE_TRACK + (int)event->core : record->thread;

	if (on_core && !named[event->core]) {
		named[event->core] = true;
		fprintf(stream,
			",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"thread_name\","
			"\"args\":{\"name\":\"core %u\"}}",
			pid, track, event->device_core);
	}
	fprintf(stream, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,", pid, track);
	vn_print_json_microseconds(stream, "ts", event->start_ns);
	vn_print_json_microseconds(stream, "dur", event->end_ns - event->start_ns);
	fprintf(stream, "\"name\":\"%s\",\"args\":{\"nc_idx\":%u,",
		rt_event_types.names[event->type], event->core);
	print_details(stream, event);
	fputs("}}", stream);
}

NRT_STATUS rt_json_for_viewers(const struct rt_records *records, int session_id,
			       struct vn_blob *json)
{
	bool named[VN_MAX_LISTED_CORES] = {};
	FILE *stream = open_text(json);
	const struct rt_record *record;
	pid_t pid = getpid();

	if (!stream)
		return rt_out_of_memory();
	fprintf(stream,
		"{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\","
		"\"args\":{\"name\":\"libnrt\"}}",
		pid);
	STAILQ_FOREACH(record, &records->list, link)
	print_span(stream, record, pid, named);
	fprintf(stream, "\n],\"otherData\":{\"session_id\":%d,\"dropped_events\":%llu}}\n",
		session_id, 2 * records->dropped);
	return close_text(stream, json);
}
