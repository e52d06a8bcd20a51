// SPDX-License-Identifier: MIT
#include "chip/job.h"

#include "chip/handle.h"
#include "chip/tenancy.h"
#include "chip/watchdog.h"

/* Like jiffies, the counts start just before they change sign, so that a mistake there shows at once. */
#define FIRST_TILE (S64_MAX - 2)

void vn_job_init(struct vn_job *job)
{
	atomic64_set(&job->claimed, FIRST_TILE);
	atomic64_set(&job->finished, FIRST_TILE);
	job->published = FIRST_TILE;
}

static u32 detail_of(const struct vn_job *job)
{
	switch (job->status) {
	case VNEURON_STATUS_BAD_BINDING:
	case VNEURON_STATUS_SHORT_BUFFER:
		return job->bound - 1;
	case VNEURON_STATUS_BAD_INDEX:
	case VNEURON_STATUS_TIMEOUT:
	case VNEURON_STATUS_HUNG:
		return job->step;
	default:
		return 0;
	}
}

static void count_job(struct vn_queue *queue, const struct drm_vneuron_completion *completion,
		      u64 now)
{
	struct drm_vneuron_counters *counters = queue->counters;
	struct vn_client *client = queue->object.client;
	u64 flops = queue->job.program ? queue->job.program->flops : 0;

	atomic64_add((s64)completion->device_ns, &client->busy_ns);
	/* The core, and so its counters, may have a new owner by now. */
	if (!vn_account_holds(&client->account, queue->object.core))
		return;

	vn_tenancy_end(&client->account, queue->object.core, completion, flops,
		       queue->job.timed && queue->job.user_data ? now - queue->job.user_data :
								  completion->device_ns);
	vn_counter_add(&counters->executions[completion->status], 1);
	vn_counter_add(&counters->busy_ns, completion->device_ns);
	WRITE_ONCE(counters->last_busy_ns, completion->device_ns);
	if (completion->status == VNEURON_STATUS_OK) {
		vn_counter_add(&counters->flops, flops);
		WRITE_ONCE(counters->last_flops, flops);
	}
}

static void complete_job(struct vn_queue *queue)
{
	struct vn_client *client = queue->object.client;
	u32 cq_tail = queue->ring.completed + 1;
	struct vn_job *job = &queue->job;
	u64 now = ktime_get_ns();
	struct drm_vneuron_completion completion = {
		.user_data = job->user_data,
		.status = job->status,
		.detail = detail_of(job),
		.device_ns = vn_pool_clock(&queue->turn, now) - job->started_ns,
	};

	if (completion.status == VNEURON_STATUS_HUNG)
		vn_watchdog_recover(queue, completion.device_ns);
	count_job(queue, &completion, now);

	/* Before the client hears of it, so that what it destroys next is freed at once. */
	for (u32 slot = 0; slot < job->bound; slot++)
		if (job->buffers[slot])
			vn_object_put(job->buffers[slot]);
	if (job->program)
		vn_object_put(&job->program->object);

	trace_vneuron_complete(client->account.device->index, queue->object.core,
			       queue->ring.completed, completion.status);
	vn_ring_complete(&queue->ring, &completion);
	/* Pairs with the cmpxchg() of the next owner. */
	smp_store_release(&job->running, 0);
	vn_wake_all(vn_client_waiters(client, queue->object.core, cq_tail));
	vn_wake_all(&client->completions);
}

static u32 lanes_of(const struct vn_queue *queue)
{
	return min(queue->pool->size, VN_MAX_LANES);
}

/* As the owner, lets the workers at the current step, or ends the job. Returns false if it stalls. */
static bool publish_step(struct vn_queue *queue)
{
	struct vn_job *job = &queue->job;
	u64 tiles;

	if (job->status == VNEURON_STATUS_OK && vn_watchdog_holds(queue)) {
		/* Pairs with the cmpxchg() of the next owner. */
		smp_store_release(&job->stalled, 1);
		return false;
	}
	if (job->status == VNEURON_STATUS_OK && job->trace)
		WRITE_ONCE(job->trace[job->step], ktime_get_ns());
	if (job->status != VNEURON_STATUS_OK || job->step == job->program->step_count) {
		complete_job(queue);
		return true;
	}

	tiles = job->program->steps[job->step].tiles;
	WRITE_ONCE(job->max_claim, job->program->steps[job->step].max_claim);
	for (u32 lane = 0; lane < lanes_of(queue); lane++)
		atomic64_set(&job->taken[lane], 0);
	/* Pairs with the acquire load in claim_tiles(). */
	smp_store_release(&job->published, job->published + tiles);
	vn_pool_offer(queue->pool, &queue->turn, tiles);
	return true;
}

