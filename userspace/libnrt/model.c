// SPDX-License-Identifier: MIT
#include "libnrt/model.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "libnrt/events.h"
#include "libnrt/inspect.h"
#include "libnrt/rank.h"
#include "libnrt/settings.h"
#include "libnrt/state.h"
#include "nrt/nrt_vneuron.h"

/* Far from the small numbers that a wrong argument tends to be. */
#define FIRST_HANDLE 0x4e520000

/* Guards the next three. @models is a tsearch() tree that holds a reference to each. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *models;
static uintptr_t next_handle = FIRST_HANDLE;
/* By core. Loads under way count, so that those of several threads spread out too. */
static unsigned int models_on[VN_MAX_LISTED_CORES];

atomic64_t rt_calls_on_models;

/* The parent's threads may still look for their models just after a close. */
static void unlock_in_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static __attribute__((constructor)) void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, unlock_in_child);
}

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
	return status ? rt_blame_close(status) : NRT_SUCCESS;
}

void rt_model_put(struct rt_model *model)
{
	if (!refcount_dec_and_test(&model->refs))
		return;
	for (unsigned int i = 0; i < model->count; i++)
		vneuron_model_unload(model->replicas[i]);
	vneuron_replicas_free(model->choice);
	pthread_mutex_destroy(&model->state_lock);
	free(model->cores);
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
	memset(models_on, 0, sizeof(models_on));
	pthread_mutex_unlock(&lock);
}

static NRT_STATUS publish(struct rt_model *model, nrt_model_t **handle, u64 start_ns)
{
	bool added;

	pthread_mutex_lock(&lock);
	model->handle = next_handle++;
	added = tsearch(model, &models, by_handle);
	if (added) {
		*handle = (nrt_model_t *)model->handle;
		rt_event_end(&(struct rt_event){ RT_EVENT_LOAD, model->first_core, start_ns,
						 .model = model->handle,
						 .name = vneuron_model_name(model->replicas[0]) });
	}
	pthread_mutex_unlock(&lock);
	return added ? NRT_SUCCESS : rt_out_of_memory();
}

static NRT_STATUS check_cores(const struct rt_runtime *runtime, s32 core, s32 count)
{
	if (core < -1 || count < -1 || !count)
		return vn_fail(NRT_INVALID,
			       "core %d with a count of %d names no cores; pass -1 for either to "
			       "let the runtime choose",
			       core, count);
	if ((s64)max(core, 0) + max(count, 1) <= runtime->cores.count)
		return NRT_SUCCESS;
	if (rt_need_cores(runtime, NRT_LOAD_NOT_ENOUGH_NC))
		return NRT_LOAD_NOT_ENOUGH_NC;
	return vn_fail(NRT_LOAD_NOT_ENOUGH_NC,
		       "cannot load on %d core%s from core %d: this process holds cores 0 to "
		       "%u; ask for those, or pass -1",
		       max(count, 1), count > 1 ? "s" : "", max(core, 0), runtime->cores.count - 1);
}

/* Where the lowest of the runs of @count cores with the fewest models starts. */
static unsigned int emptiest_cores(const struct rt_runtime *runtime, unsigned int count)
{
	unsigned int best = 0;
	u64 fewest = UINT64_MAX;

	for (unsigned int first = 0; first + count <= runtime->cores.count; first++) {
		u64 sum = 0;

		for (unsigned int i = 0; i < count; i++)
			sum += models_on[first + i];
		if (sum < fewest) {
			fewest = sum;
			best = first;
		}
	}
	return best;
}

static void count_on_cores(const struct rt_model *model, int change)
{
	for (unsigned int i = 0; i < model->count * model->stages; i++)
		models_on[model->first_core + i] += change;
}

/* A .vneff's bytes, or else its file. */
struct source {
	const void *vneff;
	size_t size;
	int fd;
	const struct vneuron_model *lender;
	struct vneuron_world *world; /* NULL if it has none, or each replica is its own */
	u32 world_size;
};

