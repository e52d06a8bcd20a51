/* SPDX-License-Identifier: MIT */
/* Breaking and mending cores and devices. */
#ifndef VN_HEALTH_H
#define VN_HEALTH_H

#include "chip/client.h"
#include "chip/fault.h"

/* Resets one of the account's own cores. */
int vn_health_reset(struct vn_account *account, u32 core);
/* Lets the rules of @kinds at one of the account's cores. They may break the core. */
struct vn_strikes vn_health_visit(struct vn_account *account, u32 core, u32 kinds,
				  bool new_occasion);

int vn_reset(struct vn_client *client, const struct drm_vneuron_reset *args);
int vn_fault(struct vn_client *client, struct drm_vneuron_fault *args);

#endif
