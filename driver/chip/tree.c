// SPDX-License-Identifier: MIT
#include "chip/tree.h"

#define HEARTBEAT_NS (500 * NSEC_PER_MSEC)
#define print(text, ...) snprintf(text, VN_TREE_TEXT_SIZE, __VA_ARGS__)

static const struct {
	u32 device_version, core_version;
	const char *instance, *device;
} families[] = {
	[VNEURON_FAMILY_INF1] = { 1, 1, "Inf1", "Inferentia" },
	[VNEURON_FAMILY_TRN1] = { 2, 2, "Trn1", "Trainium1" },
	[VNEURON_FAMILY_INF2] = { 3, 2, "Inf2", "Inferentia2" },
	[VNEURON_FAMILY_TRN2] = { 3, 3, "Trn2", "Trainium2" },
	[VNEURON_FAMILY_TRN3] = { 4, 4, "Trn3", "Trainium3" },
};

/* While the tree has no places, this only counts them. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the fixed tables. */
static struct vn_place *add(struct vn_tree *tree, const struct vn_entry *entry,
			    struct vn_place *parent, u32 cores)
{
	struct vn_place *place = tree->places ? &tree->places[tree->count] : NULL;

	if (entry->absent_on_inf1 && tree->info.family == VNEURON_FAMILY_INF1)
		return NULL;
	tree->count++;
	if (place) {
		*place = (struct vn_place){ entry, parent, "", cores, entry->mode ?: 0644 };
		strscpy(place->name, entry->name, sizeof(place->name));
	}
	for (const struct vn_entry *file = entry->files; file && file->name; file++)
		add(tree, file, place, cores);
	for (const struct vn_entry *child = entry->children; child && child->name; child++)
		add(tree, child, place, cores);
	return place;
}

static void add_all(struct vn_tree *tree)
{
	tree->count = 0;
	for (const struct vn_entry *entry = vn_device_entries; entry->name; entry++)
		add(tree, entry, NULL, BIT(tree->info.core_count) - 1);
	for (u32 core = 0; core < tree->info.core_count; core++) {
		struct vn_place *place = add(tree, &vn_core_entry, NULL, BIT(core));

		if (place)
			snprintf(place->name, sizeof(place->name), "%s%u", vn_core_entry.name,
				 core);
	}
}

int vn_tree_lay_out(struct vn_tree *tree)
{
	add_all(tree);
	tree->places = vn_alloc(max(tree->count, 1U) * sizeof(*tree->places));
	if (!tree->places)
		return -ENOMEM;
	add_all(tree);
	return 0;
}

struct reading {
	u64 count;
	u64 last_change;
};

static u64 add_up(const __u64 *counters, u32 chosen)
{
	u64 sum = 0;

	for (; chosen; chosen &= chosen - 1)
		sum += READ_ONCE(counters[__builtin_ctz(chosen)]);
	return sum;
}

static struct reading read_counters(const struct vn_tree *tree, const struct vn_place *place)
{
	const struct drm_vneuron_counters *core = &tree->counters[__builtin_ctz(place->cores)];
	const struct vn_entry *entry = place->entry;
	u64 sum = 0;

	switch (entry->source) {
	case VN_FROM_LOADS:
		return (struct reading){ READ_ONCE(core->program_loads), 1 };
	case VN_FROM_FLOPS:
		return (struct reading){ READ_ONCE(core->flops), READ_ONCE(core->last_flops) };
	case VN_FROM_BUSY_TIME:
		return (struct reading){ READ_ONCE(core->busy_ns) / 1000,
					 READ_ONCE(core->last_busy_ns) / 1000 };
	case VN_FROM_RESETS:
		return (struct reading){ READ_ONCE(core->resets), 1 };
	default:
		for (; place->cores >> (core - tree->counters); core++)
			sum += add_up(core->executions, entry->statuses) +
			       add_up(core->events, entry->events) +
			       add_up(core->faults, entry->faults);
		return (struct reading){ sum, 1 };
	}
}

static u64 number_in(const struct vn_tree *tree, const struct vn_place *file)
{
	struct reading now;

	if (file->entry->content == VN_COUNT)
		return read_counters(tree, file).count;
	if (file->entry->content == VN_HEALTH_EVENTS)
		return read_counters(tree, file).count + tree->info.unplugs;
	if (file->parent->entry->uses)
		return file->figure;
	now = read_counters(tree, file->parent);
	if (now.count <= file->figure)
		return 0;
	return file->entry->content == VN_TOTAL ? now.count - file->figure : now.last_change;
}