/* The verifier kept the program inside its slots; this keeps each slot inside a buffer. */
static enum vneuron_status bind_next(struct vn_queue *queue, u32 first_binding, u64 size)
{
	struct vn_job *job = &queue->job;
	u32 slot = job->bound++;
	struct drm_vneuron_binding binding = vn_ring_read_binding(&queue->ring,
								  first_binding + slot);
	struct vn_object *buffer = NULL;

	if (size)
		buffer = vn_handle_get_locked(queue->object.client, binding.buffer, VN_ANY_BUFFER);
	job->buffers[slot] = buffer;
	if (!size)
		return VNEURON_STATUS_OK;

	if (!buffer || binding.pad || binding.offset % VNEURON_BINDING_ALIGN)
		return VNEURON_STATUS_BAD_BINDING;
	if (size > buffer->size || binding.offset > buffer->size - size)
		return VNEURON_STATUS_SHORT_BUFFER;
	job->slots[slot] = (u8 *)buffer->memory.data +
			   array_index_nospec(binding.offset, buffer->size - size + 1);
	return VNEURON_STATUS_OK;
}

static enum vneuron_status bind_job(struct vn_queue *queue,
				    const struct drm_vneuron_submission *submission)
{
	struct vn_object *object = vn_handle_get_locked(queue->object.client, submission->program,
							VN_PROGRAM);
	bool traced = submission->flags & VNEURON_SUBMIT_TRACE;
	enum vneuron_status status = VNEURON_STATUS_OK;
	struct vn_job *job = &queue->job;

	job->program = object ? to_vn_program(object) : NULL;
	job->bound = 0;
	job->trace = NULL;
	if (!object || object->core != queue->object.core)
		return VNEURON_STATUS_BAD_PROGRAM;
	if ((submission->flags &
	     ~(VNEURON_SUBMIT_TRACE | VNEURON_SUBMIT_TIMED | VNEURON_SUBMIT_CANCELLED)) ||
	    submission->pad || job->program->slot_count + traced > queue->ring.binding_count)
		return VNEURON_STATUS_BAD_ENTRY;
	if (submission->flags & VNEURON_SUBMIT_CANCELLED)
		return VNEURON_STATUS_CANCELLED;

	while (status == VNEURON_STATUS_OK && job->bound < job->program->slot_count)
		status = bind_next(queue, submission->first_binding,
				   job->program->slot_sizes[job->bound]);
	if (status != VNEURON_STATUS_OK || !traced)
		return status;

	status = bind_next(queue, submission->first_binding,
			   (job->program->step_count + 1ULL) * sizeof(u64));
	job->trace = (u64 *)job->slots[job->program->slot_count];
	return status;
}

static bool start_job(struct vn_queue *queue)
{
	struct drm_vneuron_submission submission;
	struct vn_client *client = queue->object.client;
	struct vn_job *job = &queue->job;
	u64 now;

	if (READ_ONCE(job->running) || !vn_ring_is_ready(&queue->ring) ||
	    cmpxchg(&job->running, 0, 1))
		return false;
	/* Another worker may have run that submission between the look and the claim. */
	if (!vn_ring_is_ready(&queue->ring)) {
		smp_store_release(&job->running, 0);
		return false;
	}

	submission = vn_ring_read_submission(&queue->ring);
	trace_vneuron_submit(client->account.device->index, queue->object.core,
			     queue->ring.completed, submission.program);
	job->user_data = submission.user_data;
	job->timed = submission.flags & VNEURON_SUBMIT_TIMED;
	now = ktime_get_ns();
	vn_tenancy_begin(&client->account, queue->object.core, submission.program, now);
	job->step = 0;
	job->started_ns = vn_pool_clock(&queue->turn, now);
	mutex_lock(&client->lock);
	WRITE_ONCE(job->status, bind_job(queue, &submission));
	mutex_unlock(&client->lock);
	vn_ring_consume(&queue->ring);
	vn_watchdog_start(queue, submission.timeout_ms);
	publish_step(queue);
	return true;
}

