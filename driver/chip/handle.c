// SPDX-License-Identifier: MIT
#include "chip/handle.h"

#define FIRST_CAPACITY 64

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
		client->queues[object->core] = object;
	*result = handle;
	return 0;
}

int vn_handle_create(struct vn_client *client, struct vn_object *object, u32 *handle)
{
	int err;

	mutex_lock(&client->lock);
	err = install(client, object, handle);
	mutex_unlock(&client->lock);
	if (err)
		vn_object_put(object);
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

struct vn_object *vn_handle_remove(struct vn_client *client, u32 handle, u32 kinds)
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
	return object;
}

struct vn_object *vn_handle_get_locked(struct vn_client *client, u32 handle, u32 kinds)
{
	struct vn_object *object = find(client, handle, kinds);

	if (object)
		vn_object_get(object);
	return object;
}

struct vn_object *vn_handle_get(struct vn_client *client, u32 handle, u32 kinds)
{
	struct vn_object *object;

	mutex_lock(&client->lock);
	object = vn_handle_get_locked(client, handle, kinds);
	mutex_unlock(&client->lock);
	return object;
}

struct vn_object *vn_object_for_mmap(struct vn_client *client, u64 offset)
{
	u32 handle = offset >> VN_MMAP_SHIFT;

	if (offset != vn_mmap_offset(handle))
		return NULL;
	/* Never a program: it must stay as it was verified. */
	return vn_handle_get(client, handle, VN_BUFFER | VN_QUEUE);
}
