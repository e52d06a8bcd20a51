/* SPDX-License-Identifier: MIT */
/* Decides when a job may not go on: its time, its core's state, and the faults that strike it. */
#ifndef VN_WATCHDOG_H
#define VN_WATCHDOG_H

#include "chip/queue_types.h"

/* For the job's owner, once the job is bound. */
void vn_watchdog_start(struct vn_queue *queue, u32 timeout_ms);
/* Asked before each claim of tiles, and between its sections. Returns whether to stop. */
bool vn_watchdog_objects(struct vn_queue *queue, u64 host_ns);
/* For the owner, between steps: whether the job is hung or paused, and so must be asked again later. */
bool vn_watchdog_holds(struct vn_queue *queue);
/* For the owner of a job that has ended as VNEURON_STATUS_HUNG: resets that core alone. */
void vn_watchdog_recover(struct vn_queue *queue, u64 running_ns);

#endif
