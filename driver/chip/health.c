// SPDX-License-Identifier: MIT
#include "chip/health.h"

/*
 * A reset waits for nobody. A program remembers its core's epoch from its load,
 * and its executions stop once the two differ, in whichever process.
 */
static bool reset_core(struct vn_device *device, u32 core)
{
	struct drm_vneuron_counters *counters = &device->ledger->counters[core];
	bool failed = vn_fault_roll(device, core, BIT(VNEURON_FAULT_RESET), true).kinds;

	vn_counter_add(&counters->resets, 1);
	WRITE_ONCE(counters->health, failed ? VNEURON_STATUS_RESET_FAILED : VNEURON_STATUS_OK);
	vn_counter_add(&device->ledger->epochs[core], 1);
	trace_vneuron_reset(device->index, core, counters->resets, failed);
	return !failed;
}

static int reset(struct vn_account *account, u32 cores, bool evict, bool admin)
{
	struct vn_device *device = account->device;
	int err = vn_ledger_lock(device);

	if (err)
		return err;
	err = vn_account_check(account, admin ? 0 : cores);
	if (err)
		goto out;
	if (evict)
		vn_ledger_evict(device, cores, false);
	for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
		if ((cores & BIT(core)) && !reset_core(device, core))
			err = -ENOTRECOVERABLE;
out:
	vn_ledger_unlock(device);
	return err;
}

int vn_health_reset(struct vn_account *account, u32 core)
{
	return reset(account, BIT(core), false, false);
}

int vn_reset(struct vn_client *client, const struct drm_vneuron_reset *args)
{
	u32 cores = args->cores, scope = args->flags & ~VNEURON_RESET_EVICT;
	bool evict = args->flags & VNEURON_RESET_EVICT;
	struct vn_account *account = &client->account;
	int err = -EACCES;

	if (scope == VNEURON_RESET_DEVICE && !cores)
		cores = vn_all_cores(account->device);
	else if (scope || !vn_are_cores(account->device, cores))
		return -EINVAL;
	else
		err = reset(account, cores, evict, false);

	/* Asked last, since a security module logs each use of a capability. */
	if (err == -EACCES && vn_caller_is_admin())
		err = reset(account, cores, evict, true);
	return err;
}

struct vn_strikes vn_health_visit(struct vn_account *account, u32 core, u32 kinds,
				  bool new_occasion)
{
	struct vn_device *device = account->device;
	struct drm_vneuron_counters *counters = &device->ledger->counters[core];
	struct vn_strikes strikes = {};

	/* While a stopped process has the lock, the rules keep for a later occasion. */
	if (!vn_fault_is_armed(device, core, new_occasion) || vn_ledger_lock(device))
		return strikes;

	if (!vn_account_check(account, BIT(core)))
		strikes = vn_fault_roll(device, core, kinds, new_occasion);
	if (strikes.kinds & BIT(VNEURON_FAULT_UNCORRECTED_MEMORY))
		WRITE_ONCE(counters->health, VNEURON_STATUS_MEMORY_ERROR);
	else if (strikes.kinds & BIT(VNEURON_FAULT_DMA_ABORT))
		WRITE_ONCE(counters->health, VNEURON_STATUS_DMA_ABORT);
	vn_ledger_unlock(device);
	return strikes;
}

static void unplug(struct vn_device *device)
{
	struct vn_ledger *ledger = device->ledger;

	WRITE_ONCE(ledger->unplugs, ledger->unplugs + !ledger->lost);
	WRITE_ONCE(ledger->lost, true);
	vn_ledger_evict(device, vn_all_cores(device), true);
}

static void plug(struct vn_device *device)
{
	struct vn_ledger *ledger = device->ledger;

	for (u32 core = 0; ledger->lost && core < VNEURON_MAX_CORES; core++)
		WRITE_ONCE(ledger->counters[core].health, VNEURON_STATUS_OK);
	WRITE_ONCE(ledger->lost, false);
}

static void restore(struct vn_device *device)
{
	struct vn_ledger *ledger = device->ledger;
	u64 *counter = (u64 *)ledger->counters,
	    *end = (u64 *)(ledger->counters + VNEURON_MAX_CORES);

	vn_fault_clear(device, 0);
	unplug(device);
	plug(device);
	ledger->rules_added = 0;
	WRITE_ONCE(ledger->unplugs, 0);
	for (; counter < end; counter++)
		WRITE_ONCE(*counter, 0);
	vn_note_restore(device);
}

static int act(struct vn_device *device, struct drm_vneuron_fault *args)
{
	struct drm_vneuron_fault_rule rest = args->rule;

	if (args->action == VNEURON_FAULT_ADD)
		return vn_fault_add(device, &args->rule);
	if (args->action == VNEURON_FAULT_CLEAR)
		rest.id = 0;
	if (memchr_inv(&rest, 0, sizeof(rest)))
		return -EINVAL;

	switch (args->action) {
	case VNEURON_FAULT_CLEAR:
		return vn_fault_clear(device, args->rule.id);
	case VNEURON_FAULT_UNPLUG:
		unplug(device);
		return 0;
	case VNEURON_FAULT_PLUG:
		plug(device);
		return 0;
	case VNEURON_FAULT_RESTORE:
		restore(device);
		return 0;
	default:
		return -EINVAL;
	}
}

int vn_fault(struct vn_client *client, struct drm_vneuron_fault *args)
{
	struct vn_device *device = client->account.device;
	int err;

	if (args->pad)
		return -EINVAL;
	if (!vn_caller_is_admin())
		return -EACCES;
	err = vn_ledger_lock(device);
	if (err)
		return err;
	err = act(device, args);
	vn_ledger_unlock(device);
	return err;
}
