// SPDX-License-Identifier: MIT
#include "chip/revoke.h"

#include "chip/handle.h"
#include "chip/queue.h"

int vn_handle_destroy(struct vn_client *client, u32 handle, u32 kinds)
{
	struct vn_object *object = vn_handle_remove(client, handle, kinds);

	if (!object)
		return -ENOENT;
	if (object->kind == VN_QUEUE)
		vn_queue_stop(to_vn_queue(object));
	vn_object_put(object);
	return 0;
}

static void destroy_all(struct vn_client *client, u32 capacity, u32 kinds)
{
	for (u32 handle = VN_FIRST_HANDLE; handle < capacity; handle++) {
		vn_handle_destroy(client, handle, kinds);
		cond_resched();
	}
}

void vn_client_revoke(struct vn_client *client)
{
	u32 capacity;

	mutex_lock(&client->revoke_lock);
	mutex_lock(&client->lock);
	WRITE_ONCE(client->revoked, true);
	capacity = client->capacity;
	mutex_unlock(&client->lock);

	/* Queues first, or a waiting job would start and be blamed for naming what is gone. */
	destroy_all(client, capacity, VN_QUEUE);
	destroy_all(client, capacity, VN_ANY_OBJECT);
	/* Last, so that the next owner of a core finds it quiet. */
	vn_account_close(&client->account);
	mutex_unlock(&client->revoke_lock);
	vn_client_wake(client);
}
