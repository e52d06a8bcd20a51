/* SPDX-License-Identifier: MIT */
/* The process's one runtime: its state, and the cores that it holds. */
#ifndef RT_RUNTIME_H
#define RT_RUNTIME_H

#include "common/util.h"
#include "common/core_list.h"
#include "libnrt/status.h"
#include "libvneuron/vneuron.h"
#include "nrt/nrt.h"

struct rt_runtime {
	struct vneuron *machine;
	/* Of the first device, as it was at the start. The others have the same shape. */
	struct drm_vneuron_device_info device;
	/* Callers count cores from 0; this has libvneuron's number for each. */
	struct vn_core_list cores;
	bool check_nan;
	/* Which nrt_init() this is, to tell the tensors of an earlier one. */
	u64 epoch;
};

/* Fills in @machine and @device, and claims nothing. */
NRT_STATUS rt_open_machine(struct rt_runtime *runtime);
/* Fails with @status, and names the cause, if the process asked for no cores. */
NRT_STATUS rt_need_cores(const struct rt_runtime *runtime, NRT_STATUS status);

/* Whether callers may name @core. */
NRT_STATUS rt_check_core(const struct rt_runtime *runtime, s64 core);

/* Whether the runtime is open at this moment. Takes no lock. */
NRT_STATUS rt_check(void);
bool rt_is_forked_child(void);

/* Why the runtime is not open, if it is not, and otherwise @failure. */
static inline NRT_STATUS rt_blame_close(NRT_STATUS failure)
{
	NRT_STATUS closed = rt_check();

	return closed ? closed : failure;
}

/* On success, nrt_close() waits until rt_leave(). These do not nest. */
NRT_STATUS rt_enter(const struct rt_runtime **runtime);
void rt_leave(void);

/* The status of @expression, which may use @runtime, or else that of rt_enter(). */
#define rt_with(runtime, expression)                         \
	({                                                   \
		const struct rt_runtime *runtime;            \
		NRT_STATUS with_status = rt_enter(&runtime); \
                                                             \
		if (!with_status) {                          \
			with_status = (expression);          \
			rt_leave();                          \
		}                                            \
		with_status;                                 \
	})

#endif
