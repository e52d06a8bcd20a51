// SPDX-License-Identifier: MIT
#include "chip/ledger.h"

#include "chip/fault.h"

/* So that no user can keep root from looking at a device, or from unplugging it. */
#define ADMIN_SLOTS 8

/* Asking the host who is alive is slow, so this is put off until the dead are in the way. */
static void forget_the_dead(struct vn_device *device)
{
	struct vn_ledger *ledger = device->ledger;
	struct drm_vneuron_client_info ignored;

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++)
		if (ledger->slots[slot] && !vn_identity_lookup(device, slot, &ignored))
			WRITE_ONCE(ledger->slots[slot], VN_SLOT_FREE);
}

static struct vn_ledger_totals add_up(const struct vn_ledger *ledger)
{
	struct vn_ledger_totals totals = { .lost = ledger->lost, .unplugs = ledger->unplugs };

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		const struct drm_vneuron_client_info *record = &ledger->clients[slot];

		if (!ledger->slots[slot] || !record->cores)
			continue;
		totals.cores |= record->cores;
		for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
			for (u32 use = 0; vneuron_use_is_device_memory(use); use++)
				totals.device_memory += record->memory[core][use];
	}
	return totals;
}

static u32 first_free_slot(const struct vn_ledger *ledger)
{
	u32 slot = 0;

	while (slot < VNEURON_MAX_CLIENTS && ledger->slots[slot])
		slot++;
	return slot;
}

static int enrol(struct vn_account *account, struct vn_device *device)
{
	struct drm_vneuron_client_info record = {};
	struct vn_ledger *ledger = device->ledger;
	u32 slot;
	int err;

	if (first_free_slot(ledger) == VNEURON_MAX_CLIENTS)
		forget_the_dead(device);
	slot = first_free_slot(ledger);
	if (slot == VNEURON_MAX_CLIENTS ||
	    (slot >= VNEURON_MAX_CLIENTS - ADMIN_SLOTS && !vn_caller_is_admin()))
		return -EUSERS;
	err = vn_identity_attach(device, slot, &record);
	if (err)
		return err;

	ledger->clients[slot] = record;
	WRITE_ONCE(ledger->slots[slot], VN_SLOT_LIVE);
	*account = (struct vn_account){ device, &ledger->clients[slot], slot, ledger->generation };
	return 0;
}

int vn_account_open(struct vn_account *account, struct vn_device *device, bool even_if_lost)
{
	int err;

	vn_ledger_lock(device);
	err = device->ledger->lost && !even_if_lost ? -ENODEV : enrol(account, device);
	vn_ledger_unlock(device);
	return err;
}

static void change_memory(struct vn_device *device, struct drm_vneuron_client_info *record,
			  u32 core, u32 use, s64 delta)
{
	record->memory[core][use] += delta;
	vn_note_memory(device, core, use, delta);
}

/* What is still mapped stays with the process, and no longer counts against the device. */
static void write_off(struct vn_device *device, struct drm_vneuron_client_info *record)
{
	for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
		for (u32 use = 0; use < VNEURON_MAX_USES; use++)
			if (record->memory[core][use])
				change_memory(device, record, core, use,
					      -(s64)record->memory[core][use]);
	record->cores = 0;
}

void vn_account_close(struct vn_account *account)
{
	struct vn_device *device = account->device;

	vn_ledger_lock(device);
	if (account->record) {
		write_off(device, account->record);
		WRITE_ONCE(device->ledger->slots[account->slot], VN_SLOT_FREE);
		vn_identity_detach(device, account->slot);
		account->record = NULL;
	}
	vn_ledger_unlock(device);
}

/* Embedded clients are in other processes. So each finds out for itself, and then revokes itself. */
void vn_ledger_evict_all(struct vn_device *device)
{
	struct vn_ledger *ledger = device->ledger;

	WRITE_ONCE(ledger->generation, ledger->generation + 1);
	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		if (!ledger->slots[slot])
			continue;
		write_off(device, &ledger->clients[slot]);
		WRITE_ONCE(ledger->slots[slot], VN_SLOT_EVICTED);
	}
}

