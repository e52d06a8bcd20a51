// SPDX-License-Identifier: MIT
/* The kernel's part of the ledger: its lock, and who each client is. */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/pid.h>

#include "device.h"

bool vn_caller_is_admin(void)
{
	return capable(CAP_SYS_ADMIN);
}

void vn_ledger_lock_local(struct vn_device *device)
{
	mutex_lock(&to_vneuron_device(device)->ledger_lock);
}

void vn_ledger_unlock_local(struct vn_device *device)
{
	mutex_unlock(&to_vneuron_device(device)->ledger_lock);
}

/* The module shares its ledgers with no other host. */
int vn_ledger_lock(struct vn_device *device)
{
	vn_ledger_lock_local(device);
	return 0;
}

void vn_ledger_unlock(struct vn_device *device)
{
	vn_ledger_unlock_local(device);
}

static struct vneuron_identity *identity_of(struct vn_device *device, u32 slot)
{
	struct vneuron_device *vdev = to_vneuron_device(device);

	lockdep_assert_held(&vdev->ledger_lock);
	return &vdev->identities[slot];
}

bool vn_identity_attach(struct vn_device *device, u32 slot, struct drm_vneuron_client_info *info)
{
	struct vneuron_identity *identity = identity_of(device, slot);

	if (identity->pid)
		return false;
	identity->pid = get_pid(task_tgid(current));
	identity->uid = current_uid();
	info->opened_ns = ktime_get_boottime_ns();
	get_task_comm(info->command, current->group_leader);
	return true;
}

void vn_identity_detach(struct vn_device *device, u32 slot)
{
	struct vneuron_identity *identity = identity_of(device, slot);

	put_pid(identity->pid);
	identity->pid = NULL;
}

/* A process cannot end without closing its files, so here every record is alive. */
bool vn_identity_lookup(struct vn_device *device, u32 slot, struct drm_vneuron_client_info *info)
{
	const struct vneuron_identity *identity = identity_of(device, slot);

	info->pid = pid_vnr(identity->pid);
	info->uid = from_kuid_munged(current_user_ns(), identity->uid);
	return true;
}