struct claim {
	u64 first;
	u64 count;
	u64 step_end;
};

static bool is_abandoned(const struct vn_job *job)
{
	return READ_ONCE(job->status) || READ_ONCE(job->hung);
}

/*
 * Neighbouring tiles share their inputs and prefetch for each other, so a thread
 * takes several. It takes fewer as the step nears its end, to finish with the
 * other threads, and one at a time while other cores wait for their turn.
 */
static u64 fair_share(const struct vn_queue *queue, u64 left)
{
	if (READ_ONCE(queue->pool->awake_count) > 1)
		return 1;
	return clamp_t(u64, left / (2ULL * queue->pool->size), 1, READ_ONCE(queue->job.max_claim));
}

/* Takes some tiles, or all that are left of an abandoned step, to skip them. */
static bool claim_tiles(struct vn_queue *queue, struct claim *claim)
{
	struct vn_job *job = &queue->job;
	s64 claimed = atomic64_read(&job->claimed);

	do {
		claim->first = claimed;
		claim->step_end = smp_load_acquire(&job->published);
		if ((s64)(claim->step_end - claim->first) <= 0)
			return false;
		claim->count = claim->step_end - claim->first;
		if (!is_abandoned(job))
			claim->count = fair_share(queue, claim->count);
	} while (
		!atomic64_try_cmpxchg(&job->claimed, &claimed, (s64)(claim->first + claim->count)));
	return true;
}

/*
 * A claim says how many tiles, and not which. A step is cut into lanes, and a worker keeps to its
 * own while that lasts. Step after step it then gets the same part of the tensors, which its caches
 * still hold. As the claims add up to the step, one round of the lanes always finds enough.
 */
static int run_tiles(struct vn_queue *queue, struct vn_worker *worker, u64 count)
{
	struct vn_job *job = &queue->job;
	const struct vn_step *step = &job->program->steps[job->step];
	u32 lanes = lanes_of(queue);
	int err = 0;

	for (u32 lane = worker->index % lanes; count && !err; lane = (lane + 1) % lanes) {
		u64 last = step->tiles * (lane + 1) / lanes;
		u64 end = step->tiles * lane / lanes +
			  atomic64_add_return((s64)count, &job->taken[lane]);
		u64 first = end - count;

		if (first >= last)
			continue;
		end = min(end, last);
		count -= end - first;
		err = vn_step_run(step, worker, first, end - first);
	}
	return err;
}

bool vn_job_work(struct vn_queue *queue, struct vn_worker *worker, u64 now)
{
	struct vn_job *job = &queue->job;
	struct claim claim;

	if (READ_ONCE(job->stalled))
		return cmpxchg(&job->stalled, 1, 0) && publish_step(queue);
	if (!claim_tiles(queue, &claim)) {
		bool started = start_job(queue);

		if (!started || !claim_tiles(queue, &claim))
			return started;
	}

	worker->slots = job->slots;
	if (!vn_watchdog_objects(queue, now) && run_tiles(queue, worker, claim.count) == -ERANGE)
		vn_job_fail(job, VNEURON_STATUS_BAD_INDEX);

	/* Fully ordered: the last to finish sees every tile's output, and passes it on. */
	if ((u64)atomic64_add_return((s64)claim.count, &job->finished) == claim.step_end) {
		if (!is_abandoned(job))
			job->step++;
		publish_step(queue);
	}
	return true;
}

void vn_job_cancel(struct vn_queue *queue)
{
	if (!queue->job.running)
		return;
	vn_job_fail(&queue->job, vn_account_is_evicted(&queue->object.client->account) ?
					 VNEURON_STATUS_DEVICE_LOST :
					 VNEURON_STATUS_CANCELLED);
	complete_job(queue);
}
