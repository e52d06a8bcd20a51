// SPDX-License-Identifier: MIT
/* Walking a job's plan. One of a single step goes straight onto the ring, and costs no more. */
#include <string.h>

#include "common/error.h"
#include "libvneuron/job.h"

/*
 * A plan's time is that of its programs, and of the way from each to the next. That way counts
 * for at most this, since it also holds other cores' turns, the wait for other ranks, which has
 * a timeout of its own, and any time that we were stopped.
 */
#define MAX_GAP_NS NSEC_PER_MSEC

static const struct vneff_bucket *bucket_of(const struct vneuron_job *job)
{
	return &job->model->file.buckets[job->bucket];
}

static u32 bind_slots(const struct vneuron_job *job, struct drm_vneuron_binding *bindings)
{
	const struct vneuron_model *model = job->stage;
	u32 count = 0;

	bindings[count++] = (struct drm_vneuron_binding){ model->weights->buffer.handle };
	bindings[count++] = (struct drm_vneuron_binding){ model->scratch->buffer.handle };
	for (u32 i = 0; i < job->argument_count; i++)
		bindings[count++] = job->arguments[i].binding;
	for (u32 i = job->argument_count - job->model->port_count; i < model->file.state_count; i++)
		bindings[count++] =
			(struct drm_vneuron_binding){ vn_model_states(model)[i].handle };
	if (model->borrowed)
		bindings[count++] = (struct drm_vneuron_binding){ model->borrowed->buffer.handle };
	if (job->trace)
		bindings[count++] = job->trace->binding;
	return count;
}

static int post_program(struct vn_leg *leg, u32 step, u32 timeout_ms, bool synchronous)
{
	const struct vneuron_job *job = leg->job;
	struct drm_vneuron_binding bindings[VNEURON_MAX_SLOTS + 1];
	struct vn_request request = {
		.program = job->model->programs[step],
		.flags = job->trace ? VNEURON_SUBMIT_TRACE : 0,
		.timeout_ms = timeout_ms,
		.binding_count = bind_slots(job, bindings),
		.bindings = bindings,
		.synchronous = synchronous,
		.from_holder = job->walked,
	};

	return vn_channel_post(leg->stage->channel, &request, &leg->ticket);
}

static bool names_instruction(enum vneuron_status status)
{
	return status == VNEURON_STATUS_BAD_INDEX || status == VNEURON_STATUS_TIMEOUT ||
	       status == VNEURON_STATUS_HUNG;
}

static void note_times(struct vneuron_job *job, const struct vneff_step *step)
{
	const u64 *times = job->trace->data;

	vn_trace_add(job->model, &job->traced_as, step, times);
	if (job->spans) {
		job->spans->start_ns = job->spans->start_ns ?: times[0];
		job->spans->end_ns = times[step->count];
	}
}

/* @err is the channel's, which fails only if the device has gone. */
static void end_program(const struct vn_leg *leg, const struct vneff_step *step, int err)
{
	const struct drm_vneuron_completion *part = &leg->ticket.completion;
	struct vneuron_job *job = leg->job;
	struct drm_vneuron_completion *whole = &job->completion;

	if (err) {
		whole->status = READ_ONCE(job->model->core->machine->closed) ?
					VNEURON_STATUS_CANCELLED :
					VNEURON_STATUS_DEVICE_LOST;
		return;
	}
	whole->user_data = part->user_data;
	whole->status = part->status;
	whole->detail = part->detail + (names_instruction(part->status) ? step->where : 0);
	whole->device_ns += part->device_ns;
	if (job->trace && !part->status)
		note_times(job, step);
}

static void run_program(struct vn_leg *leg, u32 step, u64 remaining_ns)
{
	int err = post_program(leg, step, DIV_ROUND_UP(remaining_ns, NSEC_PER_MSEC), true);

	if (!err)
		err = vn_channel_await(leg->stage->channel, &leg->ticket, VNEURON_WAIT_FOREVER);
	end_program(leg, &leg->stage->file.steps[step], err);
}

void vn_plan_fail(struct vneuron_job *job, int err)
{
	job->failure = err;
	job->cause = strdup(vn_error());
	job->completion.status = err == -ETIMEDOUT ? VNEURON_STATUS_TIMEOUT :
						     VNEURON_STATUS_CANCELLED;
}

/* Returns the next step. The file's checks keep that within the plan, or just past its end. */
static u32 take_step(struct vn_leg *leg, u32 at, u64 remaining_ns)
{
	const struct vneff_step *step = &leg->stage->file.steps[at];
	const u8 *scratch = leg->stage->scratch->buffer.mapping.data;

	switch (step->kind) {
	case VNEFF_STEP_SKIP:
		return scratch[step->where] ? at + 1 : at + 1 + step->count;
	case VNEFF_STEP_REPEAT:
		return scratch[step->where] ? at - step->count : at + 1;
	case VNEFF_STEP_RUN:
		run_program(leg, at, remaining_ns);
		return at + 1;
	default:
		vn_plan_run_collective(leg->job, step);
		return at + 1;
	}
}

void vn_plan_walk(struct vn_leg *leg, u32 at, u32 end)
{
	struct vneuron_job *job = leg->job;
	struct drm_vneuron_completion *completion = &job->completion;
	u64 limit_ns = (u64)job->timeout_ms * NSEC_PER_MSEC;
	u64 then_ns = vn_clock_ns(CLOCK_MONOTONIC), instruction = 0;

	while (at < end && !completion->status) {
		const struct vneff_step *step = &job->model->file.steps[at];
		u64 device_ns = completion->device_ns, now_ns;

		if (step->kind == VNEFF_STEP_RUN)
			instruction = step->where;
		if (job->spent_ns >= limit_ns) {
			completion->status = VNEURON_STATUS_TIMEOUT;
			completion->detail = instruction;
			break;
		}
		at = take_step(leg, at, limit_ns - job->spent_ns);
		now_ns = vn_clock_ns(CLOCK_MONOTONIC);
		job->spent_ns += min(now_ns - then_ns,
				     completion->device_ns - device_ns + MAX_GAP_NS);
		then_ns = now_ns;
	}
}

static void walk(struct vn_task *task)
{
	struct vn_leg *leg = container_of(task, struct vn_leg, task);
	const struct vneff_bucket *bucket = bucket_of(leg->job);

	vn_plan_walk(leg, bucket->first_step, bucket->first_step + bucket->step_count);
	if (leg->job->completion.status && leg->stage->has_collectives)
		vn_plan_give_up(leg->job);
}

int vn_plan_start(struct vneuron_job *job, int eventfd, bool synchronous)
{
	const struct vneff_bucket *bucket = bucket_of(job);

	if (bucket->step_count == 1 && eventfd < 0) {
		int err = post_program(&job->leg, bucket->first_step, job->timeout_ms, synchronous);

		if (err != -EBUSY)
			return err;
	}
	job->walked = true;
	job->leg.task.work = walk;
	job->leg.task.eventfd = eventfd;
	return vn_walker_add(job->model->walker, &job->leg.task, synchronous);
}

int vn_plan_await(struct vneuron_job *job, s64 deadline_ns)
{
	int err;

	if (job->walked)
		return vn_walker_await(job->model->walker, &job->leg.task, deadline_ns);
	err = vn_channel_await(job->model->channel, &job->leg.ticket, deadline_ns);
	if (err == -ETIME)
		return err;
	end_program(&job->leg, &job->model->file.steps[bucket_of(job)->first_step], err);
	return 0;
}
