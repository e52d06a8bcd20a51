// SPDX-License-Identifier: MIT
/*
 * A rank among peers that may post anything: two through shared memory, and one through libfabric,
 * on the loopback address. An input is a collective, and then a byte or more for each letter.
 */
#include "collectives/elements.h"
#include "collectives/world.h"
#include "fuzz.h"

#define RANKS 4
#define REMOTE (RANKS - 1)
#define PIECE_SIZE 4096

static struct input script;
static struct cc_world *world;
static struct cc_fabric *far_end;
static bool has_lied;

/* libfabric loses a little as it starts. */
const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
	return "leak:libfabric.so";
}

DECLARE_WRAPPED(cc_shared_post);
DECLARE_WRAPPED(cc_fabric_post);

/* The one that the rank expects, unless the script spoils its envelope or its size. */
static struct cc_letter answer_to(const struct cc_letter *letter, bool has_size)
{
	static u8 contents[PIECE_SIZE];
	struct cc_letter answer = { letter->turn, letter->envelope, contents,
				    world->partners[world->partner_count - 1].expected };
	struct cc_letter honest;
	u8 choice = take(&script, u8);

	if (answer.envelope.kind >= CC_SEND)
		answer.envelope.kind = CC_SEND + CC_RECEIVE - answer.envelope.kind;
	honest = answer;
	memset(contents, choice, sizeof(contents));
	if (choice % 8 == 5)
		answer.envelope = take(&script, struct cc_envelope);
	else if (choice % 8 == 6)
		((u8 *)&answer.envelope)[choice / 8 % sizeof(answer.envelope)] = take(&script, u8);
	else if (choice % 8 == 7)
		answer.size = take(&script, u16) % (PIECE_SIZE + 1);
	has_lied |= memcmp(&answer.envelope, &honest.envelope, sizeof(answer.envelope)) != 0 ||
		    (has_size && answer.size != honest.size);
	return answer;
}

void WRAP(cc_shared_post)(const struct cc_shared *shared, u32 to, const struct cc_letter *letter)
{
	struct cc_letter answer = answer_to(letter, false);
	struct cc_shared theirs = *shared;

	theirs.place = to;
	REAL(cc_shared_post)(shared, to, letter);
	REAL(cc_shared_post)(&theirs, shared->place, &answer);
}

void WRAP(cc_fabric_post)(struct cc_fabric *fabric, u32 rank, const struct cc_letter *letter)
{
	struct cc_letter answer = answer_to(letter, true);

	REAL(cc_fabric_post)(fabric, rank, letter);
	REAL(cc_fabric_post)(far_end, 0, &answer);
	while ((int)cc_fabric_advance(fabric, 0) + (int)cc_fabric_advance(far_end, 0) < 2)
		;
}

static void set_up(void)
{
	struct cc_fabric_settings settings = { 0, RANKS, PIECE_SIZE };
	char names[2][CC_CARD_SIZE];
	struct cc_door doors[REMOTE];

	must(!cc_create(&(struct vneuron_rank){ 0, RANKS, "127.0.0.1:1" }, (struct cc_host){},
			&world));
	world->has_joined = true;
	world->piece_size = world->shared.piece_size = PIECE_SIZE;
	world->shared.places = REMOTE;
	must(!cc_shared_open_door(&world->shared, &doors[0]));
	for (u32 rank = 0; rank < REMOTE; rank++) {
		world->peers[rank].place = rank;
		doors[rank] = doors[0];
	}
	must(!cc_shared_create(&world->shared, doors));

	world->peers[REMOTE].place = VNEURON_NO_RANK;
	must(!address_parse_tcp(&settings.address, "127.0.0.1:0"));
	must(!cc_fabric_open(&world->fabric, &settings, names[0]));
	settings.rank = REMOTE;
	must(!cc_fabric_open(&far_end, &settings, names[1]));
	must(!cc_fabric_add(world->fabric, REMOTE, names[1]) &&
	     !cc_fabric_add(far_end, 0, names[0]));
}

static u32 take_rank(void)
{
	u32 rank = take(&script, u8) % (RANKS + 2);

	return rank > RANKS ? VNEURON_NO_RANK : rank;
}

static struct vneuron_collective take_collective(u32 *group)
{
	struct vneuron_collective collective = { .group = group };

	collective.kind = take(&script, u8) % (VNEURON_SEND_RECEIVE + 2);
	collective.dtype = take(&script, u8);
	collective.function = take(&script, u8);
	collective.count = take(&script, u16) % (3 * PIECE_SIZE);
	collective.to = take_rank();
	collective.from = take_rank();
	collective.group_size = take(&script, u8) % (RANKS + 1);
	for (u32 i = 0; i < collective.group_size; i++)
		group[i] = take_rank();
	return collective;
}

/* Of just the size that the header asks for. */
static void *blocks(const struct vneuron_collective *collective, u32 kind_with_all)
{
	bool has_all = collective->kind == kind_with_all || collective->kind == VNEURON_ALL_TO_ALL;
	size_t size = collective->count * cc_dtype_size(collective->dtype);

	return calloc(has_all ? collective->group_size ?: RANKS : 1, size);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct vneuron_collective collective;
	u32 group[RANKS];

	if (!world)
		set_up();
	script = (struct input){ data, size };
	collective = take_collective(group);
	collective.input = blocks(&collective, VNEURON_REDUCE_SCATTER);
	collective.output = blocks(&collective, VNEURON_ALL_GATHER);
	world->link.failure = 0;
	has_lied = false;

	if (cc_prepare(world, &collective) < 0) {
		must_explain();
	} else {
		int err = cc_run(world);

		must(err == (has_lied ? -EPROTO : 0));
		if (err)
			must_explain();
	}
	free((void *)collective.input);
	free(collective.output);
	return 0;
}
