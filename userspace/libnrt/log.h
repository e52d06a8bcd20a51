/* SPDX-License-Identifier: MIT */
/*
 * Inside this library, a function that fails returns an NRT_STATUS and leaves its
 * message with vn_fail(). The exported function then logs it, once, under its own name.
 */
#ifndef RT_LOG_H
#define RT_LOG_H

#include "common/error.h"
#include "nrt/nrt_status.h"

enum rt_level {
	RT_QUIET,
	RT_ERROR,
	RT_WARN,
	RT_INFO,
	RT_DEBUG,
	RT_TRACE,
};

/* Reads the level and the location. A bad one is left at its default, so that it can be told. */
NRT_STATUS rt_log_configure(void);
int rt_thread_id(void);
/* Leaves this thread's message alone. */
void rt_log(enum rt_level level, const char *function, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

static inline NRT_STATUS rt_report_as(const char *function, NRT_STATUS status)
{
	if (status)
		rt_log(RT_ERROR, function, "%s", vn_error());
	return status;
}

#define rt_report(status) rt_report_as(__func__, status)

#endif
