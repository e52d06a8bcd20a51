// SPDX-License-Identifier: MIT
/*
 * A job of a pipeline is a task of each stage's walker. A stage keeps its core until the next has
 * fetched what it left in its scratch, so jobs never pile up between two.
 */
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "libvneuron/job.h"

struct runner {
	struct vn_leg leg;
	sem_t may_start;
	sem_t is_relieved;
};

struct vn_relay {
	u32 count;
	struct runner runners[];
};

/* Makes one step of adding a job to all its walkers. In two orders, two jobs would wait for each other. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void unlock_in_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static __attribute__((constructor)) void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, unlock_in_child);
}

/* Replaces *@copy, which may be NULL, by one on @core. */
static int move_to(const struct vn_core *core, struct vneuron_tensor **copy,
		   const struct vneuron_tensor *original)
{
	struct vneuron_tensor *moved;
	int err = vn_tensor_alloc_dirty(core->machine, core->id, VNEURON_ON_HOST, original->size,
					&moved);

	if (err)
		return err;
	memcpy(moved->data, (*copy ?: original)->data, original->size);
	vneuron_tensor_free(*copy);
	*copy = moved;
	return 0;
}

/* Any stage may read an input or write an output. */
static int change_device(struct vneuron_job *job, const struct vn_core *core)
{
	int err = job->trace ? move_to(core, &job->trace, job->trace) : 0;

	for (u32 i = 0; i < job->model->port_count && !err; i++) {
		struct vn_argument *argument = &job->arguments[i];

		err = move_to(core, &argument->copy, argument->tensor);
		if (!err)
			argument->binding = argument->copy->binding;
	}
	return err;
}

static void take_over(struct vneuron_job *job, const struct vneuron_model *stage)
{
	const struct vneuron_model *before = job->stage;
	const struct vneff_step *step = &stage->file.steps[before->stage.end_step];
	int err = stage->core->node == before->core->node ? 0 : change_device(job, stage->core);

	job->stage = stage;
	if (job->spans)
		job->spans++;
	if (err)
		vn_plan_fail(job, err);
	else if (step->pass.size)
		memcpy((char *)stage->scratch->buffer.mapping.data + step->where,
		       (const char *)before->scratch->buffer.mapping.data + step->where,
		       step->pass.size);
}

static void run_leg(struct vn_task *task)
{
	struct runner *runner = container_of(task, struct runner, leg.task);
	const struct vneuron_model *stage = runner->leg.stage;
	struct vneuron_job *job = runner->leg.job;

	if (stage != job->model) {
		while (sem_wait(&runner->may_start))
			;
		if (!job->completion.status)
			take_over(job, stage);
		sem_post(&runner[-1].is_relieved);
	}
	vn_plan_walk(&runner->leg, stage->stage.first_step, stage->stage.end_step);
	if (stage->next) {
		sem_post(&runner[1].may_start);
		while (sem_wait(&runner->is_relieved))
			;
	}
}

static void await_legs(struct vn_relay *relay, u32 first, u32 end)
{
	for (struct runner *runner = relay->runners + first; runner < relay->runners + end;
	     runner++)
		vn_walker_await(runner->leg.stage->walker, &runner->leg.task, VNEURON_WAIT_FOREVER);
}

static struct vn_relay *new_relay(struct vneuron_job *job, int eventfd)
{
	u32 count = vneff_stages(&job->model->file, NULL);
	struct vn_relay *relay = calloc(1, sizeof(*relay) + count * sizeof(*relay->runners));

	for (const struct vneuron_model *stage = job->model; relay && stage; stage = stage->next) {
		struct runner *runner = &relay->runners[relay->count++];

		runner->leg = (struct vn_leg){ job, stage,
					       .task = { run_leg, stage->next ? -1 : eventfd } };
		sem_init(&runner->may_start, 0, 0);
		sem_init(&runner->is_relieved, 0, 0);
	}
	return relay;
}

/* From the last stage back, whose queue is the longest, and so nothing runs unless all are added. */
int vn_pipeline_start(struct vneuron_job *job, int eventfd, bool synchronous)
{
	struct vn_relay *relay = job->relay = new_relay(job, eventfd);
	int err = 0;
	u32 left;

	if (!relay)
		return -ENOMEM;
	job->walked = true;
	pthread_mutex_lock(&lock);
	for (left = relay->count; left && !err; left -= !err) {
		struct vn_leg *leg = &relay->runners[left - 1].leg;

		err = vn_walker_add(leg->stage->walker, &leg->task,
				    synchronous || left < relay->count);
	}
	pthread_mutex_unlock(&lock);
	if (err && left < relay->count) {
		job->completion.status = VNEURON_STATUS_CANCELLED;
		sem_post(&relay->runners[left].may_start);
		await_legs(relay, left, relay->count);
	}
	return err;
}

int vn_pipeline_await(struct vneuron_job *job, s64 deadline_ns)
{
	struct vn_relay *relay = job->relay;
	struct vn_leg *last = &relay->runners[relay->count - 1].leg;
	int err = vn_walker_await(last->stage->walker, &last->task, deadline_ns);

	/* They have been relieved, and are about to end. */
	if (!err)
		await_legs(relay, 0, relay->count - 1);
	return err;
}

void vn_pipeline_cancel(struct vneuron_job *job)
{
	for (struct runner *runner = job->relay->runners;
	     runner < job->relay->runners + job->relay->count; runner++)
		vn_channel_cancel(runner->leg.stage->channel, &runner->leg.ticket);
}
