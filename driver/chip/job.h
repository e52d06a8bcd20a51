/* SPDX-License-Identifier: MIT */
/*
 * The execution that a queue is running.
 *
 * No thread is in charge of it. Any worker may claim the next tiles of the current
 * step, and the one that finishes a step's last tile becomes the job's owner for
 * a moment: it publishes the next step, or posts the completion. So nobody waits
 * at a barrier, and a worker can turn to another core between any two claims.
 */
#ifndef VN_JOB_H
#define VN_JOB_H

#include "chip/queue_types.h"

void vn_job_init(struct vn_job *job);
/* Does one piece of the queue's work. Returns false if none is to be had right now. */
bool vn_job_work(struct vn_queue *queue, struct vn_worker *worker, u64 now);
/* Answers the running submission, if any. No worker may be attending the queue. */
void vn_job_cancel(struct vn_queue *queue);

#endif
