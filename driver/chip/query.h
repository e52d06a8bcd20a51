/* SPDX-License-Identifier: MIT */
/* What a client can ask about its device. */
#ifndef VN_QUERY_H
#define VN_QUERY_H

#include "chip/client.h"

int vn_query(struct vn_client *client, struct drm_vneuron_query *args);

#endif
