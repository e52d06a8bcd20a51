// SPDX-License-Identifier: MIT
#include "chip/ledger.h"

/* Asking the host who is alive is slow, so this is put off until the dead are in the way. */
static void forget_the_dead(struct vn_device *device)
{
	struct vn_ledger *ledger = device->ledger;
	struct drm_vneuron_client_info ignored;

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++)
		if (ledger->in_use[slot] && !vn_identity_lookup(device, slot, &ignored))
			WRITE_ONCE(ledger->in_use[slot], 0);
}

static struct vn_ledger_totals add_up(const struct vn_ledger *ledger)
{
	struct vn_ledger_totals totals = {};

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS; slot++) {
		const struct drm_vneuron_client_info *record = &ledger->clients[slot];

		if (!ledger->in_use[slot] || !record->cores)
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

	while (slot < VNEURON_MAX_CLIENTS && ledger->in_use[slot])
		slot++;
	return slot;
}

int vn_account_open(struct vn_account *account, struct vn_device *device)
{
	struct drm_vneuron_client_info record = {};
	struct vn_ledger *ledger = device->ledger;
	int err = -EUSERS;
	u32 slot;

	vn_ledger_lock(device);
	if (first_free_slot(ledger) == VNEURON_MAX_CLIENTS)
		forget_the_dead(device);
	slot = first_free_slot(ledger);
	if (slot < VNEURON_MAX_CLIENTS)
		err = vn_identity_attach(device, slot, &record);
	if (!err) {
		ledger->clients[slot] = record;
		WRITE_ONCE(ledger->in_use[slot], 1);
		*account = (struct vn_account){ device, &ledger->clients[slot], slot };
	}
	vn_ledger_unlock(device);
	return err;
}

void vn_account_close(struct vn_account *account)
{
	struct vn_device *device = account->device;

	vn_ledger_lock(device);
	if (account->record) {
		WRITE_ONCE(device->ledger->in_use[account->slot], 0);
		vn_identity_detach(device, account->slot);
		account->record = NULL;
	}
	vn_ledger_unlock(device);
}

static int check_holds(const struct vn_account *account, u32 cores)
{
	if (!account->record)
		return -ENODEV;
	return cores & ~account->record->cores ? -EACCES : 0;
}

int vn_account_claim(struct vn_account *account, u32 cores)
{
	struct vn_device *device = account->device;
	int err = 0;

	vn_ledger_lock(device);
	if (add_up(device->ledger).cores & cores)
		forget_the_dead(device);
	if (!account->record)
		err = -ENODEV;
	else if (add_up(device->ledger).cores & cores)
		err = -EBUSY;
	else
		account->record->cores |= cores;
	vn_ledger_unlock(device);
	return err;
}

int vn_account_release(struct vn_account *account, u32 cores)
{
	struct drm_vneuron_client_info *record;
	int err;

	vn_ledger_lock(account->device);
	record = account->record;
	err = check_holds(account, cores);
	for (u32 core = 0; !err && core < VNEURON_MAX_CORES; core++)
		if ((cores & BIT(core)) &&
		    memchr_inv(record->memory[core], 0, sizeof(record->memory[core])))
			err = -EBUSY;
	if (!err)
		record->cores &= ~cores;
	vn_ledger_unlock(account->device);
	return err;
}

/*
 * Counting is all that a reset does. A program remembers the count from its
 * load, and its executions stop once the two differ, in whichever process.
 */
int vn_account_reset(struct vn_account *account, u32 cores, bool needs_admin)
{
	struct vn_device *device = account->device;
	int err;

	vn_ledger_lock(device);
	err = check_holds(account, cores);
	if (err == -EACCES || (!err && needs_admin))
		err = vn_caller_is_admin() ? 0 : -EACCES;
	for (u32 core = 0; !err && core < VNEURON_MAX_CORES; core++)
		if (cores & BIT(core))
			vn_counter_add(&device->ledger->counters[core].resets, 1);
	vn_ledger_unlock(device);
	return err;
}

static bool device_has_room(const struct vn_device *device, u64 size)
{
	u64 capacity = device->machine->profile->memory;

	return size <= capacity && add_up(device->ledger).device_memory <= capacity - size;
}

int vn_account_charge(struct vn_account *account, u32 core, u32 use, u64 size)
{
	struct vn_device *device = account->device;
	int err;

	vn_ledger_lock(device);
	err = check_holds(account, BIT(core));
	if (!err && vneuron_use_is_device_memory(use) && !device_has_room(device, size)) {
		forget_the_dead(device);
		err = device_has_room(device, size) ? 0 : -ENOSPC;
	}
	if (!err)
		account->record->memory[core][use] += size;
	vn_ledger_unlock(device);
	return err;
}

void vn_account_refund(struct vn_account *account, u32 core, u32 use, u64 size)
{
	vn_ledger_lock(account->device);
	if (account->record)
		account->record->memory[core][use] -= size;
	vn_ledger_unlock(account->device);
}

u64 vn_ledger_note_load(struct vn_device *device, u32 core)
{
	struct drm_vneuron_counters *counters = &device->ledger->counters[core];
	u64 resets;

	vn_ledger_lock(device);
	vn_counter_add(&counters->program_loads, 1);
	resets = counters->resets;
	vn_ledger_unlock(device);
	return resets;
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
	if (!READ_ONCE(ledger->in_use[slot]))
		return false;

	vn_ledger_lock(device);
	*info = ledger->clients[slot];
	alive = ledger->in_use[slot] && vn_identity_lookup(device, slot, info);
	vn_ledger_unlock(device);
	info->command[sizeof(info->command) - 1] = '\0';
	return alive;
}
