// SPDX-License-Identifier: MIT
/* The load method: gathers a model from its stream, and loads it on the core's worker. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/atomic.h"
#include "daemon/health.h"
#include "daemon/methods.h"
#include "daemon/model.h"
#include "daemon/rpc/budget.h"
#include "daemon/tally.h"

#define CONTENT(name) NRT__LOAD_REQUEST__CONTENT_##name

struct load {
	struct task task;
	struct call *call;   /* NULL once the client has gone */
	struct model *model; /* with a reference, from when the task is queued */
	struct outcome outcome;
	u64 began_ns;

	u32 group;
	u64 session;
	unsigned int timeout_seconds;
	unsigned int queue_size;
	u64 size;
	struct evbuffer *bytes;
	int file; /* or -1 */
};

static void free_load(struct load *load)
{
	if (load->file >= 0)
		close(load->file);
	budget_buffer_free(load->bytes);
	free(load->outcome.details);
	free(load);
}

static int take_size(struct load *load, u64 size)
{
	if (size > BUDGET_BYTES)
		return refuse(RESOURCE, "a model of %s is past the limit of %s; split it",
			      vn_size_text(size).s, vn_size_text(BUDGET_BYTES).s);
	load->size = size;
	return 0;
}

static int take_parameters(struct load *load, const Nrt__ModelParams *parameters)
{
	u32 timeout = parameters->timeout ? parameters->timeout->data : 0;
	u32 queue_size = parameters->ninfer ? parameters->ninfer->data : 0;

	if (queue_size > MAX_QUEUE_SIZE)
		return refuse(INVALID, "ninfer is %u; make it at most %d", queue_size,
			      MAX_QUEUE_SIZE);
	load->timeout_seconds = min(timeout, MAX_TIMEOUT_SECONDS) ?: load->timeout_seconds;
	load->queue_size = queue_size ?: load->queue_size;
	return 0;
}

static int take_chunk(struct load *load, const ProtobufCBinaryData *chunk)
{
	if (load->file >= 0)
		return refuse(INVALID, "the model came as a file already; send chunks or one file");
	if (evbuffer_get_length(load->bytes) + chunk->len > load->size)
		return refuse(INVALID,
			      "the chunks come to more than neff_size, %llu; send that first",
			      load->size);
	if (!budget_holds())
		return NERR(RESOURCE);
	return evbuffer_add(load->bytes, chunk->data, chunk->len) ? refuse_for_memory() : 0;
}

static int take_file(struct load *load, const char *path)
{
	struct stat status;

	if (load->file >= 0 || evbuffer_get_length(load->bytes))
		return refuse(INVALID, "the model has come already; send chunks or one file");
	load->file = peer_open(load->call->peer, path, PEER_READ);
	if (load->file < 0) {
		vn_error_append("; give an absolute path, or send the model's bytes");
		return NERR(INVALID);
	}
	return take_size(load, fstat(load->file, &status) ? 0 : status.st_size);
}

static int take(struct load *load, const Nrt__LoadRequest *request)
{
	switch (request->content_case) {
	case CONTENT(H_EG):
		load->group = request->h_eg->id;
		return 0;
	case CONTENT(SESSION_ID):
		load->session = request->session_id;
		return 0;
	case CONTENT(MODEL_PARAMS):
		return take_parameters(load, request->model_params);
	case CONTENT(NEFF_SIZE):
		return take_size(load, request->neff_size);
	case CONTENT(NEFF_CHUNK):
		return take_chunk(load, &request->neff_chunk->chunk);
	case CONTENT(NEFF_FILE):
		return take_file(load, request->neff_file);
	default:
		return 0;
	}
}

/* Read, and not mapped, since its owner could shrink it meanwhile. */
static int load_file(struct load *load)
{
	char *bytes = malloc(load->size + 1);
	ssize_t got = 1;
	size_t size;
	int code;

	if (!bytes)
		return refuse_for_memory();
	for (size = 0; size < load->size && got > 0; size += max_t(ssize_t, got, 0))
		got = read(load->file, bytes + size, load->size - size);
	code = status_of(vneuron_model_load(devices.machine, load->model->core->id, bytes, size,
					    &load->model->loaded));
	free(bytes);
	return code;
}

