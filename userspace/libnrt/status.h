/* SPDX-License-Identifier: MIT */
/* The statuses, and messages, of failures that many functions share. */
#ifndef RT_STATUS_H
#define RT_STATUS_H

#include <stddef.h>

#include "libnrt/log.h"

/* Turns what a libvneuron function just returned into a status, and takes over its message. */
NRT_STATUS rt_status(int err);

/* Fills a caller's structure, which may be an older and shorter one. @written may be NULL. */
NRT_STATUS rt_copy_out(void *result, size_t room, size_t *written, const void *value, size_t size);

#define rt_unsupported(why) vn_fail(NRT_FAILURE, "not supported: %s", why)
#define rt_null(what) vn_fail(NRT_INVALID, "%s is NULL; pass a valid pointer", what)
/* For an exported function, under whose name it reports a NULL. */
#define rt_has_options(pointer) \
	((pointer) || (rt_report(rt_null("the pointer to the options")), false))
#define rt_out_of_memory() \
	vn_fail(NRT_RESOURCE, "out of host memory; free some, or raise this process's limit")

#endif
