/* SPDX-License-Identifier: MIT */
/* The handlers behind vn_client_command(). Each sits with the object that it acts on. */
#ifndef VN_COMMAND_H
#define VN_COMMAND_H

#include "chip/client.h"

int vn_query(struct vn_client *client, struct drm_vneuron_query *args);
int vn_buffer_create(struct vn_client *client, struct drm_vneuron_buffer_create *args);
int vn_buffer_pin(struct vn_client *client, struct drm_vneuron_buffer_pin *args);
int vn_program_load(struct vn_client *client, struct drm_vneuron_program_load *args);
int vn_queue_create(struct vn_client *client, struct drm_vneuron_queue_create *args);
int vn_queue_doorbell(struct vn_client *client, const struct drm_vneuron_doorbell *args);
int vn_queue_wait(struct vn_client *client, const struct drm_vneuron_wait *args);
int vn_reset(struct vn_client *client, const struct drm_vneuron_reset *args);
int vn_fault(struct vn_client *client, struct drm_vneuron_fault *args);
int vn_report(struct vn_client *client, const struct drm_vneuron_report *args);
int vn_label(struct vn_client *client, struct drm_vneuron_label *args);

#endif
