// SPDX-License-Identifier: MIT
/*
 * Each collective, as rounds of one piece. A reduction takes its terms in the group's order,
 * whoever does it, so its bytes depend neither on timing nor on where the ranks are.
 */
#include <string.h>

#include "collectives/elements.h"
#include "collectives/round.h"

/* Up to so many bytes from all together, a round costs more than that every rank reduces all. */
#define SMALL_BYTES 16384

/* What a round has of each member's block: @size bytes, @stride apart, within @total. */
struct pieces {
	size_t stride;
	size_t size;
	size_t total;
};

static size_t size_of(struct pieces pieces, u32 position)
{
	size_t start = position * pieces.stride;

	return start < pieces.total ? min(pieces.size, pieces.total - start) : 0;
}

/* From the next member on, so that not all start with the same. */
static u32 position_of(const struct cc_world *world, u32 partner)
{
	u32 position = world->position + 1 + partner, members = world->collective.group_size;

	return position < members ? position : position - members;
}

#define for_each_partner(i, world) for (u32 i = 0; i + 1 < (world)->collective.group_size; i++)

static void post_to(struct cc_world *world, u32 position, const void *data, size_t size,
		    size_t expected)
{
	cc_post(world,
		(struct cc_partner){ world->collective.group[position], world->envelope.kind,
				     expected },
		data, size);
}

/* Gives each member its piece of @input. With no stride, that is the same for all. */
static int deal(struct cc_world *world, const char *input, struct pieces pieces)
{
	for_each_partner(i, world) {
		u32 position = position_of(world, i);

		post_to(world, position, input + position * pieces.stride,
			size_of(pieces, position), size_of(pieces, world->position));
	}
	return cc_collect(world);
}

/* Puts what has come into each member's piece of @output, ours first as it may lie in another's. */
static void lay_out(const struct cc_world *world, char *output, const char *own,
		    struct pieces pieces)
{
	if (own != output + world->position * pieces.stride)
		memmove(output + world->position * pieces.stride, own,
			size_of(pieces, world->position));
	for_each_partner(i, world)
		memcpy(output + position_of(world, i) * pieces.stride, world->partners[i].data,
		       world->partners[i].expected);
}

static int gather(struct cc_world *world, char *output, const char *own, struct pieces pieces)
{
	int err;

	for_each_partner(i, world)
		post_to(world, position_of(world, i), own, size_of(pieces, world->position),
			size_of(pieces, position_of(world, i)));
	err = cc_collect(world);
	if (!err)
		lay_out(world, output, own, pieces);
	return err;
}

static int reduce(struct cc_world *world, char *result, const char *input, struct pieces pieces)
{
	const struct vneuron_collective *collective = &world->collective;
	int err = deal(world, input, pieces);

	if (err)
		return err;
	world->terms[world->position] = input + world->position * pieces.stride;
	for_each_partner(i, world)
		world->terms[position_of(world, i)] = world->partners[i].data;
	cc_reduce(collective->dtype, collective->function, result, world->terms,
		  collective->group_size,
		  /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): checked */
		  size_of(pieces, world->position) / cc_dtype_size(collective->dtype));
	return 0;
}

/* Each member reduces a share of @size bytes, and passes that on. */
static int reduce_in_shares(struct cc_world *world, char *output, const char *input, size_t size)
{
	size_t share = round_up(DIV_ROUND_UP(size, world->collective.group_size), 64);
	struct pieces pieces = { share, share, size };
	char *own = output + world->position * share;

	return reduce(world, own, input, pieces) ?: gather(world, output, own, pieces);
}

static int exchange(struct cc_world *world, char *output, const char *input, struct pieces pieces)
{
	int err = deal(world, input, pieces);

	if (!err)
		lay_out(world, output, input + world->position * pieces.stride, pieces);
	return err;
}

static int send_and_receive(struct cc_world *world, char *output, const char *input, size_t size)
{
	u32 to = world->collective.to, from = world->collective.from;
	int err;

	if (to == world->settings.rank) {
		memmove(output, input, size);
		return 0;
	}
	if (from != VNEURON_NO_RANK)
		cc_post(world,
			(struct cc_partner){ from, from == to ? VNEURON_SEND_RECEIVE : CC_RECEIVE,
					     size },
			input, from == to ? size : 0);
	if (to != VNEURON_NO_RANK && to != from)
		cc_post(world, (struct cc_partner){ to, CC_SEND }, input, size);
	err = cc_collect(world);
	if (!err && from != VNEURON_NO_RANK)
		memcpy(output, world->partners[0].data, size);
	return err;
}

static bool takes_shares(const struct vneuron_collective *collective, size_t block)
{
	return collective->kind == VNEURON_ALL_REDUCE && collective->group_size > 2 &&
	       block * collective->group_size > SMALL_BYTES && block > 64;
}

/* For @size bytes from @at on, of each block. */
static int run_stretch(struct cc_world *world, size_t block, size_t at, size_t size)
{
	const struct vneuron_collective *collective = &world->collective;
	struct pieces of_blocks = { block, size, SIZE_MAX }, of_one = { 0, size, SIZE_MAX };
	/* A rank that only sends, or only receives, may have NULL for the other. */
	const char *input = (const char *)((uintptr_t)collective->input + at);
	char *output = (char *)((uintptr_t)collective->output + at);

	if (takes_shares(collective, block))
		return reduce_in_shares(world, output, input, size);
	switch (collective->kind) {
	case VNEURON_ALL_REDUCE:
		return reduce(world, output, input, of_one);
	case VNEURON_ALL_GATHER:
		return gather(world, output, input, of_blocks);
	case VNEURON_REDUCE_SCATTER:
		return reduce(world, output, input, of_blocks);
	case VNEURON_ALL_TO_ALL:
		return exchange(world, output, input, of_blocks);
	default:
		return send_and_receive(world, output, input, size);
	}
}

int cc_run(struct cc_world *world)
{
	const struct vneuron_collective *collective = &world->collective;
	size_t block = collective->count * cc_dtype_size(collective->dtype);
	size_t most = world->piece_size *
		      (takes_shares(collective, block) ? collective->group_size : 1);
	char none = 0;
	int err = 0;

	/* With no data, the ranks still meet and compare. */
	if (!block)
		return collective->kind == VNEURON_SEND_RECEIVE ?
			       send_and_receive(world, &none, &none, 0) :
			       deal(world, &none, (struct pieces){});
	for (size_t at = 0; at < block && !err; at += most)
		err = run_stretch(world, block, at, min(most, block - at));
	return err;
}
