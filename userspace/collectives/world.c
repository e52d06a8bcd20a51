// SPDX-License-Identifier: MIT
/* Joining a job, and leaving it. */
#include "collectives/world.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/error.h"
#include "common/file.h"

/* A rank has four boxes for each other, which so come to 8 MiB at most up to 512 ranks. */
#define ALL_PIECES (2U << 20)
#define LEAST_PIECE 4096
#define GREATEST_PIECE (256U << 10)

_Static_assert(sizeof(struct cc_card) == CC_CARD_SIZE, "a card has its size");

int cc_create(const struct vneuron_rank *rank, struct cc_host host, struct cc_world **result)
{
	struct cc_settings settings;
	struct cc_world *world;
	int err = cc_read_settings(&settings, rank);

	if (err)
		return err;
	world = calloc(1, sizeof(*world) + settings.size * sizeof(*world->peers));
	if (!world)
		return vn_out_of_memory();
	world->settings = settings;
	world->settings.host = host;
	world->link.settings = &world->settings;
	world->link.fd = world->shared.door = -1;
	world->piece_size = clamp_t(size_t, round_down(ALL_PIECES / settings.size, LEAST_PIECE),
				    LEAST_PIECE, GREATEST_PIECE);
	world->partners = calloc(settings.size, sizeof(*world->partners));
	world->terms = calloc(settings.size, sizeof(*world->terms));
	world->everyone = calloc(settings.size, sizeof(*world->everyone));
	if (!world->partners || !world->terms || !world->everyone) {
		cc_destroy(world);
		return vn_out_of_memory();
	}
	for (u32 i = 0; i < settings.size; i++)
		world->everyone[i] = i;
	*result = world;
	return 0;
}

static u64 namespace_of(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

/*
 * A node is one user of one virtual machine, with one kernel, network and name. Its low half is the
 * kernel's alone, since the nodes of a virtual cluster share their CPUs.
 */
static void describe_self(struct cc_card *card, u64 machine)
{
	struct {
		char boot[40];
		u64 machine, network, users, user;
		struct utsname names;
	} node = { .machine = machine,
		   .network = namespace_of("/proc/thread-self/ns/net"),
		   .users = namespace_of("/proc/thread-self/ns/user"),
		   .user = geteuid() };

	vn_file_read_line("/proc/sys/kernel/random/boot_id", node.boot, sizeof(node.boot));
	uname(&node.names);
	card->node = XXH64(&node, offsetof(__typeof__(node), names.release), 0) << 32 |
		     XXH32(node.boot, sizeof(node.boot), 0);
	card->pid = getpid();
	snprintf(card->host, sizeof(card->host), "%.43s", node.names.nodename);
}

static void find_places(struct cc_world *world, const struct cc_card *cards, struct cc_door *doors)
{
	u64 node = cards[world->settings.rank].node;
	struct cc_shared *shared = &world->shared;
	int neighbours = 0;
	cpu_set_t cpus;

	for (u32 rank = 0; rank < world->settings.size; rank++) {
		struct cc_peer *peer = &world->peers[rank];

		peer->card = cards[rank];
		peer->card.host[sizeof(peer->card.host) - 1] = '\0';
		neighbours += (u32)peer->card.node == (u32)node;
		peer->place = peer->card.node == node ? shared->places++ : VNEURON_NO_RANK;
		if (!cc_is_remote(world, rank))
			doors[peer->place] = peer->card.door;
	}
	shared->place = world->peers[world->settings.rank].place;
	shared->piece_size = world->piece_size;
	world->is_crowded = !sched_getaffinity(0, sizeof(cpus), &cpus) &&
			    neighbours > CPU_COUNT(&cpus);
}

static int share_memory(struct cc_world *world, const struct cc_door *doors)
{
	struct cc_shared *shared = &world->shared;
	int err;

	if (!shared->place)
		return cc_shared_create(shared, doors);
	do
		err = cc_link_await(&world->link, shared->door) ?: cc_shared_accept(shared);
	while (err == -EAGAIN);
	return err;
}

static int open_fabric(struct cc_world *world, void *name)
{
	struct cc_fabric_settings settings = { world->settings.rank, world->settings.size,
					       world->piece_size, world->link.nonce };
	int err = cc_link_address(&world->link, &settings.address) ?:
			  cc_fabric_open(&world->fabric, &settings, name);

	return err ? vn_fail_at(err, "rank %u", settings.rank) : 0;
}

/* The second table has the names on the fabric, and shows that every rank is ready. */
static int meet(struct cc_world *world, struct cc_card *table, struct cc_door *doors)
{
	struct cc_card card = {}, name = {};
	int err = cc_shared_open_door(&world->shared, &card.door) ?: cc_link_open(&world->link);

	describe_self(&card, world->settings.host.machine);
	if (!err)
		err = cc_link_gather(&world->link, &card, table);
	if (err)
		return err;
	table[world->settings.rank] = card;
	find_places(world, table, doors);
	err = share_memory(world, doors);
	if (!err && world->shared.places < world->settings.size)
		err = open_fabric(world, &name);
	if (!err)
		err = cc_link_gather(&world->link, &name, table);
	for (u32 rank = 0; rank < world->settings.size && !err; rank++)
		if (cc_is_remote(world, rank))
			err = cc_fabric_add(world->fabric, rank, &table[rank]);
	return err;
}

static void leave(struct cc_world *world)
{
	cc_fabric_close(world->fabric);
	world->fabric = NULL;
	cc_shared_close(&world->shared);
	cc_link_close(&world->link);
}

int cc_join(struct cc_world *world)
{
	struct cc_card *table;
	struct cc_door *doors;
	int err = 0;

	if (world->has_joined || world->link.failure)
		return cc_link_listen(&world->link);
	table = calloc(world->settings.size, sizeof(*table));
	doors = calloc(world->settings.size, sizeof(*doors));
	if (!table || !doors)
		err = vn_out_of_memory();
	else if (world->settings.size > 1)
		err = meet(world, table, doors);
	free(table);
	free(doors);
	world->has_joined = !err;
	if (err) {
		cc_link_fail(&world->link, err);
		leave(world);
	}
	return err;
}

int cc_give_up(struct cc_world *world, int err)
{
	return cc_link_fail(&world->link, err);
}

void cc_destroy(struct cc_world *world)
{
	leave(world);
	free(world->partners);
	free(world->terms);
	free(world->everyone);
	free(world);
}
