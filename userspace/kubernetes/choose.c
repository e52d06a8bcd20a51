// SPDX-License-Identifier: MIT
#include "kubernetes/choose.h"

#define count_of(set) ((u32)__builtin_popcount(set))
#define lowest_of(set) ((u32)__builtin_ctz(set))

static u32 neighbours_of(const struct node *node, u32 devices)
{
	u32 neighbours = 0;

	for (; devices; devices &= devices - 1)
		neighbours |= node->devices[lowest_of(devices)].links;
	return neighbours;
}

static u32 count_islands(const struct node *node, u32 devices)
{
	u32 islands = 0;

	for (; devices; islands++) {
		for (u32 reached = BIT(lowest_of(devices)); reached;
		     reached = neighbours_of(node, reached) & devices)
			devices &= ~reached;
	}
	return islands;
}

/* Of @spare, the run of consecutive numbers that @device is in. */
static u32 length_of_run(u32 spare, u32 device)
{
	while (device && (spare & BIT(device - 1)))
		device--;
	return lowest_of(~(spare >> device));
}

/* Each cost is below 256, and counts for more than all after it. */
static u64 then(u64 cost, u32 next)
{
	return cost << 8 | next;
}

/*
 * Linked, and then consecutive, and then in a block such as 4-7, as AWS has them on a torus.
 * Last, from the shortest run of spare devices, so that the long ones are kept for large pods.
 */
static u64 cost_of_devices(const struct node *node, u32 devices, u32 spare)
{
	u32 first = lowest_of(devices), count = count_of(devices);
	u64 cost = then(count_islands(node, devices), count_of(devices & ~(devices << 1)));

	cost = then(cost, !(count & (count - 1)) && first % count);
	return then(cost, length_of_run(spare, first));
}

static void choose_devices(const struct node *node, const struct units *usable,
			   const struct units *required, u32 count, struct units *chosen)
{
	u32 spare = 0, fixed = 0, best = 0;
	u64 least = UINT64_MAX;

	for (u32 id = 0; id < MAX_DEVICES; id++) {
		spare |= usable->has[id] << id;
		fixed |= required->has[id] << id;
	}
	/* Every subset, from the highest down, so that of equals the lowest wins. */
	for (u32 devices = spare; devices; devices = (devices - 1) & spare) {
		u64 cost;

		if (count_of(devices) != count || (fixed & ~devices))
			continue;
		cost = cost_of_devices(node, devices, spare);
		if (cost <= least) {
			least = cost;
			best = devices;
		}
	}
	for (u32 id = 0; id < MAX_DEVICES; id++)
		chosen->has[id] = best & BIT(id);
}

/* In a row, as the runtime wants them; on few devices, and linked ones; and sparing whole devices. */
static u64 cost_of_cores(const struct node *node, const struct units *cores,
			 const struct units *usable)
{
	u32 rows = 0, devices = 0, left = 0;

	for (u32 id = 0; id < MAX_UNITS; id++) {
		rows += cores->has[id] && !(id && cores->has[id - 1]);
		devices |= cores->has[id] ? BIT(id / node->cores_each) : 0;
	}
	for (u32 id = 0; id < MAX_DEVICES * node->cores_each; id++)
		left += usable->has[id] && !cores->has[id] &&
			(devices & BIT(id / node->cores_each));
	return then(then(then(rows, count_of(devices)), count_islands(node, devices)), left);
}

/* From each core in turn, those that follow it. */
static void choose_cores(const struct node *node, const struct units *usable,
			 const struct units *required, u32 count, struct units *chosen)
{
	u64 least = UINT64_MAX;
	u32 fixed = 0;

	for (u32 id = 0; id < MAX_UNITS; id++)
		fixed += required->has[id];
	for (u32 start = 0; start < MAX_UNITS; start++) {
		struct units cores = *required;
		u32 taken = fixed;
		u64 cost;

		for (u32 id = start; id < MAX_UNITS && taken < count; id++) {
			taken += usable->has[id] && !cores.has[id];
			cores.has[id] |= usable->has[id];
		}
		cost = taken == count ? cost_of_cores(node, &cores, usable) : UINT64_MAX;
		if (cost < least) {
			least = cost;
			*chosen = cores;
		}
	}
}

void choose_units(const struct node *node, enum resource resource, const struct units *available,
		  const struct units *required, u32 count, struct units *chosen)
{
	struct units usable = *required;

	for (u32 id = 0; id < MAX_UNITS; id++)
		usable.has[id] |= available->has[id] && node_can_give(node, resource, id);
	(resource == DEVICES ? choose_devices : choose_cores)(node, &usable, required, count,
							      chosen);
}
