// SPDX-License-Identifier: MIT
/* The load method: gathers a model from its stream, and loads it on the core's worker. */
#include <stdlib.h>

#include "common/atomic.h"
#include "daemon/health.h"
#include "daemon/image.h"
#include "daemon/methods.h"
#include "daemon/model.h"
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
	struct image image;
	bool complete; /* the client has sent its last request */
};

static void free_load(struct load *load)
{
	image_release(&load->image);
	free(load->outcome.details);
	free(load);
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
	if (!code)
		code = status_of(vneuron_model_load(devices.machine, load->model->core->id,
						    load->image.data, load->image.size,
						    &load->model->loaded));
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
	tally_add(&tally.model_sizes, (double)load->image.size);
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
	const struct image *image = &load->image;
	struct group *group = NULL;
	struct owner owner;
	int code;

	if (!image->filled || image->filled != image->size)
		return refuse(INVALID, "%zu bytes came, and neff_size is %zu; send the whole model",
			      image->filled, image->size);
	code = owner_for(peer, load->session, &owner);
	if (!code && load->group)
		code = group_find(peer->uid, load->group, &group);
	if (!code && group && group->implicit)
		code = refuse(INVALID, "group %u was made for one model; create one to share",
			      group->id);
	if (code)
		return code;
	code = model_create(&owner, group, &load->model);
	if (code)
		return code;
	load->model->refs++;
	load->began_ns = vn_clock_ns(CLOCK_MONOTONIC);
	worker_add(&load->model->core->worker, &load->task);
	return 0;
}

/* After each step, with its status. A refused client may be slow to close its call. */
static void advance(struct load *load, int code)
{
	if (!code && load->complete && !image_is_reading(&load->image))
		code = queue(load);
	if (!code)
		return;
	reply_status(load->call, code);
	image_release(&load->image);
}

static void on_read(struct image *image, int code)
{
	advance(container_of(image, struct load, image), code);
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
		return image_expect(&load->image, request->neff_size);
	case CONTENT(NEFF_CHUNK):
		return image_add_chunk(&load->image, request->neff_chunk->chunk.data,
				       request->neff_chunk->chunk.len);
	case CONTENT(NEFF_FILE):
		return image_read_file(&load->image, load->call, request->neff_file, on_read);
	default:
		return 0;
	}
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
		};
	call->state = load;
	if (!load)
		reply_status(call, refuse_for_memory());
}

static void request(struct call *call, const void *message)
{
	advance(call->state, take(call->state, message));
}

static void finished(struct call *call)
{
	struct load *load = call->state;

	load->complete = true;
	advance(load, 0);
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