static int load_chunks(struct load *load)
{
	const void *bytes = evbuffer_pullup(load->bytes, -1);

	if (!bytes)
		return refuse_for_memory();
	return status_of(vneuron_model_load(devices.machine, load->model->core->id, bytes,
					    load->size, &load->model->loaded));
}

/* Clients have no method for a reset, so loading again is how they recover from a fault. */
static int mend_core(const struct core *core)
{
	struct drm_vneuron_counters counters;
	int err = core_counters(core, &counters);

	if (!err && counters.health)
		err = vneuron_reset_core(devices.machine, core->id);
	return status_of(err);
}

static void work(struct task *task)
{
	struct load *load = container_of(task, struct load, task);
	int code;

	if (!READ_ONCE(load->model->group))
		return;
	code = mend_core(load->model->core);
	code = code ?: load->file >= 0 ? load_file(load) : load_chunks(load);
	outcome_set(&load->outcome, code);
}

static void commission(const struct load *load)
{
	struct model *model = load->model;

	vneuron_model_set_timeout(model->loaded, load->timeout_seconds * 1000);
	vneuron_model_check_nan(model->loaded, true);
	model->queue_size = load->queue_size;
	model->state = model->group->implicit ? MODEL_READY : MODEL_STANDBY;
	tally.loads++;
	tally.starts += model->group->implicit;
	tally_add(&tally.model_sizes, (double)load->size);
	tally_add_ns(&tally.load_latencies, vn_clock_ns(CLOCK_MONOTONIC) - load->began_ns);
}

static void done(struct task *task)
{
	struct load *load = container_of(task, struct load, task);
	Nrt__LoadResponse response = NRT__LOAD_RESPONSE__INIT;
	struct model *model = load->model;
	Nrt__HNn handle = NRT__H_NN__INIT;
	int code;

	if (load->outcome.code == NERR(HW_ERROR))
		health_recheck();
	code = model->group ? outcome_get(&load->outcome) :
			      refuse(INVALID_HANDLE, "its group or session ended during the load");
	if (!code && load->call) {
		commission(load);
		handle.id = model->id;
		response.h_nn = &handle;
	}
	if (load->call) {
		load->call->state = NULL;
		reply(load->call, &response, code);
	}
	if (model->group && !response.h_nn)
		model_remove(model);
	model_put(model);
	free_load(load);
}

static int queue(struct load *load)
{
	const struct peer *peer = load->call->peer;
	size_t size = evbuffer_get_length(load->bytes);
	struct group *group = NULL;
	struct owner owner;
	int code;

	if (load->file < 0 && (!size || size != load->size))
		return refuse(INVALID,
			      "%zu bytes came, and neff_size is %llu; send the whole model", size,
			      load->size);
	code = owner_for(peer, load->session, &owner);
	if (!code && load->group)
		code = group_find(peer->uid, load->group, &group);
	if (!code && group && group->implicit)
		code = refuse(INVALID, "group %u was made for one model; create one to share",
			      group->id);
	code = code ?: model_create(&owner, group, &load->model);
	if (code)
		return code;
	load->model->refs++;
	load->began_ns = vn_clock_ns(CLOCK_MONOTONIC);
	worker_add(&load->model->core->worker, &load->task);
	return 0;
}

static void opened(struct call *call)
{
	struct load *load = malloc(sizeof(*load));

	if (load)
		*load = (struct load){
			.task = { .work = work, .done = done },
			.call = call,
			.timeout_seconds = config.timeout_seconds,
			.queue_size = config.queue_size,
			.bytes = budget_buffer_new(),
			.file = -1,
		};
	call->state = load;
	if (!load || !load->bytes)
		reply_status(call, refuse_for_memory());
}

static void request(struct call *call, const void *message)
{
	int code = take(call->state, message);

	if (code)
		reply_status(call, code);
}

static void finished(struct call *call)
{
	int code = queue(call->state);

	if (code)
		reply_status(call, code);
}

static void closed(struct call *call)
{
	struct load *load = call->state;

	if (load && load->model)
		load->call = NULL;
	else if (load)
		free_load(load);
}

const struct method load_methods[] = {
	NMGR("load", opened, request, finished, closed),
	{},
};
