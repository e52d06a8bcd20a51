// SPDX-License-Identifier: MIT
#include "libnrt/rank.h"

#include <pthread.h>
#include <stdlib.h>

#include "libnrt/settings.h"
#include "nrt/nrt_experimental.h"
#include "nrt/nrt_vneuron.h"

/* Guards @ranks, which is by core and has a reference to each. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rt_rank *ranks[VN_MAX_LISTED_CORES];

void rt_warn_of_waiting(const char *message)
{
	rt_log(RT_WARN, "CCOM", "%s", message);
}

void rt_rank_put(struct rt_rank *rank)
{
	if (!rank || !refcount_dec_and_test(&rank->refs))
		return;
	vneuron_world_free(rank->world);
	free(rank);
}

void rt_forget_ranks(void)
{
	pthread_mutex_lock(&lock);
	for (size_t core = 0; core < ARRAY_SIZE(ranks); core++) {
		rt_rank_put(ranks[core]);
		ranks[core] = NULL;
	}
	pthread_mutex_unlock(&lock);
}

static NRT_STATUS choose_core(const struct rt_runtime *runtime, u32 number, s32 *core)
{
	for (s32 each = (s32)runtime->cores.count; each--;) {
		if (!ranks[each] || ranks[each]->number == number)
			*core = each;
		if (ranks[each] && ranks[each]->number == number)
			break;
	}
	if (*core >= 0)
		return NRT_SUCCESS;
	return vn_fail(
		NRT_LOAD_NOT_ENOUGH_NC,
		"no core is left for rank %u, of the %u that this process holds; give it one for each rank",
		number, runtime->cores.count);
}

static NRT_STATUS create(const struct rt_runtime *runtime, unsigned int core, u32 number,
			 u32 world_size)
{
	const struct vneuron_rank settings = { number, world_size, .warn = rt_warn_of_waiting };
	struct rt_rank *rank = calloc(1, sizeof(*rank));
	NRT_STATUS status;

	if (!rank)
		return rt_out_of_memory();
	*rank = (struct rt_rank){ .core = core, number, world_size };
	refcount_set(&rank->refs, 1);
	status = rt_read_timeout(&rank->timeout_ms) ?:
			 rt_status(vneuron_world_create(runtime->machine, runtime->cores.ids[core],
							&settings, &rank->world));
	if (status)
		free(rank);
	else
		ranks[core] = rank;
	return status;
}

static NRT_STATUS take(unsigned int core, u32 number, u32 world_size, struct rt_rank **result)
{
	struct rt_rank *rank = ranks[core];

	if (!rank)
		return vn_fail(NRT_INVALID,
			       "core %u is no rank yet; call nrt_cc_global_comm_init() first",
			       core);
	if (rank->number != number || rank->world_size < world_size || number >= world_size)
		return vn_fail(
			NRT_INVALID,
			"core %u is rank %u of %u until nrt_close(), and so not rank %u of %u; "
			"use another core, or join the largest world first",
			core, rank->number, rank->world_size, number, world_size);
	refcount_inc(&rank->refs);
	*result = rank;
	return NRT_SUCCESS;
}

NRT_STATUS rt_rank_get(const struct rt_runtime *runtime, s64 core, u32 number, u32 world_size,
		       struct rt_rank **rank)
{
	NRT_STATUS status;

	pthread_mutex_lock(&lock);
	status = rt_check_core(runtime, core) ?: take(core, number, world_size, rank);
	pthread_mutex_unlock(&lock);
	return status;
}

static NRT_STATUS find_or_create(const struct rt_runtime *runtime, s32 core, u32 number,
				 u32 world_size, struct rt_rank **rank)
{
	NRT_STATUS status;

	pthread_mutex_lock(&lock);
	status = core == -1 ? choose_core(runtime, number, &core) : rt_check_core(runtime, core);
	if (!status && !ranks[core])
		status = create(runtime, core, number, world_size);
	if (!status)
		status = take(core, number, world_size, rank);
	pthread_mutex_unlock(&lock);
	return status;
}

/* So that the caller can try again. */
static void forget(unsigned int core, const struct rt_rank *rank)
{
	pthread_mutex_lock(&lock);
	if (ranks[core] == rank) {
		rt_rank_put(ranks[core]);
		ranks[core] = NULL;
	}
	pthread_mutex_unlock(&lock);
}

NRT_STATUS rt_rank_join(s32 core, u32 number, u32 world_size, struct rt_rank **result)
{
	struct rt_rank *rank;
	NRT_STATUS status = rt_with(runtime,
				    find_or_create(runtime, core, number, world_size, &rank));

	if (status)
		return status;
	status = READ_ONCE(rank->has_joined) ? NRT_SUCCESS :
					       rt_status(vneuron_world_join(rank->world));
	if (status) {
		forget(rank->core, rank);
		rt_rank_put(rank);
		return rt_blame_close(status);
	}
	WRITE_ONCE(rank->has_joined, true);
	*result = rank;
	return NRT_SUCCESS;
}

NRT_STATUS rt_rank_run(const struct rt_rank *rank, struct vneuron_collective collective)
{
	NRT_STATUS status;

	collective.timeout_ms = rank->timeout_ms ?: collective.timeout_ms;
	status = rt_status(vneuron_world_run(rank->world, &collective));
	return status ? rt_blame_close(status) : NRT_SUCCESS;
}

/* With no @collective, it only joins. */
static NRT_STATUS join_and_run(s32 core, u32 number, u32 world_size,
			       struct vneuron_collective *collective)
{
	struct rt_rank *rank;
	NRT_STATUS status = rt_rank_join(core, number, world_size, &rank);

	if (status)
		return status;
	if (collective) {
		collective->group_size = collective->group_size ?: world_size;
		status = rt_rank_run(rank, *collective);
	}
	rt_rank_put(rank);
	return status;
}

NRT_STATUS nrt_build_global_comm(int32_t core, uint32_t rank, uint32_t world_size)
{
	return rt_report(join_and_run(core, rank, world_size, NULL));
}

NRT_STATUS nrt_cc_global_comm_init(uint32_t core, uint32_t rank, uint32_t world_size)
{
	return rt_report(join_and_run((s32)core, rank, world_size, NULL));
}

NRT_STATUS nrt_cc_create_stream(uint32_t stream)
{
	NRT_STATUS status = rt_check();

	if (!status && stream > 1)
		status = vn_fail(NRT_RESOURCE,
				 "a core has one stream of collectives; put all on queue 0");
	return rt_report(status);
}

NRT_STATUS nrt_barrier(int32_t core, uint32_t rank, uint32_t world_size)
{
	return rt_report(join_and_run(core, rank, world_size,
				      &(struct vneuron_collective){ VNEURON_BARRIER }));
}

NRT_STATUS nrt_all_gather(int32_t core, uint32_t rank, uint32_t world_size, uint32_t size,
			  void *input, void *output)
{
	struct vneuron_collective gather = { VNEURON_ALL_GATHER, VNEURON_DTYPE_UINT8, size, input,
					     output };

	return rt_report(join_and_run(core, rank, world_size, &gather));
}

NRT_STATUS nrt_vneuron_collective(int32_t core, uint32_t rank, uint32_t world_size,
				  const struct vneuron_collective *collective)
{
	struct vneuron_collective copy;

	if (!collective)
		return rt_report(rt_null("the collective"));
	copy = *collective;
	return rt_report(join_and_run(core, rank, world_size, &copy));
}
