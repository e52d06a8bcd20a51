// SPDX-License-Identifier: MIT
#include "chip/watchdog.h"

#include "chip/health.h"

static struct vn_account *account_of(const struct vn_queue *queue)
{
	return &queue->object.client->account;
}

static void take_strikes(struct vn_queue *queue, bool new_occasion)
{
	struct vn_strikes strikes = vn_health_visit(account_of(queue), queue->object.core,
						    VN_EXECUTION_FAULTS, new_occasion);

	if (strikes.kinds & BIT(VNEURON_FAULT_HANG))
		WRITE_ONCE(queue->job.hung, true);
	if (strikes.delay_ms)
		WRITE_ONCE(queue->job.pause_ms, strikes.delay_ms);
}

/* Why the core cannot run this program at all, if it cannot. */
static enum vneuron_status core_status(const struct vn_queue *queue)
{
	const struct vn_account *account = account_of(queue);
	u64 health = READ_ONCE(queue->counters->health);

	if (vn_account_is_evicted(account))
		return VNEURON_STATUS_DEVICE_LOST;
	if (READ_ONCE(queue->turn.stopped))
		return VNEURON_STATUS_CANCELLED;
	if (!vn_account_holds(account, queue->object.core))
		return VNEURON_STATUS_RESET;
	/* It becomes an index, and embedded, other processes write the ledger. */
	if (health)
		return health % VNEURON_MAX_STATUSES;
	if (READ_ONCE(account->device->ledger->epochs[queue->object.core]) !=
	    queue->job.program->epoch)
		return VNEURON_STATUS_RESET;
	return VNEURON_STATUS_OK;
}

/* Fails the job if there is cause, and returns whether it has failed. */
static bool judge(struct vn_queue *queue, u64 clock)
{
	enum vneuron_status status = core_status(queue);
	struct vn_job *job = &queue->job;

	if (!status && clock > job->deadline_ns)
		status = READ_ONCE(job->hung) ? VNEURON_STATUS_HUNG : VNEURON_STATUS_TIMEOUT;
	if (status)
		vn_job_fail(job, status);
	return READ_ONCE(job->status) != VNEURON_STATUS_OK;
}

void vn_watchdog_start(struct vn_queue *queue, u32 timeout_ms)
{
	struct vn_machine *machine = account_of(queue)->device->machine;
	struct vn_job *job = &queue->job;

	job->deadline_ns = job->started_ns +
			   (u64)(timeout_ms ?: machine->timeout_ms) * NSEC_PER_MSEC;
	job->resume_ns = 0;
	WRITE_ONCE(job->hung, false);
	WRITE_ONCE(job->pause_ms, 0);
	/* A submission that cannot run may have no program, and is no occasion for a fault. */
	if (!job->status)
		vn_job_fail(job, core_status(queue));
	if (job->status)
		return;
	take_strikes(queue, true);
	vn_job_fail(job, core_status(queue));
}

bool vn_watchdog_objects(struct vn_queue *queue, u64 host_ns)
{
	if (!READ_ONCE(queue->job.status))
		take_strikes(queue, false);
	return judge(queue, vn_pool_clock(&queue->turn, host_ns)) || READ_ONCE(queue->job.hung);
}

bool vn_watchdog_holds(struct vn_queue *queue)
{
	struct vn_job *job = &queue->job;
	u64 clock;

	if (!job->hung && !job->resume_ns && !job->pause_ms)
		return false;
	clock = vn_pool_clock(&queue->turn, ktime_get_ns());
	if (job->pause_ms) {
		job->resume_ns = max(job->resume_ns, clock) + (u64)job->pause_ms * NSEC_PER_MSEC;
		WRITE_ONCE(job->pause_ms, 0);
	}
	take_strikes(queue, false);
	if (judge(queue, clock))
		return false;
	if (job->hung || job->pause_ms || clock < job->resume_ns)
		return true;
	job->resume_ns = 0;
	return false;
}

void vn_watchdog_recover(struct vn_queue *queue, u64 running_ns)
{
	struct vn_account *account = account_of(queue);
	const struct vn_job *job = &queue->job;
	const struct vn_program *program = job->program;
	struct vn_hang hang = {
		.core = queue->object.core,
		.slot = account->slot,
		.instruction = job->step,
		.instruction_count = program->step_count,
		.opcode = job->step < program->step_count ? program->steps[job->step].insn->opcode :
							    0,
		.running_ns = running_ns,
		.completed = queue->ring.completed,
	};

	hang.reset_failed = vn_health_reset(account, hang.core);
	vn_note_hang(account->device, &hang);
}
