/* SPDX-License-Identifier: MIT */
/* The statuses, and messages, of failures that many functions share. */
#ifndef RT_STATUS_H
#define RT_STATUS_H

#include "libnrt/log.h"

/* Turns what a libvneuron function just returned into a status, and takes over its message. */
NRT_STATUS rt_status(int err);

#define rt_null(what) vn_fail(NRT_INVALID, "%s is NULL; pass a valid pointer", what)
#define rt_out_of_memory() \
	vn_fail(NRT_RESOURCE, "out of host memory; free some, or raise this process's limit")

#endif
