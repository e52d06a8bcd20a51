// SPDX-License-Identifier: MIT
#include "libvneuron/walker.h"

#include <stdlib.h>
#include <sys/eventfd.h>

#include "common/error.h"
#include "common/thread.h"

/**
 * struct vn_walker - a queue of tasks
 * @channel: which it holds once for each of them
 * @lock: guards the rest. Taken before the channel's.
 * @has_work: or is to stop
 * @first: the task under way
 * @last: meaningless without @first
 * @count: of tasks
 * @started: @thread exists
 * @stopping: and is to end
 * @thread: does the tasks
 */
struct vn_walker {
	struct vn_channel *channel;
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	struct vn_task *first;
	struct vn_task *last;
	u32 count;
	bool started;
	bool stopping;
	pthread_t thread;
};

int vn_walker_create(struct vn_channel *channel, struct vn_walker **result)
{
	struct vn_walker *walker = calloc(1, sizeof(*walker));

	if (!walker)
		return vn_out_of_memory();
	walker->channel = channel;
	pthread_mutex_init(&walker->lock, NULL);
	pthread_cond_init(&walker->has_work, NULL);
	*result = walker;
	return 0;
}

void vn_walker_destroy(struct vn_walker *walker)
{
	if (!walker)
		return;
	pthread_mutex_lock(&walker->lock);
	walker->stopping = true;
	pthread_cond_signal(&walker->has_work);
	pthread_mutex_unlock(&walker->lock);
	if (walker->started)
		pthread_join(walker->thread, NULL);
	pthread_cond_destroy(&walker->has_work);
	pthread_mutex_destroy(&walker->lock);
	free(walker);
}

/* Under the lock, so that whoever hears the eventfd finds the task done, and the reverse. */
static void end_task(struct vn_walker *walker, struct vn_task *task)
{
	walker->first = task->next;
	walker->count--;
	vn_channel_release(walker->channel);
	task->done = true;
	if (task->eventfd >= 0)
		eventfd_write(task->eventfd, 1);
	pthread_cond_broadcast(&task->ended);
}

static void *do_tasks(void *context)
{
	struct vn_walker *walker = context;

	pthread_mutex_lock(&walker->lock);
	while (!walker->stopping) {
		struct vn_task *task = walker->first;

		if (!task) {
			pthread_cond_wait(&walker->has_work, &walker->lock);
			continue;
		}
		pthread_mutex_unlock(&walker->lock);
		task->work(task);
		pthread_mutex_lock(&walker->lock);
		end_task(walker, task);
	}
	pthread_mutex_unlock(&walker->lock);
	return NULL;
}

static int add_task(struct vn_walker *walker, struct vn_task *task, bool synchronous)
{
	pthread_condattr_t monotonic;

	if (!synchronous && walker->count >= VN_CHANNEL_ENTRIES)
		return -EAGAIN;
	if (!walker->started && vn_start_thread(&walker->thread, do_tasks, walker, "vneuron/plan"))
		return -ENOMEM;
	walker->started = true;

	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&task->ended, &monotonic);
	pthread_condattr_destroy(&monotonic);
	task->next = NULL;
	task->done = false;

	*(walker->first ? &walker->last->next : &walker->first) = task;
	walker->last = task;
	walker->count++;
	vn_channel_hold(walker->channel);
	pthread_cond_signal(&walker->has_work);
	return 0;
}

int vn_walker_add(struct vn_walker *walker, struct vn_task *task, bool synchronous)
{
	int err;

	pthread_mutex_lock(&walker->lock);
	err = add_task(walker, task, synchronous);
	pthread_mutex_unlock(&walker->lock);
	return err;
}

int vn_walker_await(struct vn_walker *walker, struct vn_task *task, s64 deadline_ns)
{
	struct timespec deadline = { deadline_ns / NSEC_PER_SEC, deadline_ns % NSEC_PER_SEC };
	bool done;

	pthread_mutex_lock(&walker->lock);
	while (!task->done && !pthread_cond_timedwait(&task->ended, &walker->lock, &deadline))
		;
	done = task->done;
	pthread_mutex_unlock(&walker->lock);
	if (!done)
		return -ETIME;
	pthread_cond_destroy(&task->ended);
	return 0;
}
