// SPDX-License-Identifier: MIT
/* Checking what a caller asks for, before any other rank hears of it. */
#include <string.h>
#include <xxhash.h>

#include "collectives/elements.h"
#include "collectives/world.h"
#include "common/error.h"
#include "vneuron_accel.h"

#define MAX_BYTES BIT_ULL(48)
/* A rank that never has to wait hears of a failure all the same. */
#define LISTEN_NS (100 * NSEC_PER_MSEC)

static bool reduces(const struct vneuron_collective *collective)
{
	return collective->kind == VNEURON_ALL_REDUCE || collective->kind == VNEURON_REDUCE_SCATTER;
}

static int check_rank(const struct cc_world *world, u32 rank)
{
	if (rank >= world->settings.size)
		return vn_fail(-EINVAL,
			       "there is no rank %u in a world of %u; name those from 0 to %u",
			       rank, world->settings.size, world->settings.size - 1);
	return cc_is_remote(world, rank);
}

/* This and the next return whether another node takes part. */
static int check_group(struct cc_world *world, const struct vneuron_collective *collective)
{
	bool seen[VNEURON_MAX_RANKS];
	int spans = 0;

	memset(seen, 0, world->settings.size);
	for (u32 i = 0; i < collective->group_size; i++) {
		u32 rank = collective->group[i];
		int is_remote = check_rank(world, rank);

		if (is_remote < 0)
			return is_remote;
		if (seen[rank])
			return vn_fail(-EINVAL, "the group has rank %u twice; name each once",
				       rank);
		seen[rank] = true;
		spans |= is_remote;
		if (rank == world->settings.rank)
			world->position = i;
	}
	if (!seen[world->settings.rank])
		return vn_fail(-EINVAL, "rank %u is not in the group; only its members take part",
			       world->settings.rank);
	return spans;
}

static int check_partners(const struct cc_world *world, const struct vneuron_collective *collective)
{
	int to = collective->to == VNEURON_NO_RANK ? 0 : check_rank(world, collective->to);
	int from = collective->from == VNEURON_NO_RANK ? 0 : check_rank(world, collective->from);

	if ((collective->to == world->settings.rank) != (collective->from == world->settings.rank))
		return vn_fail(-EINVAL,
			       "rank %u would wait for itself; name another, or itself both ways",
			       world->settings.rank);
	return min(to, from) < 0 ? -EINVAL : to | from;
}

static int check_memory(const struct vneuron_collective *collective)
{
	u32 kind = collective->kind, members = collective->group_size;
	u64 block = collective->count * cc_dtype_size(collective->dtype);
	u64 in = block *
		 (kind == VNEURON_REDUCE_SCATTER || kind == VNEURON_ALL_TO_ALL ? members : 1);
	u64 out = block * (kind == VNEURON_ALL_GATHER || kind == VNEURON_ALL_TO_ALL ? members : 1);
	uintptr_t input = (uintptr_t)collective->input, output = (uintptr_t)collective->output;

	if (kind == VNEURON_SEND_RECEIVE) {
		in = collective->to == VNEURON_NO_RANK ? 0 : in;
		out = collective->from == VNEURON_NO_RANK ? 0 : out;
	}
	if ((in && !input) || (out && !output))
		return vn_fail(-EINVAL,
			       "the collective's input or output is NULL; pass its memory");
	if (in && out && input < output + out && output < input + in &&
	    (max(input, output) - min(input, output)) % block)
		return vn_fail(-EINVAL,
			       "the collective's input and output overlap in part of a block; "
			       "keep them apart, or pass the same memory");
	return 0;
}

static int check_elements(const struct vneuron_collective *collective)
{
	if (collective->kind > VNEURON_SEND_RECEIVE || collective->pad)
		return vn_fail(-EINVAL,
			       "there is no collective of kind %u; pass one of the header's",
			       collective->kind);
	if (!cc_dtype_size(collective->dtype))
		return vn_fail(-EINVAL, "there is no type %u; pass one of the header's",
			       collective->dtype);
	if (collective->count > MAX_BYTES / cc_dtype_size(collective->dtype))
		return vn_fail(-EINVAL, "no memory holds %llu elements; check the count",
			       (u64)collective->count);
	if (reduces(collective) && !cc_function_name(collective->function))
		return vn_fail(-EINVAL,
			       "function %u is no reduction; take a sum, a minimum or a maximum",
			       collective->function);
	if (reduces(collective) && collective->dtype == VNEURON_HOST_FLOAT8)
		return vn_fail(-EINVAL, "float8 cannot be reduced; convert it to a wider type");
	return 0;
}

static int check_world(struct cc_world *world)
{
	u64 now_ns = vn_clock_ns(CLOCK_MONOTONIC_COARSE);

	if (!world->has_joined && !world->link.failure)
		return vn_fail(-EINVAL, "the rank has not joined its job; do that first");
	if (!world->link.failure && now_ns - world->listened_ns < LISTEN_NS)
		return 0;
	world->listened_ns = now_ns;
	return cc_link_listen(&world->link);
}

int cc_prepare(struct cc_world *world, const struct vneuron_collective *given)
{
	struct vneuron_collective *collective = &world->collective;
	bool has_group = given->kind != VNEURON_SEND_RECEIVE;
	int spans;

	*collective = *given;
	if (collective->kind == VNEURON_BARRIER) {
		collective->count = 0;
		collective->dtype = VNEURON_DTYPE_UINT8;
	}
	if (!collective->group_size || !collective->group) {
		collective->group = world->everyone;
		collective->group_size = collective->group_size ?: world->settings.size;
	}
	if (collective->group_size > world->settings.size)
		return vn_fail(-EINVAL,
			       "a group of %u does not fit in a world of %u; start more ranks",
			       collective->group_size, world->settings.size);
	spans = check_world(world)		   ?:
			check_elements(collective) ?:
			check_memory(collective)   ?:
						     (has_group ? check_group(world, collective) :
								  check_partners(world, collective));
	if (spans < 0)
		return spans;

	world->number++;
	world->envelope =
		(struct cc_envelope){ collective->count, .kind = collective->kind,
				      .dtype = collective->dtype,
				      .function = reduces(collective) ? collective->function : 0 };
	if (has_group) {
		world->envelope.group_size = collective->group_size;
		world->envelope.group = XXH3_64bits(collective->group,
						    collective->group_size * sizeof(u32));
	}
	return spans;
}
