// SPDX-License-Identifier: MIT
#include "chip/client.h"

int vn_client_open(struct vn_device *device, bool even_if_lost, struct vn_client **result)
{
	struct vn_client *client = vn_alloc(sizeof(*client));
	int err;

	if (!client)
		return -ENOMEM;
	err = vn_account_open(&client->account, device, even_if_lost);
	if (err) {
		vn_free(client);
		return err;
	}

	refcount_set(&client->refs, 1);
	mutex_init(&client->revoke_lock);
	mutex_init(&client->lock);
	vn_waitqueue_init(&client->completions);
	for (u32 i = 0; i < VN_WAITER_QUEUES; i++)
		vn_waitqueue_init(&client->waiters[i]);
	client->lowest_free = VN_FIRST_HANDLE;
	*result = client;
	return 0;
}

bool vn_client_is_dead(const struct vn_client *client)
{
	return READ_ONCE(client->revoked) || vn_account_is_evicted(&client->account);
}

void vn_client_wake(struct vn_client *client)
{
	vn_wake_all(&client->completions);
	for (u32 i = 0; i < VN_WAITER_QUEUES; i++)
		vn_wake_all(&client->waiters[i]);
}

void vn_client_put(struct vn_client *client)
{
	if (!refcount_dec_and_test(&client->refs))
		return;
	mutex_destroy(&client->lock);
	mutex_destroy(&client->revoke_lock);
	vn_free(client->objects);
	vn_free(client);
}
