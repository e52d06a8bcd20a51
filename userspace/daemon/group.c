// SPDX-License-Identifier: MIT
#include "daemon/group.h"

#include <stdlib.h>

#include "common/atomic.h"
#include "daemon/ids.h"
#include "daemon/methods.h"

static TAILQ_HEAD(, group) groups = TAILQ_HEAD_INITIALIZER(groups);

static struct group *group_with(u32 id)
{
	struct group *group;

	TAILQ_FOREACH(group, &groups, link)
		if (group->id == id)
			return group;
	return NULL;
}

int group_find(uid_t uid, u32 id, struct group **group)
{
	*group = group_with(id);
	if (*group && may_touch(uid, &(*group)->owner))
		return 0;
	return refuse(INVALID_HANDLE,
		      "this user has no group %u; " MAYBE_RESTARTED
		      ", so create it again, or see 'neuron-cli list-ncg'",
		      id);
}

/* The first run of @wanted free cores, or else the longest. Returns its length. */
static unsigned int find_run(unsigned int wanted, struct core **start)
{
	unsigned int length = 0, longest = 0;

	for (unsigned int i = 0; i < devices.core_count && (!wanted || longest < wanted); i++) {
		length = devices.cores[i].group_id || devices.cores[i].gone ? 0 : length + 1;
		if (length > longest) {
			longest = length;
			*start = &devices.cores[i + 1 - length];
		}
	}
	return longest;
}

static void mark_cores(const struct group *group, u32 id)
{
	for (unsigned int i = 0; i < group->core_count; i++)
		WRITE_ONCE(group->cores[i].group_id, id);
}

int group_create(const struct owner *owner, unsigned int core_count, struct group **result)
{
	struct core *start = NULL;
	unsigned int length = find_run(core_count, &start);
	struct group *group;
	u32 id;

	if (!length || length < core_count)
		return refuse(
			RESOURCE_NC,
			"a group needs %u of this daemon's %u cores in a row, and the longest "
			"free run is %u; 'neuron-cli list-ncg' shows the other groups",
			core_count ?: 1, devices.core_count, length);
	group = malloc(sizeof(*group));
	if (!group)
		return refuse_for_memory();
	do
		id = ids_next_handle();
	while (group_with(id));
	*group = (struct group){ .id = id, .owner = *owner, .cores = start, .core_count = length };
	TAILQ_INSERT_TAIL(&groups, group, link);
	mark_cores(group, id);
	*result = group;
	return 0;
}

void group_destroy(struct group *group)
{
	mark_cores(group, 0);
	TAILQ_REMOVE(&groups, group, link);
	free(group);
}

void groups_release(const struct owner *scope)
{
	for_each_safely(group, &groups)
		if (is_within(&group->owner, scope))
			group_destroy(group);
}

static void create_eg(struct call *call, const void *message)
{
	Nrt__CreateEgResponse response = NRT__CREATE_EG_RESPONSE__INIT;
	const Nrt__CreateEgRequest *request = message;
	Nrt__HEg handle = NRT__H_EG__INIT;
	struct group *group = NULL;
	struct owner owner;
	int code = owner_for(call->peer, request->session_id, &owner);

	if (!code)
		code = group_create(&owner, request->nc_count, &group);
	if (!code) {
		handle.id = group->id;
		response.h_eg = &handle;
		response.nc_count = group->core_count;
	}
	reply(call, &response, code);
}

static void destroy_eg(struct call *call, const void *message)
{
	const Nrt__DestroyEgRequest *request = message;
	struct group *group;
	int code = group_find(call->peer->uid, id_of(request->h_eg), &group);

	if (!code && group->model_count)
		code = refuse(FAIL, "group %u still has models; unload them first", group->id);
	if (!code)
		group_destroy(group);
	reply_status(call, code);
}

/* No instruction draws random numbers, so any seed is as good as set. */
static void random_seed(struct call *call, const void *message)
{
	const Nrt__RandomSeedRequest *request = message;
	struct group *group;

	reply_status(call, group_find(call->peer->uid, id_of(request->h_eg), &group));
}

/* Those of every user, since they are why cores are not free. */
static void list_egs(struct call *call, const void *request)
{
	static Nrt__EgInfo infos[MAX_CORES], *pointers[MAX_CORES];
	Nrt__OutListEgs response = NRT__OUT_LIST_EGS__INIT;
	static Nrt__HEg handles[MAX_CORES];
	struct group *group;

	TAILQ_FOREACH(group, &groups, link) {
		size_t index = response.n_eg_info++;
		Nrt__EgInfo *info = pointers[index] = &infos[index];

		nrt__eg_info__init(info);
		nrt__h_eg__init(info->eg = &handles[index]);
		info->eg->id = group->id;
		info->vnc_start_index = group->cores - devices.cores;
		info->nc_count = group->core_count;
		info->mla_start_index = group->cores->device->info.index;
		info->nc_start_index = group->cores->local;
	}
	response.eg_info = pointers;
	response.mla_count = devices.count;
	response.nc_count = devices.core_count;
	reply(call, &response, 0);
}

const struct method group_methods[] = {
	NMGR("create_eg", .request = create_eg),
	NMGR("destroy_eg", .request = destroy_eg, .while_draining = true),
	NMGR("random_seed", .request = random_seed),
	NMGR("list_egs", .request = list_egs),
	{},
};
