/* SPDX-License-Identifier: MIT */
/* Prometheus series under AWS's names. They are made from the reports, and so agree with them. */
#ifndef VN_MONITOR_METRICS_H
#define VN_MONITOR_METRICS_H

#include <jansson.h>
#include <stdio.h>

/* All zeroes has no series. */
struct metrics {
	json_t *instance; /* the latest instance_info */
	json_t *series;	  /* family -> a runtime's labels, or "" -> other labels -> value */
};

/* A runtime's series end with the first report that lacks its tag. */
void metrics_update(struct metrics *metrics, json_t *report);
/* In the text exposition format. */
void metrics_write(const struct metrics *metrics, FILE *stream);
void metrics_free(struct metrics *metrics);

#endif
