// SPDX-License-Identifier: MIT
#include "collectives/round.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "collectives/blame.h"
#include "common/atomic.h"
#include "common/error.h"

/* Before a rank sleeps, it looks so often with its CPU kept, and then with that given away. */
#define SPINS 4096
#define YIELDS 16
/* After a yield that took so long, it does without for so many rounds. */
#define SLOW_YIELD_NS NSEC_PER_MSEC
#define SLEEPY_ROUNDS 100
#define SLICE_NS (CC_SLICE_MS * NSEC_PER_MSEC)

/* How long a round has waited. Time in which the process was stopped counts for little. */
struct patience {
	u32 tries;
	u64 looked_ns;
	struct cc_wait wait;
};

void cc_post(struct cc_world *world, struct cc_partner partner, const void *data, size_t size)
{
	struct cc_peer *peer = &world->peers[partner.rank];
	struct cc_letter letter = { ++peer->turn, world->envelope, data, size };

	letter.envelope.kind = partner.kind;
	world->partners[world->partner_count++] = partner;
	if (cc_is_remote(world, partner.rank))
		cc_fabric_post(world->fabric, partner.rank, &letter);
	else
		cc_shared_post(&world->shared, peer->place, &letter);
}

static const struct cc_envelope *peek(const struct cc_world *world, u32 rank)
{
	const struct cc_peer *peer = &world->peers[rank];

	return cc_is_remote(world, rank) ? cc_fabric_peek(world->fabric, rank) :
					   cc_shared_peek(&world->shared, peer->place, peer->turn);
}

static int open_letter(struct cc_world *world, struct cc_partner *partner,
		       const struct cc_envelope *envelope)
{
	const struct cc_peer *peer = &world->peers[partner->rank];
	struct cc_envelope theirs = *envelope, fitting = world->envelope;

	fitting.kind = partner->kind < CC_SEND ? partner->kind :
						 CC_SEND + CC_RECEIVE - partner->kind;
	if (cc_is_remote(world, partner->rank))
		partner->data = cc_fabric_data(world->fabric, partner->rank, partner->expected);
	else
		partner->data = cc_shared_data(&world->shared, peer->place, peer->turn,
					       partner->expected);
	if (partner->data && !memcmp(&theirs, &fitting, sizeof(theirs)))
		return 0;
	return cc_blame_disagreement(world, partner, &theirs);
}

static void count_time(struct patience *patience)
{
	u64 now_ns = vn_clock_ns(CLOCK_MONOTONIC);

	if (patience->looked_ns)
		patience->wait.ns += min_t(u64, now_ns - patience->looked_ns, 10 * SLICE_NS);
	patience->looked_ns = now_ns;
}

static int check_caller(struct cc_world *world)
{
	const struct cc_host *host = &world->settings.host;
	int err = host->check(host->context);

	return err ? vn_fail_at(err, "rank %u", world->settings.rank) : 0;
}

/* The news comes first: whoever had ended by then has posted all that it ever will. */
static int look_around(struct cc_world *world, struct patience *patience)
{
	u64 now_ns = vn_clock_ns(CLOCK_MONOTONIC);
	bool missing[VNEURON_MAX_RANKS], any = false;
	int failure, err = 0;

	patience->looked_ns = patience->looked_ns ?: now_ns;
	if (now_ns - patience->looked_ns < SLICE_NS / 2)
		return 0;
	count_time(patience);
	failure = cc_link_listen(&world->link);
	memset(missing, 0, world->settings.size);
	for (u32 i = 0; i < world->partner_count && !err; i++) {
		struct cc_partner *partner = &world->partners[i];
		const struct cc_envelope *envelope = peek(world, partner->rank);

		any |= missing[partner->rank] = !envelope;
		if (envelope && !failure)
			err = open_letter(world, partner, envelope);
	}
	if (err || !any)
		return err;
	return failure ?: check_caller(world) ?: cc_blame_absence(world, missing, &patience->wait);
}

/* Other ranks give the CPU back at once, but a busy program keeps it for all its turn. */
static void yield(struct cc_world *world)
{
	u64 then_ns = vn_clock_ns(CLOCK_MONOTONIC);

	sched_yield();
	if (vn_clock_ns(CLOCK_MONOTONIC) - then_ns > SLOW_YIELD_NS)
		world->sleepy_rounds = SLEEPY_ROUNDS;
}

/* Returns whether it is time to sleep. */
static bool tarry(struct cc_world *world, struct patience *patience, u32 spins)
{
	spins = world->is_crowded ? 0 : spins;
	if (patience->tries >= spins + (world->sleepy_rounds ? 0 : YIELDS))
		return true;
	if (patience->tries++ < spins)
		cpu_relax();
	else
		yield(world);
	return false;
}

/* It goes first, since our letters to other nodes move only meanwhile. */
static int await_fabric(struct cc_world *world, struct patience *patience)
{
	u32 ms = 0;
	int err = 0;

	while (!err && !cc_fabric_advance(world->fabric, ms)) {
		/* Each look is a system call. */
		if (!tarry(world, patience, SPINS / 32))
			continue;
		ms = CC_SLICE_MS;
		err = look_around(world, patience);
	}
	return err;
}

static int await_letter(struct cc_world *world, struct cc_partner *partner,
			struct patience *patience)
{
	const struct cc_peer *peer = &world->peers[partner->rank];
	const struct cc_envelope *envelope;

	while (!(envelope = peek(world, partner->rank))) {
		int err;

		if (!tarry(world, patience, SPINS))
			continue;
		err = look_around(world, patience);
		if (err)
			return err;
		cc_shared_sleep(&world->shared, peer->place, peer->turn, CC_SLICE_MS);
	}
	return open_letter(world, partner, envelope);
}

/* A member of our group that has yet to post to us has yet to for the others too. */
static const struct cc_peer *find_latecomer(const struct cc_world *world)
{
	for (u32 i = world->partner_count; world->envelope.group_size && i--;) {
		u32 rank = world->partners[i].rank;

		if (!cc_is_remote(world, rank) && !peek(world, rank))
			return &world->peers[rank];
	}
	return NULL;
}

/* So that each is woken once in a round, by the last to come. */
static void wake_partners(const struct cc_world *world)
{
	const struct cc_peer *heir;

	smp_mb();
	heir = world->partner_count > 1 ? find_latecomer(world) : NULL;
	for (u32 i = 0; i < world->partner_count; i++) {
		u32 place = world->peers[world->partners[i].rank].place;

		if (place != VNEURON_NO_RANK)
			cc_shared_wake(&world->shared, place, heir ? heir->place : VNEURON_NO_RANK,
				       heir ? heir->turn : 0);
	}
}

int cc_collect(struct cc_world *world)
{
	struct patience patience = {};
	int err = 0;

	wake_partners(world);
	if (world->fabric)
		err = await_fabric(world, &patience);
	for (u32 i = 0; i < world->partner_count && !err; i++)
		err = await_letter(world, &world->partners[i], &patience);
	world->partner_count = 0;
	world->sleepy_rounds -= world->sleepy_rounds > 0;
	return err ? cc_give_up(world, err) : 0;
}

/* For twice the timeout, so that it is the others who name it. */
int cc_stall(struct cc_world *world)
{
	struct patience patience = {};
	int err = 0;

	while (!err && patience.wait.ns < 2ULL * world->collective.timeout_ms * NSEC_PER_MSEC) {
		usleep(CC_SLICE_MS * 1000);
		count_time(&patience);
		err = cc_link_listen(&world->link) ?: check_caller(world);
	}
	return cc_give_up(world, err ?: cc_blame_stall(world));
}
