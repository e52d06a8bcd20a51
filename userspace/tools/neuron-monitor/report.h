/* SPDX-License-Identifier: MIT */
#ifndef VN_MONITOR_REPORT_H
#define VN_MONITOR_REPORT_H

#include "tools/neuron-monitor/config.h"

/* Makes one report of the jobs that are due by the time of @now, and schedules those anew. */
json_t *report_make(struct job *jobs, struct snapshot *now);
u64 report_next_due(const struct job *jobs);

#endif
