// SPDX-License-Identifier: MIT
#include "chip/ledger.h"

#include "chip/fault.h"

/* So that no user can keep root from looking at a device, or from unplugging it. */
#define ADMIN_SLOTS 8

/* Pairs with the release store in enrol(): a record is whole before it has a ticket. */
static u64 ticket_of(struct vn_ledger *ledger, u32 slot)
{
	return smp_load_acquire(&ledger->tickets[slot]);
}

/* The slot may have a new client by now, since coming and going wait for nobody. */
static void void_ticket(struct vn_ledger *ledger, u32 slot, u64 ticket)
{
	(void)cmpxchg(&ledger->tickets[slot], ticket, 0);
}

/* Asking the host who is alive is slow, so this is put off until the dead are in the way. */
static void forget_the_dead(struct vn_device *device)
{
	struct drm_vneuron_client_info ignored;

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		u64 ticket = ticket_of(device->ledger, slot);

		if (ticket && !vn_identity_lookup(device, slot, &ignored))
			void_ticket(device->ledger, slot, ticket);
	}
}

static struct vn_ledger_totals add_up(struct vn_ledger *ledger)
{
	struct vn_ledger_totals totals = {
		.lost = READ_ONCE(ledger->lost),
		.unplugs = READ_ONCE(ledger->unplugs),
	};

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		const struct drm_vneuron_client_info *record = &ledger->clients[slot];
		u32 cores = ticket_of(ledger, slot) ? vn_ledger_cores_of(ledger, slot) : 0;

		totals.cores |= cores;
		for (u32 core = 0; cores && core < VNEURON_MAX_CORES; core++)
			for (u32 use = 0; (cores & BIT(core)) && vneuron_use_is_device_memory(use);
			     use++)
				totals.device_memory += READ_ONCE(record->memory[core][use]);
	}
	return totals;
}

static int take_slot(struct vn_device *device, struct drm_vneuron_client_info *record)
{
	forget_the_dead(device);
	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		if (slot == VNEURON_MAX_CLIENTS - ADMIN_SLOTS && !vn_caller_is_admin())
			break;
		if (!ticket_of(device->ledger, slot) && vn_identity_attach(device, slot, record))
			return (int)slot;
	}
	return -EUSERS;
}

static int enrol(struct vn_account *account, struct vn_device *device)
{
	struct drm_vneuron_client_info record = {};
	struct vn_ledger *ledger = device->ledger;
	int slot = take_slot(device, &record);

	if (slot < 0)
		return slot;
	*account = (struct vn_account){
		.device = device,
		.record = &ledger->clients[slot],
		.slot = slot,
		.ticket = atomic64_add_return(1, &ledger->tickets_issued),
	};
	*account->record = record;
	smp_store_release(&ledger->tickets[slot], account->ticket);
	return 0;
}

int vn_account_open(struct vn_account *account, struct vn_device *device, bool even_if_lost)
{
	int err = -ENODEV;

	vn_ledger_lock_local(device);
	if (even_if_lost || !READ_ONCE(device->ledger->lost))
		err = enrol(account, device);
	vn_ledger_unlock_local(device);
	return err;
}

static void change_memory(struct vn_account *account, u32 core, u32 use, s64 delta)
{
	vn_counter_add(&account->record->memory[core][use], delta);
	if (vn_account_holds(account, core))
		vn_note_memory(account->device, core, use, delta);
}

/* What is still mapped stays with the process, and no longer counts against the device. */
static void write_off(struct vn_device *device, u32 slot, u32 cores)
{
	struct vn_ledger *ledger = device->ledger;

	cores &= vn_ledger_cores_of(ledger, slot);
	for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
		for (u32 use = 0; (cores & BIT(core)) && use < VNEURON_MAX_USES; use++)
			vn_note_memory(device, core, use,
				       -(s64)READ_ONCE(ledger->clients[slot].memory[core][use]));
}

void vn_account_close(struct vn_account *account)
{
	struct vn_device *device = account->device;

	vn_ledger_lock_local(device);
	if (account->record) {
		if (!vn_account_is_evicted(account))
			write_off(device, account->slot, vn_all_cores(device));
		void_ticket(device->ledger, account->slot, account->ticket);
		vn_identity_detach(device, account->slot);
		account->record = NULL;
	}
	vn_ledger_unlock_local(device);
}

/* Embedded clients are in other processes. So each finds out for itself, and then revokes itself. */
void vn_ledger_evict_all(struct vn_device *device)
{
	struct vn_ledger *ledger = device->ledger;

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		u64 ticket = ticket_of(ledger, slot);

		if (!ticket)
			continue;
		write_off(device, slot, vn_all_cores(device));
		void_ticket(ledger, slot, ticket);
	}
}

void vn_ledger_evict(struct vn_device *device, u32 cores)
{
	struct vn_ledger *ledger = device->ledger;

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		if (!ticket_of(ledger, slot))
			continue;
		write_off(device, slot, cores);
		WRITE_ONCE(ledger->evicted[slot], ledger->evicted[slot] | cores);
	}
}

