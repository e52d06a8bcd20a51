// SPDX-License-Identifier: MIT
#include "chip/fault.h"

#define for_each_rule(rule, ledger) \
	for ((rule) = (ledger)->rules; (rule) < (ledger)->rules + VNEURON_MAX_FAULT_RULES; (rule)++)

/* Another process may have written the rule, so its kind is no safe shift or index. */
static u32 kind_bit(const struct drm_vneuron_fault_rule *rule)
{
	return BIT(rule->kind % VNEURON_MAX_FAULT_KINDS);
}

static void refresh_hints(struct vn_ledger *ledger)
{
	struct drm_vneuron_fault_rule *rule;
	u32 armed = 0, urgent = 0;

	for_each_rule(rule, ledger) {
		if (!(kind_bit(rule) & (VN_EXECUTION_FAULTS | VN_COLLECTIVE_FAULTS)))
			continue;
		armed |= rule->armed;
		if (rule->trigger == VNEURON_TRIGGER_NOW)
			urgent |= rule->armed;
	}
	WRITE_ONCE(ledger->armed_cores, armed);
	WRITE_ONCE(ledger->urgent_cores, urgent);
}

static void count_strike(struct vn_device *device, struct drm_vneuron_fault_rule *rule, u32 core)
{
	u32 kind = rule->kind % VNEURON_MAX_FAULT_KINDS;

	rule->strikes++;
	vn_counter_add(&device->ledger->counters[core].faults[kind], 1);
	vn_note_fault(device, core, kind, rule->id);
}

/* Memory decays whether or not anything runs, so "now" does not wait for an execution. */
static bool counts_at_once(const struct drm_vneuron_fault_rule *rule)
{
	return rule->trigger == VNEURON_TRIGGER_NOW &&
	       (rule->kind == VNEURON_FAULT_CORRECTED_MEMORY ||
		rule->kind == VNEURON_FAULT_UNCORRECTED_MEMORY);
}

static bool is_valid(const struct drm_vneuron_fault_rule *rule, u32 all_cores)
{
	bool by_chance = rule->trigger == VNEURON_TRIGGER_CHANCE;

	if (rule->id || rule->armed || rule->occasions || rule->strikes)
		return false;
	if (rule->kind > VNEURON_FAULT_LINK || rule->trigger > VNEURON_TRIGGER_CHANCE ||
	    !rule->cores || (rule->cores & ~all_cores))
		return false;
	return (rule->nth != 0) == (rule->trigger == VNEURON_TRIGGER_NTH) &&
	       (rule->delay_ms != 0) == (rule->kind == VNEURON_FAULT_SLOW) &&
	       (rule->chance != 0) == by_chance && rule->chance <= VNEURON_CERTAIN &&
	       (by_chance || !rule->seed);
}

/* An empty place has id 0, so it goes before the oldest spent rule. */
static struct drm_vneuron_fault_rule *find_place(struct vn_ledger *ledger)
{
	struct drm_vneuron_fault_rule *rule, *place = NULL;

	for_each_rule(rule, ledger)
		if (!rule->armed && (!place || rule->id < place->id))
			place = rule;
	return place;
}

int vn_fault_add(struct vn_device *device, struct drm_vneuron_fault_rule *rule)
{
	struct vn_ledger *ledger = device->ledger;
	struct drm_vneuron_fault_rule *place = find_place(ledger), added;

	if (!is_valid(rule, vn_all_cores(device)))
		return -EINVAL;
	if (!place)
		return -ENOSPC;

	rule->id = ledger->rules_added++ * device->machine->profile->devices + device->index + 1;
	added = *rule;
	if (counts_at_once(rule))
		count_strike(device, &added, __builtin_ctz(rule->cores));
	if (!counts_at_once(rule) || rule->kind != VNEURON_FAULT_CORRECTED_MEMORY)
		added.armed = rule->cores;
	vn_ledger_write_entry(place, &added, sizeof(added));
	refresh_hints(ledger);
	return 0;
}

int vn_fault_clear(struct vn_device *device, u32 id)
{
	static const struct drm_vneuron_fault_rule none;
	struct drm_vneuron_fault_rule *rule;
	int err = id ? -ENOENT : 0;

	for_each_rule(rule, device->ledger) {
		if (id && rule->id != id)
			continue;
		vn_ledger_write_entry(rule, &none, sizeof(none));
		err = 0;
	}
	refresh_hints(device->ledger);
	return err;
}

/* The @index'th number of the SplitMix64 sequence that starts at @seed. */
static u64 random_number(u64 seed, u64 index)
{
	u64 x = seed + index * 0x9e3779b97f4a7c15ULL;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
	x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
	return x ^ x >> 31;
}

static bool strikes_now(struct drm_vneuron_fault_rule *rule, u32 core)
{
	rule->occasions++;
	switch (rule->trigger) {
	case VNEURON_TRIGGER_NOW:
		rule->armed &= ~BIT(core);
		return true;
	case VNEURON_TRIGGER_NTH:
		if (rule->occasions == rule->nth)
			rule->armed = 0;
		return !rule->armed;
	default:
		return random_number(rule->seed, rule->occasions) % VNEURON_CERTAIN < rule->chance;
	}
}

struct vn_strikes vn_fault_roll(struct vn_device *device, u32 core, u32 kinds, bool new_occasion)
{
	struct vn_ledger *ledger = device->ledger;
	struct drm_vneuron_fault_rule *rule;
	struct vn_strikes strikes = {};

	for_each_rule(rule, ledger) {
		if (!(rule->armed & BIT(core)) || !(kind_bit(rule) & kinds) ||
		    (!new_occasion && rule->trigger != VNEURON_TRIGGER_NOW) ||
		    !strikes_now(rule, core))
			continue;
		if (!counts_at_once(rule))
			count_strike(device, rule, core);
		strikes.kinds |= kind_bit(rule);
		strikes.delay_ms = max(strikes.delay_ms, rule->delay_ms);
	}
	refresh_hints(ledger);
	return strikes;
}
