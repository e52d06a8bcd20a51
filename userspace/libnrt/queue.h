/* SPDX-License-Identifier: MIT */
/* A thread that runs requests in order, and numbers them from 1. */
#ifndef RT_QUEUE_H
#define RT_QUEUE_H

#include "common/list.h"
#include "libnrt/runtime.h"

/* The caller sets the first three. */
struct rt_request {
	NRT_STATUS (*run)(struct rt_request *request);
	void (*release)(struct rt_request *request); /* whether it has run or not */
	NRT_STATUS *result;			     /* or NULL */
	int eventfd;
	TAILQ_ENTRY(rt_request) link;
};

struct rt_queue;
SLIST_HEAD(rt_queues, rt_queue);

/* After a timeout or a fault of the hardware, one that @breaks runs nothing more. */
NRT_STATUS rt_queue_create(u32 depth, bool breaks, struct rt_queue **queue);
/* Takes over @request, unless it fails. */
NRT_STATUS rt_queue_add(struct rt_queue *queue, struct rt_request *request, u64 *number);
u64 rt_queue_added(struct rt_queue *queue);
u64 rt_queue_completed(struct rt_queue *queue);
/* For a request that has been added, or with a @number of 0 for each. */
void rt_queue_notify(struct rt_queue *queue, u64 number, int eventfd);

/* Hands it over to rt_destroy_queues(), which waits for its requests, and then calls @last. */
void rt_queue_retire(struct rt_queue *queue, struct rt_queues *retired, void (*last)(void *),
		     void *context);
void rt_destroy_queues(struct rt_queues *retired);

#endif
