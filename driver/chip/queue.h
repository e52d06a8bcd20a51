/* SPDX-License-Identifier: MIT */
/* A queue's beginning and end, and its doorbell. */
#ifndef VN_QUEUE_H
#define VN_QUEUE_H

#include "chip/queue_types.h"

int vn_queue_create(struct vn_client *client, struct drm_vneuron_queue_create *args);
/* Called once, when the queue loses its handle or gets none. Afterwards no worker touches it. */
void vn_queue_stop(struct vn_queue *queue);
int vn_queue_doorbell(struct vn_client *client, const struct drm_vneuron_doorbell *args);
bool vn_client_has_completions(struct vn_client *client);

#endif
