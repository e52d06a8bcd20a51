// SPDX-License-Identifier: MIT
#include "chip/queue.h"

#define FIRST_HANDLE 1
#define FIRST_CAPACITY 64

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
	client->lowest_free = FIRST_HANDLE;
	*result = client;
	return 0;
}

bool vn_client_is_dead(const struct vn_client *client)
{
	return READ_ONCE(client->revoked) || vn_account_is_evicted(&client->account);
}

static void destroy_all(struct vn_client *client, u32 capacity, u32 kinds)
{
	for (u32 handle = FIRST_HANDLE; handle < capacity; handle++) {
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

bool vn_client_has_completions(struct vn_client *client)
{
	bool found = false;

	mutex_lock(&client->lock);
	for (u32 core = 0; core < VNEURON_MAX_CORES && !found; core++)
		found = client->queues[core] &&
			vn_ring_has_completions(&client->queues[core]->ring);
	mutex_unlock(&client->lock);
	return found;
}

static int grow_table(struct vn_client *client)
{
	u32 capacity = client->capacity ? 2 * client->capacity : FIRST_CAPACITY;
	struct vn_object **objects;

	if (capacity > VNEURON_MAX_HANDLES + 1)
		return -EMFILE;
	objects = vn_alloc(capacity * sizeof(void *));
	if (!objects)
		return -ENOMEM;

	for (u32 handle = 0; handle < client->capacity; handle++)
		objects[handle] = client->objects[handle];
	vn_free(client->objects);
	client->objects = objects;
	client->capacity = capacity;
	return 0;
}

static int install(struct vn_client *client, struct vn_object *object, u32 *result)
{
	u32 handle = client->lowest_free;

	lockdep_assert_held(&client->lock);
	if (client->revoked)
		return -ENODEV;
	if (object->kind == VN_QUEUE && client->queues[object->core])
		return -EBUSY;

	while (handle < client->capacity && client->objects[handle])
		handle++;
	if (handle >= client->capacity) {
		int err = grow_table(client);

		if (err)
			return err;
	}

	client->objects[handle] = object;
	client->lowest_free = handle + 1;
	if (object->kind == VN_QUEUE)
		client->queues[object->core] = to_vn_queue(object);
	*result = handle;
	return 0;
}

static void retire(struct vn_object *object)
{
	if (object->kind == VN_QUEUE)
		vn_queue_stop(to_vn_queue(object));
	vn_object_put(object);
}

int vn_handle_create(struct vn_client *client, struct vn_object *object, u32 *handle)
{
	int err;

	mutex_lock(&client->lock);
	err = install(client, object, handle);
	mutex_unlock(&client->lock);
	if (err)
		retire(object);
	return err;
}

static struct vn_object *find(struct vn_client *client, u32 handle, u32 kinds)
{
	struct vn_object *object;

	lockdep_assert_held(&client->lock);
	if (handle >= client->capacity)
		return NULL;
	object = client->objects[array_index_nospec(handle, client->capacity)];
	return object && (object->kind & kinds) ? object : NULL;
}

int vn_handle_destroy(struct vn_client *client, u32 handle, u32 kinds)
{
	struct vn_object *object;

	mutex_lock(&client->lock);
	object = find(client, handle, kinds);
	if (object) {
		client->objects[handle] = NULL;
		client->lowest_free = min(client->lowest_free, handle);
		if (object->kind == VN_QUEUE)
			client->queues[object->core] = NULL;
	}
	mutex_unlock(&client->lock);

	if (!object)
		return -ENOENT;
	retire(object);
	return 0;
}

struct vn_object *vn_handle_get(struct vn_client *client, u32 handle, u32 kinds)
{
	struct vn_object *object;

	mutex_lock(&client->lock);
	object = find(client, handle, kinds);
	if (object)
		vn_object_get(object);
	mutex_unlock(&client->lock);
	return object;
}
