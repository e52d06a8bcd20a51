/* SPDX-License-Identifier: MIT */
/* The ioctls whose files have nothing else to declare. */
#ifndef VN_HANDLERS_H
#define VN_HANDLERS_H

#include "chip/client.h"

/* Runs an &enum drm_vneuron_command on its argument, which the host has copied in. */
int vn_client_command(struct vn_client *client, u32 command, void *argument);

int vn_buffer_create(struct vn_client *client, struct drm_vneuron_buffer_create *args);
int vn_buffer_pin(struct vn_client *client, struct drm_vneuron_buffer_pin *args);
int vn_query(struct vn_client *client, struct drm_vneuron_query *args);
int vn_queue_wait(struct vn_client *client, const struct drm_vneuron_wait *args);

#endif
