// SPDX-License-Identifier: MIT
#include "chip/queue.h"

#include "chip/handle.h"
#include "chip/job.h"
#include "chip/scheduler.h"

static_assert(offsetof(struct vn_queue, object) == 0, "it is freed as its object");

void vn_queue_stop(struct vn_queue *queue)
{
	vn_scheduler_leave(queue);
	vn_job_cancel(queue);
	/* A client that only watches the rings learns of this from its next doorbell. */
	vn_ring_sleep(&queue->ring);
	vn_client_wake(queue->object.client);
}

int vn_queue_create(struct vn_client *client, struct drm_vneuron_queue_create *args)
{
	struct vn_device *device = client->account.device;
	struct vn_object_request request = {
		.kind = VN_QUEUE,
		.struct_size = sizeof(struct vn_queue),
		.core = args->core,
		.use = VNEURON_USE_RINGS,
	};
	struct vn_object *object;
	struct vn_queue *queue;
	int err;

	if (args->flags || vn_ring_lay_out(args))
		return -EINVAL;
	request.size = args->mmap_size;
	err = vn_object_create(client, &request, &object);
	if (err)
		return err;

	queue = to_vn_queue(object);
	queue->pool = &device->machine->pool;
	queue->counters = &device->ledger->counters[object->core];
	vn_ring_init(&queue->ring, object->memory.data, args);
	vn_job_init(&queue->job);
	err = vn_scheduler_join(queue);
	if (err) {
		vn_object_put(object);
		return err;
	}

	/* Having joined the pool, it must outlive a refusal until it has left again. */
	vn_object_get(object);
	err = vn_handle_create(client, object, &args->handle);
	if (err)
		vn_queue_stop(queue);
	else
		args->mmap_offset = vn_mmap_offset(args->handle);
	vn_object_put(object);
	return err;
}

int vn_queue_doorbell(struct vn_client *client, const struct drm_vneuron_doorbell *args)
{
	struct vn_object *object;

	if (args->pad)
		return -EINVAL;
	object = vn_handle_get(client, args->queue, VN_QUEUE);
	if (!object)
		return -ENOENT;
	vn_scheduler_wake(to_vn_queue(object));
	vn_object_put(object);
	return 0;
}

bool vn_client_has_completions(struct vn_client *client)
{
	bool found = false;

	mutex_lock(&client->lock);
	for (u32 core = 0; core < VNEURON_MAX_CORES && !found; core++)
		found = client->queues[core] &&
			vn_ring_has_completions(&to_vn_queue(client->queues[core])->ring);
	mutex_unlock(&client->lock);
	return found;
}