static int load_replica(const struct rt_runtime *runtime, const unsigned int *cores,
			unsigned int stages, const struct source *source,
			struct vneuron_model **replica)
{
	if (source->lender && stages == 1)
		return vneuron_model_load_file(runtime->machine, *cores, source->fd, source->lender,
					       replica);
	return vneuron_model_load_stages(runtime->machine, cores, stages, source->vneff,
					 source->size, source->fd, replica);
}

static int give_world(const struct rt_runtime *runtime, unsigned int core,
		      const struct source *source, struct vneuron_model *replica)
{
	struct vneuron_world *own = NULL;
	int err;

	if (source->world)
		return vneuron_model_set_world(replica, source->world, source->world_size);
	err = vneuron_world_create(runtime->machine, core, &(struct vneuron_rank){ 0, 1 }, &own) ?:
		      vneuron_world_join(own)							 ?:
		      vneuron_model_set_world(replica, own, 1);
	vneuron_world_free(own);
	return err;
}

static NRT_STATUS load_replicas(const struct rt_runtime *runtime, struct rt_model *model,
				const struct source *source)
{
	u32 timeout_ms;
	NRT_STATUS status = rt_read_timeout(&timeout_ms);

	if (status)
		return status;
	model->cores = calloc((size_t)model->count * model->stages, sizeof(*model->cores));
	if (!model->cores || vneuron_replicas_create(model->count, &model->choice))
		return rt_out_of_memory();
	for (unsigned int i = 0; i < model->count; i++) {
		const unsigned int *cores =
			&runtime->cores.ids[model->first_core + i * model->stages];
		unsigned int core = *cores;
		int err = load_replica(runtime, cores, model->stages, source, &model->replicas[i]);

		if (!err && source->world_size)
			err = give_world(runtime, core, source, model->replicas[i]);
		if (err)
			return rt_status(err);
		if (model->count > 1 && rt_has_state(model))
			return vn_fail(
				NRT_INVALID,
				"the model has state, which %u replicas cannot share; load it "
				"with a core count of 1, once for each stream",
				model->count);
		memcpy(model->cores + i * model->stages, cores, model->stages * sizeof(*cores));
		vneuron_model_set_timeout(model->replicas[i], timeout_ms);
		vneuron_model_check_nan(model->replicas[i], runtime->check_nan);
	}
	return NRT_SUCCESS;
}

static NRT_STATUS check_stages(const struct rt_runtime *runtime, s32 core, s32 count, s32 stages)
{
	if (stages == 1 || (count == -1 ? max(core, 0) + stages <= (s32)runtime->cores.count :
					  count % stages == 0))
		return NRT_SUCCESS;
	return vn_fail(
		count > stages ? NRT_INVALID : NRT_LOAD_NOT_ENOUGH_NC,
		"the model is a pipeline of %d cores, and is given %d; hold so many, and pass a count of -1 "
		"or a multiple, or compile it for fewer",
		stages, count == -1 ? (s32)runtime->cores.count - max(core, 0) : count);
}

static NRT_STATUS load(const struct rt_runtime *runtime, const struct source *source, s32 *core,
		       s32 core_count, nrt_model_t **handle)
{
	u64 start_ns = rt_event_start();
	/* If that fails, so will the load, which the device counts. */
	s32 stages = max(vneuron_count_stages(source->vneff, source->size, source->fd), 1);
	unsigned int count = max(core_count, stages), first;
	struct rt_model *model;
	NRT_STATUS status;

	if (!handle)
		return rt_null("the place for the handle");
	status = check_cores(runtime, *core, core_count) ?:
			 check_stages(runtime, *core, core_count, stages);
	if (status)
		return status;
	model = calloc(1, sizeof(*model) + count * sizeof(struct vneuron_model *));
	if (!model)
		return rt_out_of_memory();
	refcount_set(&model->refs, 1);
	pthread_mutex_init(&model->state_lock, NULL);
	model->epoch = runtime->epoch;
	model->machine = runtime->machine;
	model->count = count / stages;
	model->stages = stages;

	pthread_mutex_lock(&lock);
	first = *core == -1 ? emptiest_cores(runtime, count) : (unsigned int)*core;
	model->first_core = first;
	count_on_cores(model, 1);
	pthread_mutex_unlock(&lock);

	status = load_replicas(runtime, model, source);
	if (!status)
		status = publish(model, handle, start_ns);
	if (status) {
		pthread_mutex_lock(&lock);
		count_on_cores(model, -1);
		pthread_mutex_unlock(&lock);
		rt_model_put(model);
		return status;
	}
	rt_log(RT_INFO, "nrt_load", "model %p is on %u core%s from core %u", *handle, count,
	       count > 1 ? "s" : "", first);
	*core = (s32)first;
	return NRT_SUCCESS;
}

