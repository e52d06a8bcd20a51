/* SPDX-License-Identifier: MIT */
#ifndef CC_WORLD_H
#define CC_WORLD_H

#include "collectives/fabric.h"
#include "collectives/link.h"
#include "collectives/shared.h"

/* Who a rank is. Ranks with equal @node can share memory. */
struct cc_card {
	u64 node;
	struct cc_door door;
	u32 pid;
	char host[44];
};

struct cc_peer {
	struct cc_card card;
	u32 place; /* on this node, or VNEURON_NO_RANK */
	u32 turn;  /* the latest with it */
};

/* A peer's part in one round. */
struct cc_partner {
	u32 rank;
	u8 kind;	 /* what we do with it */
	size_t expected; /* bytes */
	const void *data;
};

/**
 * struct cc_world - one rank's view of its job
 * @settings: as it was created
 * @has_joined: and so the next five are set up
 * @link: to the root
 * @shared: with this node's other ranks
 * @fabric: to other nodes, or NULL
 * @piece_size: the most bytes that a letter has, on every rank
 * @is_crowded: more ranks than CPUs are on this machine, so spinning would keep one from running
 * @sleepy_rounds: in which a waiting rank does not yield, but sleeps
 * @collective: the current one, with its group filled in
 * @number: of that, from 1
 * @envelope: likewise
 * @position: ours in its group
 * @listened_ns: when the link was last read
 * @partner_count: in the current round
 * @partners: those
 * @terms: for a reduction, by position
 * @everyone: the group of the whole world
 * @peers: by rank
 */
struct cc_world {
	struct cc_settings settings;
	bool has_joined;
	struct cc_link link;
	struct cc_shared shared;
	struct cc_fabric *fabric;
	size_t piece_size;
	bool is_crowded;
	u32 sleepy_rounds;

	struct vneuron_collective collective;
	u64 number;
	struct cc_envelope envelope;
	u32 position;
	u64 listened_ns;
	u32 partner_count;
	struct cc_partner *partners;
	const void **terms;
	u32 *everyone;
	struct cc_peer peers[];
};

static inline bool cc_is_remote(const struct cc_world *world, u32 rank)
{
	return world->peers[rank].place == VNEURON_NO_RANK;
}

#endif
