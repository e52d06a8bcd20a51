// SPDX-License-Identifier: MIT
/* A process's part of the ledger: its lock, and who each client is. */
#include <unistd.h>

#include "common/file.h"
#include "libvneuron/embedded/embedded.h"
#include "libvneuron/embedded/locks.h"
#include "libvneuron/embedded/members.h"

#define ONE_HOLDER (1ULL << 32)

/* Whoever can write the state folder can change the ledger anyway. */
bool vn_caller_is_admin(void)
{
	return true;
}

void vn_ledger_lock_local(struct vn_device *device)
{
	mutex_lock(&to_embedded(device)->local_lock);
}

void vn_ledger_unlock_local(struct vn_device *device)
{
	mutex_unlock(&to_embedded(device)->local_lock);
}

/* The dead leave nothing to repair, so their lock is as good as free. */
static bool try_lock(struct vn_device *device, u64 *found)
{
	const struct vn_state *state = &machine_of(device)->state;
	u64 *lock = &to_embedded(device)->shared->lock;
	u32 holder, pid;

	vn_ledger_lock_local(device);
	*found = READ_ONCE(*lock);
	holder = *found % ONE_HOLDER;
	/* No thread of ours has it, as we have the local lock. A restored copy may say so. */
	if ((holder == state->self.id || !vn_member_is_alive(state, holder, &pid)) &&
	    cmpxchg(lock, *found, *found - holder + ONE_HOLDER + state->self.id) == *found)
		return true;
	vn_ledger_unlock_local(device);
	return false;
}

/*
 * It is held for a microsecond, unless its holder loses the CPU. Looks are counted
 * rather than time, which would have run out if we were stopped together with it.
 */
int vn_ledger_lock(struct vn_device *device)
{
	u64 *given_up_on = &to_embedded(device)->given_up_on;
	u64 found, before = 0;
	int looks = 0;

	while (!try_lock(device, &found)) {
		/* With no holder, we have only lost a race for it. */
		looks = found == before && found % ONE_HOLDER ? looks + 1 : 0;
		before = found;
		if (looks == VN_PATIENCE || (looks && found == READ_ONCE(*given_up_on))) {
			WRITE_ONCE(*given_up_on, found);
			return -ENOLCK;
		}
		usleep(1000);
	}
	return 0;
}

void vn_ledger_unlock(struct vn_device *device)
{
	u64 *lock = &to_embedded(device)->shared->lock, found = READ_ONCE(*lock);
	u32 self = machine_of(device)->state.self.id;

	if (found % ONE_HOLDER == self)
		(void)cmpxchg(lock, found, found - self);
	vn_ledger_unlock_local(device);
}

void vn_append_lock_holder(struct vn_device *device)
{
	u32 holder = READ_ONCE(to_embedded(device)->given_up_on) % ONE_HOLDER, pid;

	vn_member_is_alive(&machine_of(device)->state, holder, &pid);
	vn_append_stopped(pid);
}

bool vn_identity_attach(struct vn_device *device, u32 slot, struct drm_vneuron_client_info *info)
{
	const struct vn_state *state = &machine_of(device)->state;
	u32 *place = &to_embedded(device)->shared->slots[slot];
	u32 holder = READ_ONCE(*place), pid;

	if (vn_member_is_alive(state, holder, &pid) ||
	    cmpxchg(place, holder, state->self.id) != holder)
		return false;
	info->uid = getuid();
	info->opened_ns = vn_clock_ns(CLOCK_BOOTTIME);
	if (!vn_file_read_line("/proc/self/comm", info->command, sizeof(info->command)))
		strscpy(info->command, program_invocation_short_name, sizeof(info->command));
	return true;
}

void vn_identity_detach(struct vn_device *device, u32 slot)
{
	(void)cmpxchg(&to_embedded(device)->shared->slots[slot], machine_of(device)->state.self.id,
		      0);
}

bool vn_identity_lookup(struct vn_device *device, u32 slot, struct drm_vneuron_client_info *info)
{
	return vn_member_is_alive(&machine_of(device)->state,
				  READ_ONCE(to_embedded(device)->shared->slots[slot]), &info->pid);
}
