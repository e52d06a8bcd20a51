// SPDX-License-Identifier: MIT
/* Waiting for a completion, and computing towards it where the host allows that. */
#include "chip/handle.h"
#include "chip/handlers.h"
#include "chip/revoke.h"
#include "chip/scheduler.h"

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

static bool is_next(const struct wait *wait)
{
	return wait->target - READ_ONCE(wait->queue->ring.completed) <= 1;
}

static void spin(const struct wait *wait)
{
	u64 end_ns = min(ktime_get_ns() + VN_SPIN_NS, wait->goal.deadline_ns);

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
		vn_scheduler_wake(queue);
		return -ETIME;
	}
	/* Whoever has other jobs ahead of its own would only take the CPU from them. */
	if (!is_next(wait))
		vn_scheduler_wake(queue);
	else if (!vn_scheduler_help(queue, &wait->goal))
		spin(wait);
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