int vn_account_check(const struct vn_account *account, u32 cores)
{
	if (!account->record || vn_account_is_evicted(account) || account->device->ledger->lost)
		return -ENODEV;
	return cores & ~account->record->cores ? -EACCES : 0;
}

static void start_tenancy(struct vn_ledger *ledger, u32 core)
{
	memset(ledger->models[core], 0, sizeof(ledger->models[core]));
	memset(&ledger->tenancies[core], 0, sizeof(ledger->tenancies[core]));
	WRITE_ONCE(ledger->tenancies[core].claimed_ns, ktime_get_boottime_ns());
}

int vn_account_claim(struct vn_account *account, u32 cores)
{
	struct vn_device *device = account->device;
	int err;

	vn_ledger_lock(device);
	if (add_up(device->ledger).cores & cores)
		forget_the_dead(device);
	err = vn_account_check(account, 0);
	if (!err && (add_up(device->ledger).cores & cores))
		err = -EBUSY;
	if (!err)
		account->record->cores |= cores;
	for (u32 core = 0; !err && core < VNEURON_MAX_CORES; core++)
		if (cores & BIT(core))
			start_tenancy(device->ledger, core);
	vn_ledger_unlock(device);
	return err;
}

int vn_account_release(struct vn_account *account, u32 cores)
{
	struct drm_vneuron_client_info *record;
	int err;

	vn_ledger_lock(account->device);
	record = account->record;
	err = vn_account_check(account, cores);
	for (u32 core = 0; !err && core < VNEURON_MAX_CORES; core++)
		if ((cores & BIT(core)) &&
		    memchr_inv(record->memory[core], 0, sizeof(record->memory[core])))
			err = -EBUSY;
	if (!err)
		record->cores &= ~cores;
	vn_ledger_unlock(account->device);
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

int vn_account_charge(struct vn_account *account, u32 core, u32 use, u64 size)
{
	struct vn_device *device = account->device;
	int err;

	vn_ledger_lock(device);
	err = vn_account_check(account, BIT(core));
	if (!err && vneuron_use_is_device_memory(use))
		err = admit_device_memory(device, core, size);
	if (!err)
		change_memory(device, account->record, core, use, (s64)size);
	vn_ledger_unlock(device);
	return err;
}

void vn_account_refund(struct vn_account *account, u32 core, u32 use, u64 size)
{
	vn_ledger_lock(account->device);
	if (!vn_account_check(account, 0))
		change_memory(account->device, account->record, core, use, -(s64)size);
	vn_ledger_unlock(account->device);
}

u64 vn_ledger_note_load(struct vn_device *device, u32 core)
{
	struct drm_vneuron_counters *counters = &device->ledger->counters[core];
	u64 epoch;

	vn_ledger_lock(device);
	vn_counter_add(&counters->program_loads, 1);
	epoch = device->ledger->epochs[core];
	vn_ledger_unlock(device);
	return epoch;
}

struct vn_ledger_totals vn_ledger_totals(struct vn_device *device)
{
	struct vn_ledger_totals totals;

	vn_ledger_lock(device);
	forget_the_dead(device);
	totals = add_up(device->ledger);
	vn_ledger_unlock(device);
	return totals;
}

bool vn_ledger_read_client(struct vn_device *device, u32 slot, struct drm_vneuron_client_info *info)
{
	struct vn_ledger *ledger = device->ledger;
	bool alive;

	/* Most slots are free, and the lock may cost system calls. */
	if (!READ_ONCE(ledger->slots[slot]))
		return false;

	vn_ledger_lock(device);
	*info = ledger->clients[slot];
	alive = ledger->slots[slot] == VN_SLOT_LIVE && vn_identity_lookup(device, slot, info);
	vn_ledger_unlock(device);
	vn_terminate(info->command);
	vn_terminate(info->label.tag);
	vn_terminate(info->label.host);
	vn_terminate(info->label.runtime_version);
	return alive;
}
