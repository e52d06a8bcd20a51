// SPDX-License-Identifier: MIT
#include "chip/account.h"

#include "chip/fault.h"

/* So that no user can keep root from looking at a device, or from unplugging it. */
#define ADMIN_SLOTS 8

static int take_slot(struct vn_device *device, struct drm_vneuron_client_info *record)
{
	vn_ledger_forget_the_dead(device);
	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		if (slot == VNEURON_MAX_CLIENTS - ADMIN_SLOTS && !vn_caller_is_admin())
			break;
		if (!vn_ledger_ticket(device->ledger, slot) &&
		    vn_identity_attach(device, slot, record))
			return (int)slot;
	}
	return -EUSERS;
}

int vn_account_open(struct vn_account *account, struct vn_device *device, bool even_if_lost)
{
	struct drm_vneuron_client_info record = {};
	struct vn_ledger *ledger = device->ledger;
	int slot;

	vn_ledger_lock_local(device);
	slot = even_if_lost || !READ_ONCE(ledger->lost) ? take_slot(device, &record) : -ENODEV;
	if (slot >= 0) {
		*account = (struct vn_account){ device, &ledger->clients[slot], slot,
						atomic64_add_return(1, &ledger->tickets_issued) };
		*account->record = record;
		smp_store_release(&ledger->tickets[slot], account->ticket);
	}
	vn_ledger_unlock_local(device);
	return min(slot, 0);
}

static void change_memory(struct vn_account *account, u32 core, u32 use, s64 delta)
{
	vn_counter_add(&account->record->memory[core][use], delta);
	if (vn_account_holds(account, core))
		vn_note_memory(account->device, core, use, delta);
}

void vn_account_close(struct vn_account *account)
{
	struct vn_device *device = account->device;

	vn_ledger_lock_local(device);
	if (account->record) {
		if (!vn_account_is_evicted(account))
			vn_ledger_write_off(device, account->slot, vn_all_cores(device));
		vn_ledger_void_ticket(device->ledger, account->slot, account->ticket);
		vn_identity_detach(device, account->slot);
		account->record = NULL;
	}
	vn_ledger_unlock_local(device);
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

	if (vn_ledger_add_up(ledger).cores & cores)
		vn_ledger_forget_the_dead(account->device);
	err = vn_account_check(account, 0);
	if (err)
		return err;
	if ((vn_ledger_add_up(ledger).cores | account->record->cores) & cores)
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

	return size <= capacity &&
	       vn_ledger_add_up(device->ledger).device_memory <= capacity - size;
}

static int admit_device_memory(struct vn_device *device, u32 core, u64 size)
{
	if (vn_fault_roll(device, core, BIT(VNEURON_FAULT_ALLOCATION), true).kinds)
		return -ENOBUFS;
	if (device_has_room(device, size))
		return 0;
	vn_ledger_forget_the_dead(device);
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
