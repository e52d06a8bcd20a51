// SPDX-License-Identifier: MIT
#include "libvneuron/logical.h"

#include <stdlib.h>
#include <string.h>

#include "common/settings.h"

#define PAIRS (VNEURON_MAX_CORES / 2)

/* Each of @cores becomes those of its pair that @members has a bit for. */
static u32 to_physical(u32 cores, u32 members)
{
	/* A core that is not there stays one, for the device to refuse. */
	u32 physical = cores >> PAIRS ? BIT(VNEURON_MAX_CORES) : 0;

	for (u32 pair = 0; pair < PAIRS; pair++)
		if (cores & BIT(pair))
			physical |= members << 2 * pair;
	return physical;
}

/* A pair counts if either of its cores does, as another process may see them singly. */
static u32 to_logical(u32 cores)
{
	u32 logical = 0;

	for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
		if (cores & BIT(core))
			logical |= BIT(core / 2);
	return logical;
}

static void view_device(void *record)
{
	struct drm_vneuron_device_info *info = record;

	info->core_count /= 2;
	info->claimed_cores = to_logical(info->claimed_cores);
}

static void view_client(void *record)
{
	struct drm_vneuron_client_info *info = record, physical = *info;

	info->cores = to_logical(info->cores);
	memset(info->memory, 0, sizeof(info->memory));
	for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
		for (u32 use = 0; use < VNEURON_MAX_USES; use++)
			info->memory[core / 2][use] += physical.memory[core][use];
}

static void view_buffer(void *record)
{
	((struct drm_vneuron_buffer_info *)record)->core /= 2;
}

static void view_model(void *record)
{
	((struct drm_vneuron_model_info *)record)->core /= 2;
}

static void view_rule(void *record)
{
	struct drm_vneuron_fault_rule *rule = record;

	rule->cores = to_logical(rule->cores);
	rule->armed = to_logical(rule->armed);
}

static void view_holdings(void *record)
{
	struct drm_vneuron_holdings *holdings = record;

	holdings->evicted = to_logical(holdings->evicted);
	holdings->cores = to_logical(holdings->cores) & ~holdings->evicted;
}

static void join_counters(void *first, const void *second)
{
	struct drm_vneuron_counters *sum = first, own = *sum;
	const struct drm_vneuron_counters *other = second;

	for (size_t i = 0; i < sizeof(*sum) / sizeof(u64); i++)
		((u64 *)first)[i] += ((const u64 *)second)[i];
	/* One reset of a pair is counted on both. */
	sum->resets = max(own.resets, other->resets);
	sum->health = own.health ?: other->health;
	sum->last_busy_ns = own.last_busy_ns ?: other->last_busy_ns;
	sum->last_flops = own.last_flops ?: other->last_flops;
}

/* The second core has work of its own only for a process that sees it singly. */
static void join_tenancies(void *first, const void *second)
{
	const struct drm_vneuron_tenancy *own = first, *other = second;

	if (other->claimed_ns > own->claimed_ns && (other->busy_ns || other->running_since_ns))
		memcpy(first, second, sizeof(*other));
}

/* A query's records either name cores, or are one for each core. */
static const struct record_type {
	size_t size;
	void (*view)(void *record);
	void (*join)(void *first, const void *second);
} record_types[] = {
	[VNEURON_QUERY_DEVICE] = { sizeof(struct drm_vneuron_device_info), view_device },
	[VNEURON_QUERY_CLIENTS] = { sizeof(struct drm_vneuron_client_info), view_client },
	[VNEURON_QUERY_COUNTERS] = { sizeof(struct drm_vneuron_counters), NULL, join_counters },
	[VNEURON_QUERY_BUFFERS] = { sizeof(struct drm_vneuron_buffer_info), view_buffer },
	[VNEURON_QUERY_FAULTS] = { sizeof(struct drm_vneuron_fault_rule), view_rule },
	[VNEURON_QUERY_TENANCIES] = { sizeof(struct drm_vneuron_tenancy), NULL, join_tenancies },
	[VNEURON_QUERY_MODELS] = { sizeof(struct drm_vneuron_model_info), view_model },
	[VNEURON_QUERY_HOLDINGS] = { sizeof(struct drm_vneuron_holdings), view_holdings },
};

/* By way of whole records, since the caller's may be shorter. */
static int query(struct vn_node *node, struct drm_vneuron_query *args)
{
	const struct record_type *type = &record_types[args->type];
	size_t each = type->join ? 2 : 1, size = min_t(size_t, type->size, args->record_size);
	struct drm_vneuron_query whole = {
		.type = args->type,
		.record_size = type->size,
		.capacity = each * min_t(u32, args->capacity, VNEURON_MAX_HANDLES),
	};
	u8 *records = malloc(type->size * (whole.capacity + 1));
	int err;

	if (!records)
		return -ENOMEM;
	whole.records = (uintptr_t)records;
	err = node->backend->command(node, DRM_VNEURON_QUERY, &whole, sizeof(whole));
	args->count = whole.count / each;
	for (size_t i = 0; !err && i < min(args->count, args->capacity); i++) {
		u8 *place = (u8 *)(uintptr_t)args->records + i * args->record_size;
		u8 *record = records + i * each * type->size;

		if (type->join)
			type->join(record, record + type->size);
		else
			type->view(record);
		memcpy(place, record, size);
		memset(place + size, 0, args->record_size - size);
	}
	free(records);
	return err;
}

#define field(type, name) (&((struct drm_vneuron_##type *)argument)->name)

/* Where @argument names cores, if it does. *members is 0 for one core, and else for to_physical(). */
static u32 *cores_in(u32 command, void *argument, u32 *members)
{
	switch (command) {
	case DRM_VNEURON_CLAIM:
		*members = BIT(0) | BIT(1);
		return field(claim, cores);
	case DRM_VNEURON_RESET:
		*members = BIT(0) | BIT(1);
		return field(reset, cores);
	case DRM_VNEURON_FAULT:
		*members = BIT(0);
		return field(fault, rule.cores);
	case DRM_VNEURON_BUFFER_CREATE:
		return field(buffer_create, core);
	case DRM_VNEURON_BUFFER_PIN:
		return field(buffer_pin, core);
	case DRM_VNEURON_PROGRAM_LOAD:
		return field(program_load, core);
	case DRM_VNEURON_QUEUE_CREATE:
		return field(queue_create, core);
	case DRM_VNEURON_REPORT:
		return field(report, core);
	default:
		return NULL;
	}
}

int vn_paired_command(struct vn_node *node, u32 command, void *argument, size_t size)
{
	u32 members = 0, *cores = cores_in(command, argument, &members), logical;
	int err;

	if (command == DRM_VNEURON_QUERY && *field(query, type) < ARRAY_SIZE(record_types))
		return query(node, argument);
	if (!cores)
		return node->backend->command(node, command, argument, size);

	logical = *cores;
	*cores = members ? to_physical(logical, members) : 2 * logical;
	err = node->backend->command(node, command, argument, size);
	*cores = logical;
	return err;
}

int vn_configure_cores(struct vn_node *node)
{
	static const struct vn_choice choices[] = { { "1", false }, { "2", true }, {} };
	int paired = true, err;

	if (node->info.family < VNEURON_FAMILY_TRN2)
		return 0;
	err = vn_read_choice("NEURON_RT_VIRTUAL_CORE_SIZE", choices, &paired) ?:
		      vn_read_choice("NEURON_LOGICAL_NC_CONFIG", choices, &paired);
	node->paired = !err && paired;
	if (node->paired)
		view_device(&node->info);
	return err;
}
