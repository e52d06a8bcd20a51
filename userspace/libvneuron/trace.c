// SPDX-License-Identifier: MIT
/* Collects the times of instructions, and writes them in the Trace Event format. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/text.h"
#include "libvneuron/model.h"

/* For each model. A trace that someone forgot must not take the process's memory. */
#define MAX_WORDS (1U << 20)
#define DROPPED UINT64_MAX

struct record {
	u32 execution;
	u32 step;
	u64 times[]; /* as the device writes them */
};

static size_t words_in_record(const struct vneff_step *step)
{
	return sizeof(struct record) / sizeof(u64) + step->count + 1;
}

size_t vn_trace_times_size(const struct vneuron_model *model)
{
	return (min(model->file.instruction_count, VNEURON_MAX_INSTRUCTIONS) + 1UL) * sizeof(u64);
}

static bool make_room(struct vn_trace *trace, size_t words)
{
	size_t capacity = min_t(size_t, 2 * (trace->used + words), MAX_WORDS);
	u64 *grown;

	if (trace->used + words <= trace->capacity)
		return true;
	grown = trace->used + words <= capacity ?
			reallocarray(trace->words, capacity, sizeof(u64)) :
			NULL;
	if (!grown)
		return false;
	trace->words = grown;
	trace->capacity = capacity;
	return true;
}

static void add_record(struct vneuron_model *model, u64 *execution, const struct vneff_step *step,
		       const void *times)
{
	struct vn_trace *trace = &model->trace;
	struct record *record;

	if (!make_room(trace, words_in_record(step))) {
		*execution = DROPPED;
		trace->dropped++;
		return;
	}
	if (!*execution)
		*execution = ++trace->executions;
	record = (struct record *)(trace->words + trace->used);
	record->execution = *execution - 1;
	record->step = step - model->file.steps;
	memcpy(record->times, times, (step->count + 1UL) * sizeof(u64));
	trace->used += words_in_record(step);
}

void vn_trace_add(struct vneuron_model *model, u64 *execution, const struct vneff_step *step,
		  const void *times)
{
	pthread_mutex_lock(&model->trace.lock);
	if (model->trace.active && *execution != DROPPED)
		add_record(model, execution, step, times);
	pthread_mutex_unlock(&model->trace.lock);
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

/* Returns how many words it takes. */
static size_t print_record(FILE *stream, const struct vneuron_model *model,
			   const struct record *record, pid_t pid)
{
	const struct vneff_step *step = &model->file.steps[record->step];

	for (u32 i = 0; i < step->count; i++) {
		u32 instruction = step->where + i;

		fprintf(stream, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%u,", pid,
			model->core->id + 1);
		vn_print_json_microseconds(stream, "ts", record->times[i]);
		vn_print_json_microseconds(stream, "dur", record->times[i + 1] - record->times[i]);
		fputs("\"name\":", stream);
		vn_print_json_string(stream, vn_model_label(model, instruction));
		fprintf(stream, ",\"args\":{\"execution\":%u,\"instruction\":%u}}",
			record->execution, instruction);
	}
	return words_in_record(step);
}

/* Viewers take thread 0 for the idle task, so a core's track is its number plus one. */
static size_t print_model(FILE *stream, struct vneuron_model *model, pid_t pid)
{
	size_t dropped;

	fprintf(stream,
		",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%u,\"name\":\"thread_name\",\"args\":{\"name\":\"core %u\"}}",
		pid, model->core->id + 1, model->core->id);
	pthread_mutex_lock(&model->trace.lock);
	for (size_t at = 0; at < model->trace.used;)
		at += print_record(stream, model, (struct record *)(model->trace.words + at), pid);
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
		err = vn_file_stage(&file, path, &(struct vn_blob){ text, size }, 1);
	if (!err)
		err = vn_file_commit(&file);
	free(text);
	return err;
}

static void drop(struct vn_trace *trace)
{
	pthread_mutex_lock(&trace->lock);
	WRITE_ONCE(trace->active, false);
	free(trace->words);
	trace->words = NULL;
	trace->used = 0;
	trace->executions = 0;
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
