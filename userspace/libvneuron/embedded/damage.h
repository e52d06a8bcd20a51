/* SPDX-License-Identifier: MIT */
/*
 * What others can do to the state file while we use it: delete it, replace it or cut
 * it short. We then abandon it. Its mapping becomes private zeroes, in which every
 * client of ours finds itself evicted, and &vn_state.damage says why.
 */
#ifndef VN_DAMAGE_H
#define VN_DAMAGE_H

#include "libvneuron/embedded/state.h"

/*
 * To look at the file costs more than a small inference, so one look is trusted for this
 * long. Whoever makes a new file waits as long, and no core has an owner in both.
 */
#define VN_TRUST_US 250

/* From now on, touching a part of the mapping that has been cut off abandons it. NULL ends that. */
void vn_state_watch(struct vn_state *state);
/* Returns false if the file has been abandoned, now or earlier. */
bool vn_state_inspect(struct vn_state *state, u64 now_ns);

#endif