static NRT_STATUS load_bytes(const struct rt_runtime *runtime, const void *vneff, size_t size,
			     s32 core, s32 core_count, nrt_model_t **handle)
{
	if (!vneff)
		return rt_null("the model's buffer");
	return load(runtime, &(struct source){ vneff, size }, &core, core_count, handle);
}

NRT_STATUS nrt_load(const void *vneff, size_t size, int32_t core, int32_t core_count,
		    nrt_model_t **handle)
{
	return rt_report(
		rt_with(runtime, load_bytes(runtime, vneff, size, core, core_count, handle)));
}

static NRT_STATUS load_file(int fd, s32 *core, const struct vneuron_model *lender,
			    nrt_model_t **handle)
{
	const struct source source = { .fd = fd, .lender = lender };

	if (!core)
		return rt_null("the place of the core");
	return rt_with(runtime, load(runtime, &source, core, -1, handle));
}

NRT_STATUS nrt_vneuron_load_file(int fd, int32_t *core, const nrt_model_t *lender,
				 nrt_model_t **handle)
{
	if (!lender)
		return rt_report(load_file(fd, core, NULL, handle));
	return rt_report(
		rt_with_model(base, lender, load_file(fd, core, base->replicas[0], handle)));
}

static NRT_STATUS load_rank(struct source source, s32 core, s32 core_count, u32 number,
			    nrt_model_t **handle)
{
	NRT_STATUS status = rt_check();
	struct rt_rank *rank;

	if (status)
		return status;
	if (!source.vneff || !handle)
		return rt_null(handle ? "the model's buffer" : "the place for the handle");
	if (source.world_size == 1 && !number)
		return rt_with(runtime, load(runtime, &source, &core, core_count, handle));
	if (core_count != -1 && core_count != 1)
		return vn_fail(NRT_INVALID, "a rank is one core, not %d; pass a core count of -1",
			       core_count);

	status = rt_rank_join(core, number, source.world_size, &rank);
	if (status)
		return status;
	source.world = rank->world;
	core = (s32)rank->core;
	status = rt_with(runtime, load(runtime, &source, &core, 1, handle));
	rt_rank_put(rank);
	return status;
}

NRT_STATUS nrt_load_collectives(const void *vneff, size_t size, int32_t core, int32_t core_count,
				uint32_t rank, uint32_t world_size, nrt_model_t **handle)
{
	const struct source source = { vneff, size, .world_size = world_size };

	return rt_report(load_rank(source, core, core_count, rank, handle));
}

NRT_STATUS nrt_unload(nrt_model_t *handle)
{
	struct rt_event event = { RT_EVENT_UNLOAD, .start_ns = rt_event_start(),
				  .model = (uintptr_t)handle };
	NRT_STATUS status = rt_check();
	struct rt_model *model;

	if (status)
		return rt_report(status);
	pthread_mutex_lock(&lock);
	status = find(handle, &model);
	if (!status) {
		tdelete(model, &models, by_handle);
		count_on_cores(model, -1);
	}
	pthread_mutex_unlock(&lock);
	if (status)
		return rt_report(status);
	event.core = model->first_core;
	rt_inspect_unload(model);
	rt_model_put(model);
	rt_event_end(&event);
	rt_log(RT_INFO, __func__, "model %p is unloaded", handle);
	return NRT_SUCCESS;
}
