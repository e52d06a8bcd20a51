/* SPDX-License-Identifier: MIT */
/*
 * A thread for each core does what takes long. All else is the event loop's, so the
 * daemon's tables need no locks: a task's work may touch only what the task holds.
 */
#ifndef VN_RTD_WORKER_H
#define VN_RTD_WORKER_H

#include <event2/event.h>
#include <pthread.h>
#include <stdbool.h>

#include "common/list.h"

struct task {
	TAILQ_ENTRY(task) link;
	void (*work)(struct task *task);
	void (*done)(struct task *task); /* back on the event loop */
};

TAILQ_HEAD(task_queue, task);

struct worker {
	pthread_t thread;
	struct event *finishing;
	unsigned int task_count; /* that are not done yet; the event loop's */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t wakeup;
	struct task_queue waiting;
	struct task_queue finished;
	bool stopping;
};

int worker_start(struct worker *worker, struct event_base *events);
/* Tasks are worked, and done, in order. */
void worker_add(struct worker *worker, struct task *task);
/* Sees its tasks through first. Does nothing to one that is all zeroes. */
void worker_stop(struct worker *worker);

#endif