static bool is_of_a_counter(const struct vn_place *place)
{
	return place->entry->content >= VN_TOTAL && place->entry->content <= VN_PEAK;
}

u64 vn_tree_level(const struct vn_tree *tree, const struct vn_place *file)
{
	if (is_of_a_counter(file))
		return number_in(tree, file->parent + VN_TOTAL);
	return file->entry->content && file->entry->faults ? number_in(tree, file) : 0;
}

bool vn_tree_zero(const struct vn_tree *tree, struct vn_place *file)
{
	if (is_of_a_counter(file))
		file->figure = read_counters(tree, file->parent).count;
	return is_of_a_counter(file);
}

void vn_tree_note_memory(struct vn_tree *tree, u32 core, u32 use, s64 delta)
{
	for (struct vn_place *dir = tree->places; delta && dir < tree->places + tree->count;
	     dir++) {
		if (!(dir->cores & BIT(core)) || !(dir->entry->uses & BIT(use)))
			continue;
		/* A total that was zeroed sees more freed than allocated. */
		dir[VN_TOTAL].figure = max_t(s64, dir[VN_TOTAL].figure + delta, 0);
		dir[VN_PRESENT].figure = delta < 0 ? -delta : delta;
		dir[VN_PEAK].figure = max(dir[VN_PEAK].figure, dir[VN_TOTAL].figure);
	}
}

static bool suffers(const struct vn_tree *tree, enum vneuron_status status)
{
	for (u32 core = 0; core < tree->info.core_count; core++)
		if (READ_ONCE(tree->counters[core].health) == status)
			return true;
	return false;
}

static int show_unhealthy(const struct vn_tree *tree, char *text)
{
	const char *first = suffers(tree, VNEURON_STATUS_MEMORY_ERROR) ? ",hbm" : "";
	int length = print(text, "%s%s%s\n", first,
			   suffers(tree, VNEURON_STATUS_RESET_FAILED) ? ",firmware_service_api" :
									"",
			   suffers(tree, VNEURON_STATUS_DMA_ABORT) ? ",axi_fabric" : "");

	if (*text == ',')
		memmove(text, text + 1, length--);
	return length;
}

static int show_links(const struct drm_vneuron_device_info *info, char *text)
{
	int length = 0;

	for (u32 i = 0; i < info->link_count; i++)
		length += sprintf(text + length, "%s%u", i ? ", " : "", info->links[i]);
	return length + sprintf(text + length, "\n");
}

int vn_tree_show(const struct vn_tree *tree, const struct vn_place *file, char *text)
{
	const struct drm_vneuron_device_info *info = &tree->info;
	bool lost = info->flags & VNEURON_DEVICE_LOST;

	switch (file->entry->content) {
	case VN_HEARTBEAT:
		return print(text, "%u\n", lost ? 0 : (u8)(ktime_get_ns() / HEARTBEAT_NS));
	case VN_UNHEALTHY:
		return lost ? print(text, "device_unreachable\n") : show_unhealthy(tree, text);
	case VN_CORE_COUNT:
		/* No newline: AWS's has none, and some readers parse it untrimmed. */
		return print(text, "%u", info->core_count);
	case VN_LINKS:
		return show_links(info, text);
	case VN_RESET:
		/* 1 is ready, and 2 invalid. AWS's 0 is for a reset in progress. */
		return print(text, "%d\n",
			     1 + (lost || suffers(tree, VNEURON_STATUS_RESET_FAILED)));
	case VN_NOTIFY_DELAY:
		return print(text, "%d\n", tree->notifying ? 0 : -1);
	case VN_SERIAL:
		return print(text, "%016llx\n", info->serial);
	case VN_POWER:
		/* There is none to measure. The zeroes keep the five fields that readers expect. */
		return print(text, "POWER_STATUS_NO_DATA,%lld,0.00,0.00,0.00\n",
			     (long long)ktime_get_real_seconds() / 60 * 60);
	case VN_ARCH_TYPE:
		if (is_power_of_2(file->cores))
			return print(text, "NCv%u\n", families[info->family].core_version);
		return print(text, "NDv%u\n", families[info->family].device_version);
	case VN_INSTANCE_TYPE:
		return print(text, "%s\n", families[info->family].instance);
	case VN_DEVICE_NAME:
		return print(text, "%s\n", families[info->family].device);
	default:
		return print(text, "%llu\n", number_in(tree, file));
	}
}
