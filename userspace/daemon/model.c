// SPDX-License-Identifier: MIT
#include "daemon/model.h"

#include <stdlib.h>

#include "common/atomic.h"
#include "daemon/ids.h"
#include "daemon/methods.h"
#include "daemon/tally.h"

struct model_list models = TAILQ_HEAD_INITIALIZER(models);
static unsigned int model_count;

static struct model *model_with(u32 id)
{
	struct model *model;

	TAILQ_FOREACH(model, &models, link)
		if (model->id == id)
			return model;
	return NULL;
}

int model_find(uid_t uid, u32 id, struct model **model)
{
	*model = model_with(id);
	if (*model && (*model)->state != MODEL_LOADING && may_touch(uid, &(*model)->owner))
		return 0;
	return refuse(INVALID_HANDLE,
		      "this user has no model %u; " MAYBE_RESTARTED
		      ", so load it again, or see 'neuron-cli list-model'",
		      id);
}

int model_refuse_failed(const struct model *model)
{
	return refuse(FAILED_STATE,
		      "a fault or a reset has ended model %u; unload it and load it again",
		      model->id);
}

int model_create(const struct owner *owner, struct group *group, struct model **result)
{
	struct model *model;
	u32 id;

	if (model_count == MAX_MODELS)
		return refuse(RESOURCE, "the daemon has %d models; unload some", MAX_MODELS);
	if (!group) {
		int code = group_create(owner, 1, &group);

		if (code)
			return code;
		group->implicit = true;
	}
	model = malloc(sizeof(*model));
	if (!model) {
		if (group->implicit)
			group_destroy(group);
		return refuse_for_memory();
	}
	do
		id = ids_next_handle();
	while (model_with(id));
	*model = (struct model){
		.refs = 1,
		.id = id,
		.owner = *owner,
		.group = group,
		.group_id = group->id,
		.core = group->cores,
	};
	TAILQ_INSERT_TAIL(&models, model, link);
	model_count++;
	group->model_count++;
	*result = model;
	return 0;
}

void model_put(struct model *model)
{
	if (--model->refs)
		return;
	vneuron_model_unload(model->loaded);
	free(model);
}

void model_remove(struct model *model)
{
	struct group *group = model->group;

	WRITE_ONCE(model->group, NULL);
	TAILQ_REMOVE(&models, model, link);
	model_count--;
	group->model_count--;
	if (group->implicit)
		group_destroy(group);
	tally.unloads += model->state != MODEL_LOADING;
	model_put(model);
}

void models_release(const struct owner *scope)
{
	for_each_safely(model, &models)
		if (is_within(&model->owner, scope) || is_within(&model->group->owner, scope))
			model_remove(model);
	groups_release(scope);
}

static int start_model(struct model *model)
{
	struct model *other;

	if (model->state == MODEL_FAILED)
		return model_refuse_failed(model);
	TAILQ_FOREACH(other, &models, link)
		if (other != model && other->group == model->group && other->state == MODEL_READY)
			return refuse(FAIL,
				      "group %u runs one model at a time; stop model %u first",
				      model->group->id, other->id);
	tally.starts += model->state != MODEL_READY;
	model->state = MODEL_READY;
	return 0;
}

static void start(struct call *call, const void *message)
{
	const Nrt__StartRequest *request = message;
	struct model *model;
	int code = model_find(call->peer->uid, id_of(request->h_nn), &model);

	if (!code)
		code = start_model(model);
	reply_status(call, code);
}

/* What is queued already still runs, and before anything that another model queues. */
static void stop(struct call *call, const void *message)
{
	const Nrt__StopRequest *request = message;
	struct model *model;
	int code = model_find(call->peer->uid, id_of(request->h_nn), &model);

	if (!code && model->state == MODEL_READY) {
		model->state = MODEL_STANDBY;
		tally.stops++;
	}
	reply_status(call, code);
}

static void unload(struct call *call, const void *message)
{
	const Nrt__UnloadRequest *request = message;
	struct model *model;
	int code = model_find(call->peer->uid, id_of(request->h_nn), &model);

	if (!code && model->state == MODEL_READY && !model->group->implicit)
		code = refuse(FAIL, "model %u is started; stop it first", model->id);
	if (!code)
		model_remove(model);
	reply_status(call, code);
}

static void unload_all(struct call *call, const void *request)
{
	models_release(&(struct owner){ call->peer->uid });
	reply_status(call, 0);
}

const struct method model_methods[] = {
	NMGR("start", .request = start),
	NMGR("stop", .request = stop, .while_draining = true),
	NMGR("unload", .request = unload, .while_draining = true),
	NMGR("unload_all", .request = unload_all, .while_draining = true),
	{},
};
