// SPDX-License-Identifier: MIT
#include "libnrt/queue.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "common/thread.h"

/**
 * struct rt_queue - the first three never change
 * @depth: the most requests that it holds
 * @breaks: see rt_queue_create()
 * @thread: runs them
 * @lock: guards the next seven
 * @has_work: or is retired
 * @requests: of which the first is running
 * @added: so far
 * @completed: of those
 * @eventfd: for each, or negative
 * @is_broken: see @breaks
 * @is_retired: and the rest is for that
 * @last: see rt_queue_retire()
 * @context: likewise
 * @next: likewise
 */
struct rt_queue {
	u32 depth;
	bool breaks;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	TAILQ_HEAD(requests, rt_request) requests;
	u64 added;
	u64 completed;
	int eventfd;
	bool is_broken;
	bool is_retired;
	void (*last)(void *context);
	void *context;
	SLIST_ENTRY(rt_queue) next;
};

static bool is_lasting(NRT_STATUS status)
{
	return status == NRT_TIMEOUT || status == NRT_HW_ERROR ||
	       status == NRT_EXEC_UNIT_UNRECOVERABLE || status >= NRT_EXEC_HW_ERR_COLLECTIVES;
}

static void notify(int eventfd)
{
	if (eventfd >= 0)
		eventfd_write(eventfd, 1);
}

static void run_first(struct rt_queue *queue)
{
	struct rt_request *request = TAILQ_FIRST(&queue->requests);
	NRT_STATUS status = NRT_EXEC_UNIT_UNRECOVERABLE;

	if (!queue->is_broken) {
		pthread_mutex_unlock(&queue->lock);
		status = request->run(request);
		pthread_mutex_lock(&queue->lock);
	}
	queue->is_broken |= queue->breaks && is_lasting(status);
	if (request->result)
		*request->result = status;
	TAILQ_REMOVE(&queue->requests, request, link);
	queue->completed++;
	notify(request->eventfd);
	notify(queue->eventfd);
	/* Still under the lock: whoever sees it completed may count on its memory being back. */
	request->release(request);
}

static void *work(void *context)
{
	struct rt_queue *queue = context;

	pthread_mutex_lock(&queue->lock);
	while (!queue->is_retired || queue->completed < queue->added) {
		if (queue->completed < queue->added)
			run_first(queue);
		else
			pthread_cond_wait(&queue->has_work, &queue->lock);
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

NRT_STATUS rt_queue_create(u32 depth, bool breaks, struct rt_queue **result)
{
	struct rt_queue *queue = malloc(sizeof(*queue));

	if (!queue)
		return rt_out_of_memory();
	*queue = (struct rt_queue){ depth, breaks, .lock = PTHREAD_MUTEX_INITIALIZER,
				    .has_work = PTHREAD_COND_INITIALIZER, .eventfd = -1 };
	TAILQ_INIT(&queue->requests);
	if (vn_start_thread(&queue->thread, work, queue, "vneuron/async")) {
		free(queue);
		return rt_out_of_memory();
	}
	*result = queue;
	return NRT_SUCCESS;
}

NRT_STATUS rt_queue_add(struct rt_queue *queue, struct rt_request *request, u64 *number)
{
	NRT_STATUS status = NRT_SUCCESS;

	pthread_mutex_lock(&queue->lock);
	if (queue->is_broken) {
		status = vn_fail(
			NRT_EXEC_UNIT_UNRECOVERABLE,
			"an earlier request of this queue timed out or met a fault; call nrt_close() and nrt_init()");
	} else if (queue->added - queue->completed == queue->depth) {
		status = vn_fail(NRT_QUEUE_FULL,
				 "the queue has its %u requests; wait for one to complete",
				 queue->depth);
	} else {
		request->eventfd = -1;
		TAILQ_INSERT_TAIL(&queue->requests, request, link);
		*number = ++queue->added;
		pthread_cond_signal(&queue->has_work);
	}
	pthread_mutex_unlock(&queue->lock);
	return status;
}

static u64 read_count(struct rt_queue *queue, const u64 *count)
{
	u64 value;

	pthread_mutex_lock(&queue->lock);
	value = *count;
	pthread_mutex_unlock(&queue->lock);
	return value;
}

u64 rt_queue_added(struct rt_queue *queue)
{
	return read_count(queue, &queue->added);
}

u64 rt_queue_completed(struct rt_queue *queue)
{
	return read_count(queue, &queue->completed);
}

void rt_queue_notify(struct rt_queue *queue, u64 number, int eventfd)
{
	struct rt_request *request;

	pthread_mutex_lock(&queue->lock);
	if (!number) {
		queue->eventfd = eventfd;
	} else if (number <= queue->completed) {
		notify(eventfd);
	} else {
		/* From the end, where the one that was just added is. */
		request = TAILQ_LAST(&queue->requests, requests);
		for (u64 at = queue->added; at > number; at--)
			request = TAILQ_PREV(request, requests, link);
		request->eventfd = eventfd;
	}
	pthread_mutex_unlock(&queue->lock);
}

void rt_queue_retire(struct rt_queue *queue, struct rt_queues *retired, void (*last)(void *),
		     void *context)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_retired = true;
	pthread_cond_signal(&queue->has_work);
	pthread_mutex_unlock(&queue->lock);
	queue->last = last;
	queue->context = context;
	SLIST_INSERT_HEAD(retired, queue, next);
}

void rt_destroy_queues(struct rt_queues *retired)
{
	struct rt_queue *queue;

	while ((queue = SLIST_FIRST(retired))) {
		SLIST_REMOVE_HEAD(retired, next);
		pthread_join(queue->thread, NULL);
		if (queue->last)
			queue->last(queue->context);
		free(queue);
	}
}
