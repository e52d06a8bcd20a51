/* SPDX-License-Identifier: MIT */
/* The process's one runtime: its state, and the cores that it holds. */
#ifndef RT_RUNTIME_H
#define RT_RUNTIME_H

#include "common/util.h"
#include "libnrt/status.h"
#include "libvneuron/vneuron.h"
#include "nrt/nrt.h"

struct rt_runtime {
	struct vneuron *machine;
	/* Callers count cores from 0; libvneuron knows that one as @first_core. */
	unsigned int first_core;
	unsigned int core_count;
	/* Which nrt_init() this is, to tell the tensors of an earlier one. */
	u64 epoch;
};

/* Whether the runtime is open at this moment. Takes no lock. */
NRT_STATUS rt_check(void);
bool rt_is_forked_child(void);

/* On success, nrt_close() waits until rt_leave(). These do not nest. */
NRT_STATUS rt_enter(const struct rt_runtime **runtime);
void rt_leave(void);

#endif
