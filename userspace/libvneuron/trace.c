// SPDX-License-Identifier: MIT
/* Collects the times of instructions, and writes them in the Trace Event format. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/text.h"
#include "libvneuron/model.h"

/* For each model. A trace that someone forgot must not take the process's memory. */
#define MAX_TIMES (1U << 20)

size_t vn_trace_row_size(const struct vneuron_model *model)
{
	return (model->instruction_count + 1UL) * sizeof(u64);
}

static bool make_room(struct vn_trace *trace, size_t row_size)
{
	size_t capacity = min(2 * trace->capacity + 1, MAX_TIMES * sizeof(u64) / row_size);
	u64 *grown;

	if (trace->rows < trace->capacity)
		return true;
	grown = capacity > trace->rows ? reallocarray(trace->times, capacity, row_size) : NULL;
	if (!grown)
		return false;
	trace->times = grown;
	trace->capacity = capacity;
	return true;
}

void vn_trace_add(struct vneuron_model *model, const void *row)
{
	size_t row_size = vn_trace_row_size(model);
	struct vn_trace *trace = &model->trace;

	pthread_mutex_lock(&trace->lock);
	if (trace->active && make_room(trace, row_size))
		memcpy((char *)trace->times + trace->rows++ * row_size, row, row_size);
	else if (trace->active)
		trace->dropped++;
	pthread_mutex_unlock(&trace->lock);
}

int vneuron_trace_start(struct vneuron_model *model)
{
	int err = vn_machine_check(model->core->machine);

	if (err)
		return err;
	pthread_mutex_lock(&model->trace.lock);
	if (model->trace.active)
		err = vn_fail(-EALREADY,
			      "the model is being traced already; stop that trace first");
	WRITE_ONCE(model->trace.active, true);
	pthread_mutex_unlock(&model->trace.lock);
	return err;
}

static void print_name(FILE *stream, const char *name)
{
	char text[4096];

	/* What is left is valid UTF-8 with no control characters. */
	vn_escape(text, sizeof(text), name);
	fputs("\"name\":\"", stream);
	for (const char *at = text; *at; at++)
		fprintf(stream, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
	fputc('"', stream);
}

/* The format counts microseconds. Integers, since the locale may write a decimal comma. */
static void print_time(FILE *stream, const char *key, u64 ns)
{
	fprintf(stream, "\"%s\":%llu.%03llu,", key, ns / 1000, ns % 1000);
}

static void print_execution(FILE *stream, const struct vneuron_model *model, size_t row, pid_t pid)
{
	const u64 *times = model->trace.times + row * (model->instruction_count + 1UL);

	for (u32 i = 0; i < model->instruction_count; i++) {
		fprintf(stream, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%u,", pid,
			model->core->id + 1);
		print_time(stream, "ts", times[i]);
		print_time(stream, "dur", times[i + 1] - times[i]);
		print_name(stream, vn_model_label(model, i));
		fprintf(stream, ",\"args\":{\"execution\":%zu,\"instruction\":%u}}", row, i);
	}
}

/* Viewers take thread 0 for the idle task, so a core's track is its number plus one. */
static size_t print_model(FILE *stream, struct vneuron_model *model, pid_t pid)
{
	size_t dropped;

	fprintf(stream,
		",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%u,\"name\":\"thread_name\",\"args\":{\"name\":\"core %u\"}}",
		pid, model->core->id + 1, model->core->id);
	pthread_mutex_lock(&model->trace.lock);
	for (size_t row = 0; row < model->trace.rows; row++)
		print_execution(stream, model, row, pid);
	dropped = model->trace.dropped;
	pthread_mutex_unlock(&model->trace.lock);
	return dropped;
}

static int write_file(struct vneuron_model *const *models, unsigned int count, const char *path)
{
	struct vn_staged_file file;
	size_t size, dropped = 0;
	char *text = NULL;
	FILE *stream = open_memstream(&text, &size);
	pid_t pid = getpid();
	int err;

	if (!stream)
		return vn_out_of_memory();
	fprintf(stream,
		"{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"vneuron\"}}",
		pid);
	for (unsigned int i = 0; i < count; i++)
		dropped += print_model(stream, models[i], pid);
	fprintf(stream, "\n],\"otherData\":{\"dropped_executions\":%zu}}\n", dropped);

	err = ferror(stream);
	if (fclose(stream) || err)
		err = vn_out_of_memory();
	else
		err = vn_file_stage(&file, path, &(struct vn_blob){ text, size }, 1) ?:
			      vn_file_commit(&file);
	free(text);
	return err;
}

static void drop(struct vn_trace *trace)
{
	pthread_mutex_lock(&trace->lock);
	WRITE_ONCE(trace->active, false);
	free(trace->times);
	trace->times = NULL;
	trace->rows = 0;
	trace->capacity = 0;
	trace->dropped = 0;
	pthread_mutex_unlock(&trace->lock);
}

int vneuron_trace_stop(struct vneuron_model *const *models, unsigned int count, const char *path)
{
	int err = 0;

	for (unsigned int i = 0; i < count && !err; i++) {
		if (vn_is_inherited(models[i]->core->machine))
			err = vn_machine_check(models[i]->core->machine);
		else if (path && !READ_ONCE(models[i]->trace.active))
			err = vn_fail(-EINVAL,
				      "the model is not being traced; start a trace first");
	}
	if (!err && path)
		err = write_file(models, count, path);
	for (unsigned int i = 0; i < count && !err; i++)
		drop(&models[i]->trace);
	return err;
}
