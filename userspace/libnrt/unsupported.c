// SPDX-License-Identifier: MIT
/* Names that clients link, for what an emulator cannot do. Each says so, and does nothing. */
#include "libnrt/status.h"
#include "nrt/nrt.h"

#define NO_ASYNC "AWS has withdrawn it; pass a place for the status, as nrt/nrt_async.h says"
#define NO_NETWORK "virtual devices have no network adapters; ranks use TCP by themselves"

#define refuse(why) rt_report(rt_unsupported(why))

NRT_STATUS nrt_get_dmabuf_fd(uint64_t address, uint64_t size, int *fd)
{
	return refuse("device memory cannot be exported; use the address from nrt_tensor_get_va()");
}

/*
 * For programs built against AWS's headers. The parameters vary between releases,
 * and a function that reads none of them suits every caller.
 */
#define SYMBOL_ONLY(name, why)      \
	NRT_STATUS name(void);      \
	NRT_STATUS name(void)       \
	{                           \
		return refuse(why); \
	}

SYMBOL_ONLY(nrta_get_completion_handle, NO_ASYNC)
SYMBOL_ONLY(nrta_error_tracker_create, NO_ASYNC)
SYMBOL_ONLY(nrta_error_tracker_destroy, NO_ASYNC)
SYMBOL_ONLY(nrta_error_tracker_get_list, NO_ASYNC)
SYMBOL_ONLY(nrt_get_attached_efa_bdf, NO_NETWORK)
