/* SPDX-License-Identifier: MIT */
/* The queues of the asynchronous interface, which AWS calls execution units. */
#ifndef RT_UNITS_H
#define RT_UNITS_H

#include "libnrt/queue.h"
#include "nrt/nrt_async.h"

/* Where a request goes, and what its caller wants to hear. */
struct rt_order {
	s64 core;
	nrta_xu_t unit;
	int queue;
	NRT_STATUS *result;
	nrta_seq_t *sequence; /* or NULL */
};

/* Takes over @request, unless it fails. */
NRT_STATUS rt_schedule(const struct rt_runtime *runtime, struct rt_order order,
		       struct rt_request *request);
void rt_retire_units(struct rt_queues *retired);

/* Release 0.1 gave these functions AWS's older version, and programs built for AWS ask for the newer. */
#define RT_ALSO_VERSION_3(name)                                                          \
	extern __typeof__(name) rt_##name##_3 __attribute__((alias(#name)));             \
	__asm__(".symver rt_" #name "_3, " #name "@NRT_3.0.0; .symver " #name ", " #name \
		"@@@NRT_2.0.0")

#endif
