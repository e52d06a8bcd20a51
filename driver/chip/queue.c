// SPDX-License-Identifier: MIT
#include "chip/command.h"
#include "chip/queue.h"

static_assert(offsetof(struct vn_queue, object) == 0, "it is freed as its object");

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
	err = vn_pool_join(queue);
	if (err) {
		vn_object_put(object);
		return err;
	}

	err = vn_handle_create(client, object, &args->handle);
	if (!err)
		args->mmap_offset = vn_mmap_offset(args->handle);
	return err;
}

void vn_queue_stop(struct vn_queue *queue)
{
	vn_pool_leave(queue);
	vn_job_cancel(queue);
	/* A client that only watches the rings learns of this from its next doorbell. */
	vn_ring_sleep(&queue->ring);
	vn_client_wake(queue->object.client);
}

int vn_queue_doorbell(struct vn_client *client, const struct drm_vneuron_doorbell *args)
{
	struct vn_object *object;

	if (args->pad)
		return -EINVAL;
	object = vn_handle_get(client, args->queue, VN_QUEUE);
	if (!object)
		return -ENOENT;
	vn_pool_wake(to_vn_queue(object));
	vn_object_put(object);
	return 0;
}

struct wait {
	struct vn_goal goal;
	struct vn_queue *queue;
	u32 target;
};

static bool has_completed(const struct wait *wait)
{
	/* Pairs with the release store in vn_ring_complete(). */
	return (s32)(smp_load_acquire(&wait->queue->ring.completed) - wait->target) >= 0;
}

static bool wait_is_over(const struct vn_goal *goal)
{
	const struct wait *wait = container_of(goal, struct wait, goal);

	return has_completed(wait) || READ_ONCE(wait->queue->turn.stopped) ||
	       vn_account_is_evicted(&wait->queue->object.client->account);
}

static bool has_passed(u64 deadline_ns)
{
	return deadline_ns != VNEURON_WAIT_FOREVER && deadline_ns <= ktime_get_ns();
}

/* Whoever has other jobs ahead of its own would only take the CPU from them. */
static void spin_if_near(const struct wait *wait)
{
	u64 end_ns;

	if (wait->target - READ_ONCE(wait->queue->ring.completed) > 1)
		return;
	end_ns = min(ktime_get_ns() + VN_SPIN_NS, wait->goal.deadline_ns);
	while (!wait_is_over(&wait->goal) && ktime_get_ns() < end_ns) {
		cpu_relax();
		cond_resched();
	}
}

static int wait_for_target(struct wait *wait)
{
	struct vn_queue *queue = wait->queue;
	struct vn_client *client = queue->object.client;

	if (wait_is_over(&wait->goal))
		return 0;
	/* It is only a look, and a tile that we began could take seconds. */
	if (has_passed(wait->goal.deadline_ns)) {
		vn_pool_wake(queue);
		return -ETIME;
	}
	if (!vn_pool_help(queue, &wait->goal))
		spin_if_near(wait);
	return vn_wait_until(vn_client_waiters(client, queue->object.core, wait->target),
			     wait_is_over(&wait->goal), wait->goal.deadline_ns);
}

int vn_queue_wait(struct vn_client *client, const struct drm_vneuron_wait *args)
{
	struct vn_object *object = vn_handle_get(client, args->queue, VN_QUEUE);
	struct wait wait = {
		.goal = { .is_met = wait_is_over, .deadline_ns = max_t(s64, args->deadline_ns, 0) },
		.target = args->cq_tail,
	};
	int err;

	if (!object)
		return -ENOENT;
	wait.queue = to_vn_queue(object);

	err = wait_for_target(&wait);
	if (has_completed(&wait)) {
		err = 0;
	} else if (vn_account_is_evicted(&client->account)) {
		vn_client_revoke(client);
		err = -ENODEV;
	} else if (!err) {
		err = -ECANCELED;
	}
	vn_object_put(object);
	return err;
}
