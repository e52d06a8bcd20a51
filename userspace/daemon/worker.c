// SPDX-License-Identifier: MIT
#include "daemon/worker.h"

#include <string.h>

#include "common/error.h"

static struct task *next_task(struct worker *worker)
{
	struct task *task;

	pthread_mutex_lock(&worker->lock);
	while (!(task = TAILQ_FIRST(&worker->waiting)) && !worker->stopping)
		pthread_cond_wait(&worker->wakeup, &worker->lock);
	if (task)
		TAILQ_REMOVE(&worker->waiting, task, link);
	pthread_mutex_unlock(&worker->lock);
	return task;
}

static void *keep_working(void *context)
{
	struct worker *worker = context;
	struct task *task;

	while ((task = next_task(worker))) {
		task->work(task);
		pthread_mutex_lock(&worker->lock);
		TAILQ_INSERT_TAIL(&worker->finished, task, link);
		pthread_mutex_unlock(&worker->lock);
		event_active(worker->finishing, 0, 0);
	}
	return NULL;
}

static void finish_tasks(int fd, short what, void *context)
{
	struct task_queue finished = TAILQ_HEAD_INITIALIZER(finished);
	struct worker *worker = context;

	pthread_mutex_lock(&worker->lock);
	TAILQ_CONCAT(&finished, &worker->finished, link);
	pthread_mutex_unlock(&worker->lock);
	for_each_safely(task, &finished) {
		worker->task_count--;
		task->done(task);
	}
}

int worker_start(struct worker *worker, struct event_base *events)
{
	int err;

	*worker = (struct worker){
		.finishing = event_new(events, -1, 0, finish_tasks, worker),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wakeup = PTHREAD_COND_INITIALIZER,
		.waiting = TAILQ_HEAD_INITIALIZER(worker->waiting),
		.finished = TAILQ_HEAD_INITIALIZER(worker->finished),
	};
	if (!worker->finishing)
		return vn_out_of_memory();
	err = pthread_create(&worker->thread, NULL, keep_working, worker);
	if (!err)
		return 0;
	event_free(worker->finishing);
	worker->finishing = NULL;
	return vn_fail(-err, "cannot start a thread for each core: %s; raise the limit on tasks",
		       strerror(err));
}

void worker_add(struct worker *worker, struct task *task)
{
	worker->task_count++;
	pthread_mutex_lock(&worker->lock);
	TAILQ_INSERT_TAIL(&worker->waiting, task, link);
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->wakeup);
}

void worker_stop(struct worker *worker)
{
	if (!worker->finishing)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->stopping = true;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->wakeup);
	pthread_join(worker->thread, NULL);
	finish_tasks(-1, 0, worker);
	event_free(worker->finishing);
}
