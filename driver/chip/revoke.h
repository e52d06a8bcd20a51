/* SPDX-License-Identifier: MIT */
/* Taking objects from a client: one, or all. */
#ifndef VN_REVOKE_H
#define VN_REVOKE_H

#include "chip/client.h"

/* Fails with -ENOENT unless the handle's object is one of @kinds. */
int vn_handle_destroy(struct vn_client *client, u32 handle, u32 kinds);
/* Stops its queues and gives back all that it holds. Only mappings stay. May be repeated. */
void vn_client_revoke(struct vn_client *client);

#endif
