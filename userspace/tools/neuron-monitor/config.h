/* SPDX-License-Identifier: MIT */
/* AWS's configuration file: which groups of metrics to report, of whom, and how often. */
#ifndef VN_MONITOR_CONFIG_H
#define VN_MONITOR_CONFIG_H

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "tools/neuron-monitor/groups.h"

/* One entry of a list of metrics. */
struct job {
	const struct group *group;
	pcre2_code *tag_filter; /* NULL takes every runtime */
	u64 period_ns;
	u64 due_ns;	       /* CLOCK_MONOTONIC */
	struct snapshot *last; /* that it reported on */
	struct job *next;
};

/* With no @path, every group at the default period. The caller frees *jobs, after a failure too. */
int config_read(const char *path, struct job **jobs);
void config_free(struct job *jobs);
bool job_covers(const struct job *job, const struct process *process);

#endif
