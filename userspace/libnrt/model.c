// SPDX-License-Identifier: MIT
#include "libnrt/model.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* Far from the small numbers that a wrong argument tends to be. */
#define FIRST_HANDLE 0x4e520000

/* Guards @models, a tsearch() tree that holds a reference to each, and @next_handle. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *models;
static uintptr_t next_handle = FIRST_HANDLE;

static int by_handle(const void *a, const void *b)
{
	const struct rt_model *left = a, *right = b;

	return (left->handle > right->handle) - (left->handle < right->handle);
}

static NRT_STATUS find(const nrt_model_t *handle, struct rt_model **model)
{
	struct rt_model key = { .handle = (uintptr_t)handle };
	struct rt_model **node = tfind(&key, &models, by_handle);

	if (!node)
		return vn_fail(NRT_INVALID_HANDLE,
			       "%p is not a loaded model; pass a handle from nrt_load(), before "
			       "nrt_unload() or nrt_close() ends it",
			       handle);
	*model = *node;
	return NRT_SUCCESS;
}

NRT_STATUS rt_model_get(const nrt_model_t *handle, struct rt_model **model)
{
	NRT_STATUS status = rt_check();

	if (status)
		return status;
	pthread_mutex_lock(&lock);
	status = find(handle, model);
	if (!status)
		refcount_inc(&(*model)->refs);
	pthread_mutex_unlock(&lock);
	/* A close may have emptied the tree since the first look. */
	return status ? rt_check() ?: status : NRT_SUCCESS;
}

void rt_model_put(struct rt_model *model)
{
	if (!refcount_dec_and_test(&model->refs))
		return;
	vneuron_model_unload(model->loaded);
	free(model);
}

static void put_node(void *model)
{
	rt_model_put(model);
}

void rt_unload_all(void)
{
	pthread_mutex_lock(&lock);
	tdestroy(models, put_node);
	models = NULL;
	pthread_mutex_unlock(&lock);
}

static NRT_STATUS publish(struct rt_model *model, nrt_model_t **handle)
{
	bool added;

	pthread_mutex_lock(&lock);
	model->handle = next_handle++;
	added = tsearch(model, &models, by_handle);
	if (added)
		*handle = (nrt_model_t *)model->handle;
	pthread_mutex_unlock(&lock);
	return added ? NRT_SUCCESS : rt_out_of_memory();
}

static NRT_STATUS choose_core(const struct rt_runtime *runtime, s32 core, s32 count,
			      unsigned int *chosen)
{
	static atomic64_t turns;

	if (core < -1 || count < -1 || !count)
		return vn_fail(NRT_INVALID,
			       "core %d with a count of %d names no cores; pass -1 for either to "
			       "let the runtime choose",
			       core, count);
	if ((s64)max(core, 0) + max(count, 1) > runtime->core_count)
		return vn_fail(
			NRT_LOAD_NOT_ENOUGH_NC,
			"cannot load on %d core%s from core %d: this process holds cores 0 to "
			"%u; ask for those, or pass -1",
			max(count, 1), count > 1 ? "s" : "", max(core, 0), runtime->core_count - 1);
	if (core == -1)
		core = (atomic64_add_return(1, &turns) - 1) % runtime->core_count;
	*chosen = runtime->first_core + core;
	return NRT_SUCCESS;
}

static NRT_STATUS load(const struct rt_runtime *runtime, const void *vneff, size_t size, s32 core,
		       s32 core_count, nrt_model_t **handle)
{
	struct rt_model *model;
	unsigned int chosen;
	NRT_STATUS status;

	if (!vneff || !handle)
		return rt_null(vneff ? "the place for the handle" : "the model's buffer");
	status = choose_core(runtime, core, core_count, &chosen);
	if (status)
		return status;
	model = calloc(1, sizeof(*model));
	if (!model)
		return rt_out_of_memory();
	refcount_set(&model->refs, 1);
	model->epoch = runtime->epoch;

	status = rt_status(
		vneuron_model_load(runtime->machine, chosen, vneff, size, &model->loaded));
	if (!status)
		status = publish(model, handle);
	if (status)
		rt_model_put(model);
	return status;
}

NRT_STATUS nrt_load(const void *vneff, size_t size, int32_t core, int32_t core_count,
		    nrt_model_t **handle)
{
	const struct rt_runtime *runtime;
	NRT_STATUS status = rt_enter(&runtime);

	if (!status) {
		status = load(runtime, vneff, size, core, core_count, handle);
		rt_leave();
	}
	return rt_report(status);
}

NRT_STATUS nrt_unload(nrt_model_t *handle)
{
	NRT_STATUS status = rt_check();
	struct rt_model *model;

	if (status)
		return rt_report(status);
	pthread_mutex_lock(&lock);
	status = find(handle, &model);
	if (!status)
		tdelete(model, &models, by_handle);
	pthread_mutex_unlock(&lock);
	if (!status)
		rt_model_put(model);
	return rt_report(status);
}
