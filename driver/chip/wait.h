/* SPDX-License-Identifier: MIT */
/* Waiting for a completion, and computing towards it where the host allows that. */
#ifndef VN_WAIT_H
#define VN_WAIT_H

#include "chip/client.h"

int vn_queue_wait(struct vn_client *client, const struct drm_vneuron_wait *args);

#endif
