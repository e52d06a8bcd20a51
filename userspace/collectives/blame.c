// SPDX-License-Identifier: MIT
#include "collectives/blame.h"

#include "collectives/elements.h"
#include "collectives/ranks_text.h"
#include "common/error.h"

/* For the last letters of a rank that has ended, and for the root to name the first to fail. */
#define GRACE_NS (500 * NSEC_PER_MSEC)
#define RESTART "start the job again"

static struct vn_text rank_text(const struct cc_world *world, u32 rank)
{
	const struct cc_card *card = &world->peers[rank].card;
	struct vn_text text;

	snprintf(text.s, sizeof(text.s), "rank %u (process %u on %s)", rank, card->pid, card->host);
	return text;
}

/* "all-reduce (sum) of 1024 float32 among 4 ranks". It may be another rank's, and so anything. */
static struct vn_text deed_text(const struct cc_envelope *envelope)
{
	static const char *const names[UINT8_MAX + 1] = {
		[VNEURON_BARRIER] = "barrier",
		[VNEURON_ALL_REDUCE] = "all-reduce",
		[VNEURON_ALL_GATHER] = "all-gather",
		[VNEURON_REDUCE_SCATTER] = "reduce-scatter",
		[VNEURON_ALL_TO_ALL] = "all-to-all",
		[VNEURON_SEND_RECEIVE] = "send and receive",
		[CC_SEND] = "send",
		[CC_RECEIVE] = "receive",
	};
	struct vn_text text;
	int at = sprintf(text.s, "%s", names[envelope->kind] ?: "unknown");

	if (envelope->function)
		at += sprintf(text.s + at, " (%s)",
			      cc_function_name(envelope->function) ?: "unknown");
	if (envelope->kind != VNEURON_BARRIER)
		at += sprintf(text.s + at, " of %llu %s", envelope->count,
			      cc_dtype_name(envelope->dtype));
	if (envelope->group_size)
		sprintf(text.s + at, " among %u ranks", envelope->group_size);
	return text;
}

static int missed(const struct cc_world *world, int err, const char *remedy)
{
	vn_error_append("collective %llu of rank %u, %s; %s", world->number, world->settings.rank,
			deed_text(&world->envelope).s, remedy);
	return err;
}

static bool is_cut_off(const struct cc_world *world, u32 rank)
{
	return cc_is_remote(world, rank) && cc_fabric_trouble(world->fabric, rank);
}

/* A rank that was killed may be why the others are missing, or have left. */
static u32 find_suspect(const struct cc_world *world, const bool *missing)
{
	const u8 *fates = world->link.fates;
	u32 suspect = VNEURON_NO_RANK, strongest = 0;

	for (u32 rank = 0; rank < world->settings.size; rank++) {
		u32 strength = fates[rank] == CC_IS_LOST ? 3 + missing[rank] :
			       !missing[rank]		 ? 0 :
			       fates[rank]		 ? 2 :
							   is_cut_off(world, rank);

		if (strength > strongest) {
			strongest = strength;
			suspect = rank;
		}
	}
	return suspect;
}

static int blame_suspect(const struct cc_world *world, u32 rank)
{
	switch (world->link.fates[rank]) {
	case CC_IS_LOST:
		vn_error_set("%s was killed or has ended, before ", rank_text(world, rank).s);
		return missed(world, -ECONNRESET, "see its output, and " RESTART);
	case CC_HAS_LEFT:
		vn_error_set("%s has left the job, before ", rank_text(world, rank).s);
		return missed(world, -ECONNRESET, "let all ranks take part in each");
	default:
		vn_error_set("the connection to %s broke (%s), in ", rank_text(world, rank).s,
			     cc_fabric_trouble(world->fabric, rank));
		return missed(world, -ENETDOWN, "mend the network, and " RESTART);
	}
}

static int blame_timeout(const struct cc_world *world, const bool *missing)
{
	u32 count = 0, last = 0;

	for (u32 rank = 0; rank < world->settings.size; rank++) {
		count += missing[rank];
		last = missing[rank] ? rank : last;
	}
	vn_error_set("suspected hang: for %g s, %s missed ", world->collective.timeout_ms / 1e3,
		     (count == 1 ? rank_text(world, last) :
				   cc_ranks_text(missing, world->settings.size))
			     .s);
	return missed(world, -ETIMEDOUT,
		      "see what holds it up, or raise the timeout, and " RESTART);
}

int cc_blame_absence(const struct cc_world *world, const bool *missing, struct cc_wait *wait)
{
	bool is_late = wait->ns >= (u64)world->collective.timeout_ms * NSEC_PER_MSEC;
	u32 suspect = find_suspect(world, missing);

	if (suspect == VNEURON_NO_RANK)
		return is_late ? blame_timeout(world, missing) : 0;
	wait->suspect_since_ns = wait->suspect_since_ns ?: wait->ns;
	if (is_late || wait->ns - wait->suspect_since_ns >= GRACE_NS ||
	    (missing[suspect] && !cc_is_remote(world, suspect)))
		return blame_suspect(world, suspect);
	return 0;
}

int cc_blame_disagreement(const struct cc_world *world, const struct cc_partner *partner,
			  const struct cc_envelope *theirs)
{
	struct cc_envelope ours = world->envelope;

	ours.kind = partner->kind;
	return vn_fail(
		-EPROTO,
		"the ranks disagree: collective %llu of rank %u is %s, and rank %u has %s%s; "
		"let all of a group do the same, in the same order",
		world->number, world->settings.rank, deed_text(&ours).s, partner->rank,
		deed_text(theirs).s,
		theirs->group != ours.group && theirs->group_size == ours.group_size ?
			", in another group" :
			"");
}

int cc_blame_stall(const struct cc_world *world)
{
	vn_error_set("an injected fault stalled %s in ", rank_text(world, world->settings.rank).s);
	return missed(world, -ETIMEDOUT, RESTART);
}
