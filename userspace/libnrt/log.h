/* SPDX-License-Identifier: MIT */
/*
 * Inside this library, a function that fails returns an NRT_STATUS and leaves its
 * message with vn_fail(). The exported function then logs it, once, under its own name.
 */
#ifndef RT_LOG_H
#define RT_LOG_H

#include "common/error.h"
#include "nrt/nrt_status.h"

void rt_log_error(const char *function, const char *text);

static inline NRT_STATUS rt_report_as(const char *function, NRT_STATUS status)
{
	if (status)
		rt_log_error(function, vn_error());
	return status;
}

#define rt_report(status) rt_report_as(__func__, status)

#endif
