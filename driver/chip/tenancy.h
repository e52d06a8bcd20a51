/* SPDX-License-Identifier: MIT */
/* What tools can learn of a core's owner: its labels, its models and how its executions go. */
#ifndef VN_TENANCY_H
#define VN_TENANCY_H

#include "chip/client.h"

/* Does nothing unless @handle is a program with a label. */
void vn_unlabel(struct vn_client *client, u32 handle);

/* Only the core's queue calls these. */
void vn_tenancy_begin(struct vn_account *account, u32 core, u32 program, u64 now);
void vn_tenancy_end(struct vn_account *account, u32 core,
		    const struct drm_vneuron_completion *completion, u64 flops, u64 total_ns);

int vn_report(struct vn_client *client, const struct drm_vneuron_report *args);
int vn_label(struct vn_client *client, struct drm_vneuron_label *args);

#endif
