/* SPDX-License-Identifier: MIT */
/*
 * The kubelet's own record of what it has given. Its list of pods leaves out init containers, and
 * after a restart the pods that it has yet to admit again. The record has both, but keeps a pod
 * that has ended until the kubelet next writes it, as it does on any news from a plugin.
 */
#ifndef VN_KUBERNETES_CHECKPOINT_H
#define VN_KUBERNETES_CHECKPOINT_H

#include <time.h>

#include "kubernetes/kubelet.h"

struct checkpoint {
	u32 devices[RESOURCES]; /* a bit for each that has a unit of the resource given */
	time_t written, read;
};

/* It is no published interface, so whatever cannot be read counts as nothing given. */
void checkpoint_read(struct checkpoint *checkpoint, const char *kubelet_folder, u32 cores_each);

#endif
