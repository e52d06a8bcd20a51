/* SPDX-License-Identifier: MIT */
/*
 * The file through which embedded processes make up one machine.
 *
 * It holds the ledgers, and POSIX record locks on it stand for everything that
 * must not outlive a process: they go at any exit, and a fork does not copy them.
 * Closing any descriptor of the file drops them all, so a process opens it once.
 */
#ifndef VN_STATE_H
#define VN_STATE_H

#include "chip/ledger.h"

struct vn_state_file;

struct vn_state {
	int fd;
	struct vn_state_file *file;
	size_t size;
	const struct vn_profile *profile;
};

/* An empty @folder is the user's own, and a NULL @profile the folder's. */
int vn_state_open(struct vn_state *state, const char *folder, const struct vn_profile *profile);
void vn_state_close(struct vn_state *state);
struct vn_ledger *vn_state_ledger(const struct vn_state *state, u32 device);

/* These exclude other processes, and not other threads. */
void vn_state_lock(const struct vn_state *state, u32 device);
void vn_state_unlock(const struct vn_state *state, u32 device);

int vn_state_hold_slot(const struct vn_state *state, u32 device, u32 slot);
void vn_state_drop_slot(const struct vn_state *state, u32 device, u32 slot);
/* Whether another process holds the slot. *pid is 0 if it is in a namespace that we cannot see. */
bool vn_state_slot_holder(const struct vn_state *state, u32 device, u32 slot, u32 *pid);

#endif
