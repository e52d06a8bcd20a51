// SPDX-License-Identifier: MIT
/* A core as a rank: what the device has to do with its collectives. */
#include "libvneuron/world.h"

#include <stdlib.h>

#include "libvneuron/diagnose.h"

static int check_rank(void *context)
{
	const struct vneuron_world *world = context;

	return vn_machine_check(world->core->machine) ?: vn_core_check(world->core);
}

int vneuron_world_create(struct vneuron *machine, unsigned int core,
			 const struct vneuron_rank *rank, struct vneuron_world **result)
{
	struct vneuron_world *world = calloc(1, sizeof(*world));
	int err = world ? vn_core_get(machine, core, &world->core) : vn_out_of_memory();

	if (err) {
		free(world);
		return err;
	}
	refcount_set(&world->refs, 1);
	pthread_mutex_init(&world->lock, NULL);
	world->rank = rank->rank;
	world->size = rank->world_size;
	err = cc_create(rank, (struct cc_host){ check_rank, world, world->core->node->machine },
			&world->end);
	if (err)
		vneuron_world_free(world);
	else
		*result = world;
	return err;
}

int vneuron_world_join(struct vneuron_world *world)
{
	int err = vn_machine_check(world->core->machine);

	if (err)
		return err;
	pthread_mutex_lock(&world->lock);
	err = cc_join(world->end);
	pthread_mutex_unlock(&world->lock);
	return err;
}

/* The device counts it, and may answer with a fault. One that knows no collectives does neither. */
static int take_part(struct vneuron_world *world, bool spans_nodes)
{
	int err = vn_core_report(world->core, spans_nodes ? VNEURON_EVENT_NETWORK_COLLECTIVE :
							    VNEURON_EVENT_COLLECTIVE);

	if (!err || err == -EINVAL)
		return cc_run(world->end);
	if (err == -ETIMEDOUT)
		return cc_stall(world->end);
	if (err == -ENETDOWN)
		vn_error_set("an injected fault has cut the link of its node; start the job again");
	else
		err = vn_core_check(world->core) ?:
			      vn_diagnose(err, world->core->node, "cannot take part");
	return cc_give_up(world->end, vn_fail_at(err, "rank %u", world->rank));
}

int vneuron_world_run(struct vneuron_world *world, const struct vneuron_collective *given)
{
	struct vneuron_collective collective = *given;
	int err = vn_machine_check(world->core->machine);

	if (err)
		return err;
	collective.timeout_ms = collective.timeout_ms ?: world->core->node->info.timeout_ms;
	pthread_mutex_lock(&world->lock);
	err = cc_prepare(world->end, &collective);
	if (err >= 0)
		err = take_part(world, err);
	pthread_mutex_unlock(&world->lock);
	if (err && err != -EINVAL)
		vn_core_report(world->core, err == -ETIMEDOUT ? VNEURON_EVENT_COLLECTIVE_TIMEOUT :
								VNEURON_EVENT_COLLECTIVE_FAILURE);
	return err;
}

void vn_world_give_up(struct vneuron_world *world, int err)
{
	pthread_mutex_lock(&world->lock);
	cc_give_up(world->end, err);
	pthread_mutex_unlock(&world->lock);
}

void vneuron_world_free(struct vneuron_world *world)
{
	if (!world || vn_is_inherited(world->core->machine) || !refcount_dec_and_test(&world->refs))
		return;
	if (world->end)
		cc_destroy(world->end);
	vn_core_put(world->core);
	pthread_mutex_destroy(&world->lock);
	free(world);
}
