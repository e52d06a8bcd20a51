// SPDX-License-Identifier: MIT
#include "chip/ledger.h"

/* Asking the host who is alive is slow, so this is put off until the dead are in the way. */
void vn_ledger_forget_the_dead(struct vn_device *device)
{
	struct drm_vneuron_client_info ignored;

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		u64 ticket = vn_ledger_ticket(device->ledger, slot);

		if (ticket && !vn_identity_lookup(device, slot, &ignored))
			vn_ledger_void_ticket(device->ledger, slot, ticket);
	}
}

struct vn_ledger_totals vn_ledger_add_up(struct vn_ledger *ledger)
{
	struct vn_ledger_totals totals = {};

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		const struct drm_vneuron_client_info *record = &ledger->clients[slot];
		u32 cores = vn_ledger_ticket(ledger, slot) ? vn_ledger_cores_of(ledger, slot) : 0;

		totals.cores |= cores;
		for (u32 core = 0; cores && core < VNEURON_MAX_CORES; core++)
			for (u32 use = 0; (cores & BIT(core)) && vneuron_use_is_device_memory(use);
			     use++)
				totals.device_memory += READ_ONCE(record->memory[core][use]);
	}
	return totals;
}

/* What is still mapped stays with the process, and no longer counts against the device. */
void vn_ledger_write_off(struct vn_device *device, u32 slot, u32 cores)
{
	struct vn_ledger *ledger = device->ledger;

	cores &= vn_ledger_cores_of(ledger, slot);
	for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
		for (u32 use = 0; (cores & BIT(core)) && use < VNEURON_MAX_USES; use++)
			vn_note_memory(device, core, use,
				       -(s64)READ_ONCE(ledger->clients[slot].memory[core][use]));
}

/* Embedded clients are in other processes. So each finds out for itself, and then revokes itself. */
void vn_ledger_evict(struct vn_device *device, u32 cores, bool clients_too)
{
	struct vn_ledger *ledger = device->ledger;

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		u64 ticket = vn_ledger_ticket(ledger, slot);

		if (!ticket)
			continue;
		vn_ledger_write_off(device, slot, cores);
		if (clients_too)
			vn_ledger_void_ticket(ledger, slot, ticket);
		else
			WRITE_ONCE(ledger->evicted[slot], ledger->evicted[slot] | cores);
	}
}

u64 vn_ledger_note_load(struct vn_device *device, u32 core)
{
	struct drm_vneuron_counters *counters = &device->ledger->counters[core];
	u64 epoch;

	vn_ledger_lock_local(device);
	vn_counter_add(&counters->program_loads, 1);
	epoch = READ_ONCE(device->ledger->epochs[core]);
	vn_ledger_unlock_local(device);
	return epoch;
}

struct vn_ledger_totals vn_ledger_totals(struct vn_device *device)
{
	struct vn_ledger_totals totals;

	vn_ledger_lock_local(device);
	vn_ledger_forget_the_dead(device);
	totals = vn_ledger_add_up(device->ledger);
	vn_ledger_unlock_local(device);
	/* Memory that changed hands between two records has been counted twice. */
	totals.device_memory = min(totals.device_memory, device->machine->profile->memory);
	return totals;
}

void vn_omit_cores(struct drm_vneuron_client_info *info, u32 cores)
{
	for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
		if (cores & BIT(core))
			memset(info->memory[core], 0, sizeof(info->memory[core]));
	info->cores &= ~cores;
}

bool vn_ledger_read_client(struct vn_device *device, u32 slot, struct drm_vneuron_client_info *info)
{
	struct vn_ledger *ledger = device->ledger;
	u64 ticket = vn_ledger_ticket(ledger, slot);
	bool alive;

	if (!ticket)
		return false;

	vn_ledger_lock_local(device);
	vn_ledger_copy(info, &ledger->clients[slot], sizeof(*info));
	vn_omit_cores(info, ~info->cores | READ_ONCE(ledger->evicted[slot]));
	alive = vn_ledger_ticket(ledger, slot) == ticket && vn_identity_lookup(device, slot, info);
	vn_ledger_unlock_local(device);
	vn_terminate(info->command);
	vn_terminate(info->label.tag);
	vn_terminate(info->label.host);
	vn_terminate(info->label.runtime_version);
	return alive;
}

void vn_ledger_copy(void *to, const void *from, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(u64)) {
		u64 word = READ_ONCE(*(const u64 *)(from + at));

		memcpy(to + at, &word, sizeof(word));
	}
	/* Before the caller looks whether the ticket or the key is still the same. */
	smp_mb();
}

void vn_ledger_write_entry(void *place, const void *entry, size_t size)
{
	u32 *key = place;

	WRITE_ONCE(*key, 0);
	/* Pairs with the barrier in vn_ledger_copy(). */
	smp_mb();
	memcpy(key + 1, entry + sizeof(*key), size - sizeof(*key));
	/* Pairs with the acquire load below. */
	smp_store_release(key, *(const u32 *)entry);
}

bool vn_ledger_read_entry(struct vn_device *device, void *entry, const void *place, size_t size)
{
	const u32 *key = place;
	u32 found = smp_load_acquire(key);
	bool whole;

	if (!found)
		return false;
	vn_ledger_lock_local(device);
	vn_ledger_copy(entry, place, size);
	whole = READ_ONCE(*key) == found;
	vn_ledger_unlock_local(device);
	return whole;
}