int vn_account_check(const struct vn_account *account, u32 cores)
{
	if (!account->record || vn_account_is_evicted(account) ||
	    READ_ONCE(account->device->ledger->lost))
		return -ENODEV;
	return cores & ~vn_ledger_cores_of(account->device->ledger, account->slot) ? -EACCES : 0;
}

static void start_tenancy(struct vn_ledger *ledger, u32 core)
{
	memset(ledger->models[core], 0, sizeof(ledger->models[core]));
	memset(&ledger->tenancies[core], 0, sizeof(ledger->tenancies[core]));
	WRITE_ONCE(ledger->tenancies[core].claimed_ns, ktime_get_boottime_ns());
}

static int claim(struct vn_account *account, u32 cores)
{
	struct vn_ledger *ledger = account->device->ledger;
	int err;

	if (add_up(ledger).cores & cores)
		forget_the_dead(account->device);
	err = vn_account_check(account, 0);
	if (err)
		return err;
	if ((add_up(ledger).cores | account->record->cores) & cores)
		return -EBUSY;

	for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
		if (cores & BIT(core))
			start_tenancy(ledger, core);
	WRITE_ONCE(ledger->evicted[account->slot], ledger->evicted[account->slot] & ~cores);
	/* Last, so that no reader credits the new owner with the old one's work. */
	smp_store_release(&account->record->cores, account->record->cores | cores);
	return 0;
}

int vn_account_claim(struct vn_account *account, u32 cores)
{
	int err = vn_ledger_lock(account->device);

	if (err)
		return err;
	err = claim(account, cores);
	vn_ledger_unlock(account->device);
	return err;
}

int vn_account_release(struct vn_account *account, u32 cores)
{
	struct drm_vneuron_client_info *record;
	int err;

	vn_ledger_lock_local(account->device);
	record = account->record;
	err = vn_account_check(account, 0);
	if (!err && (cores & ~record->cores))
		err = -EACCES;
	for (u32 core = 0; !err && core < VNEURON_MAX_CORES; core++)
		if ((cores & BIT(core)) &&
		    memchr_inv(record->memory[core], 0, sizeof(record->memory[core])))
			err = -EBUSY;
	if (!err)
		WRITE_ONCE(record->cores, record->cores & ~cores);
	vn_ledger_unlock_local(account->device);
	return err;
}

int vn_account_holdings(struct vn_account *account, struct drm_vneuron_holdings *holdings)
{
	int err;

	vn_ledger_lock_local(account->device);
	err = vn_account_check(account, 0);
	if (!err) {
		holdings->cores = vn_ledger_cores_of(account->device->ledger, account->slot);
		holdings->evicted = account->record->cores & ~holdings->cores;
	}
	vn_ledger_unlock_local(account->device);
	return err;
}

static bool device_has_room(const struct vn_device *device, u64 size)
{
	u64 capacity = device->machine->profile->memory;

	return size <= capacity && add_up(device->ledger).device_memory <= capacity - size;
}

static int admit_device_memory(struct vn_device *device, u32 core, u64 size)
{
	if (vn_fault_roll(device, core, BIT(VNEURON_FAULT_ALLOCATION), true).kinds)
		return -ENOBUFS;
	if (device_has_room(device, size))
		return 0;
	forget_the_dead(device);
	return device_has_room(device, size) ? 0 : -ENOSPC;
}

static int charge(struct vn_account *account, u32 core, u32 use, u64 size)
{
	int err = vn_account_check(account, BIT(core));

	if (!err && vneuron_use_is_device_memory(use))
		err = admit_device_memory(account->device, core, size);
	if (!err)
		change_memory(account, core, use, (s64)size);
	return err;
}

int vn_account_charge(struct vn_account *account, u32 core, u32 use, u64 size)
{
	struct vn_device *device = account->device;
	int err;

	if (!vneuron_use_is_device_memory(use)) {
		vn_ledger_lock_local(device);
		err = charge(account, core, use, size);
		vn_ledger_unlock_local(device);
		return err;
	}

	err = vn_ledger_lock(device);
	if (err)
		return err;
	err = charge(account, core, use, size);
	vn_ledger_unlock(device);
	return err;
}

void vn_account_refund(struct vn_account *account, u32 core, u32 use, u64 size)
{
	vn_ledger_lock_local(account->device);
	if (!vn_account_check(account, 0))
		change_memory(account, core, use, -(s64)size);
	vn_ledger_unlock_local(account->device);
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
	forget_the_dead(device);
	totals = add_up(device->ledger);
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
	u64 ticket = ticket_of(ledger, slot);
	bool alive;

	if (!ticket)
		return false;

	vn_ledger_lock_local(device);
	vn_ledger_copy(info, &ledger->clients[slot], sizeof(*info));
	vn_omit_cores(info, ~info->cores | READ_ONCE(ledger->evicted[slot]));
	alive = ticket_of(ledger, slot) == ticket && vn_identity_lookup(device, slot, info);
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
