/* SPDX-License-Identifier: MIT */
/* A call's wait for an opener: its turn, its answer and its deadline. */
#ifndef VN_RTD_ERRAND_H
#define VN_RTD_ERRAND_H

#include "daemon/opener.h"
#include "rpc/call.h"

struct errand;

/*
 * Gets a status code, and with 0 an answer whose descriptor it takes over. A timeout may
 * still follow that answer. It may end the errand, and must after a failure.
 */
typedef void errand_report(void *context, int code, const struct opener_answer *answer);

/* Returns a status code, and reports only later. @call must outlast the errand. */
int errand_start(struct call *call, enum opener_kind kind, const char *path, bool to_write,
		 errand_report *report, void *context, struct errand **errand);
/* Starts its time again. */
void errand_progressed(struct errand *errand);
/* It reports no more, and its opener is killed. NULL is no errand. */
void errand_end(struct errand *errand);

/* Once all have been ended: stops waiting for their openers to go. */
void errands_forget(void);

#endif
