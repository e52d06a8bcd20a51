/* SPDX-License-Identifier: MIT */
/* Objects that are only memory. */
#ifndef VN_BUFFER_H
#define VN_BUFFER_H

#include "chip/client.h"

int vn_buffer_create(struct vn_client *client, struct drm_vneuron_buffer_create *args);
int vn_buffer_pin(struct vn_client *client, struct drm_vneuron_buffer_pin *args);

#endif
