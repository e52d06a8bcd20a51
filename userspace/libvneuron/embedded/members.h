/* SPDX-License-Identifier: MIT */
/*
 * Who is using the state file. Slots and locks name a member by its id, and count
 * for as long as it lives, so that nothing outlives a process that is killed.
 */
#ifndef VN_MEMBERS_H
#define VN_MEMBERS_H

#include "libvneuron/embedded/state.h"

/* Fails with -EUSERS if the table is full. Closing the file leaves it. */
int vn_member_join(struct vn_state *state);
struct vn_member *vn_member_of(const struct vn_state *state, u32 id);
/* *pid is in our namespace, or 0 if the member cannot be seen from there. */
bool vn_member_is_alive(const struct vn_state *state, u32 id, u32 *pid);
/* The RAM that the other living members have taken. */
u64 vn_members_backing(const struct vn_state *state);

#endif
