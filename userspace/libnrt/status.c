// SPDX-License-Identifier: MIT
#include "libnrt/status.h"

#include <string.h>

#include "common/util.h"
#include "libvneuron/vneuron.h"
#include "nrt/nrt_vneuron.h"

/* libvneuron asks for a reset, and this interface has no call for one. */
#define HOW_TO_RESET " (each nrt_init() resets its cores, unless NEURON_RT_RESET_CORES=0)"

NRT_STATUS rt_status(int err)
{
	if (!err)
		return NRT_SUCCESS;
	vn_error_set("%s", vneuron_error());

	switch (-err) {
	case EINVAL:
	case EBADMSG:
	case EEXIST:
		return NRT_INVALID;
	case ENOMEM:
	case ENOSPC:
	case EDQUOT:
	case EMFILE:
	case ENOBUFS:
		return NRT_RESOURCE;
	case ETIMEDOUT:
		return NRT_TIMEOUT;
	case ECANCELED:
	case ENODEV:
	case EIO:
		return NRT_HW_ERROR;
	case EPROTONOSUPPORT:
		return NRT_UNSUPPORTED_NEFF_VERSION;
	case ECONNRESET:
	case EPROTO:
		return NRT_EXEC_HW_ERR_COLLECTIVES;
	case ENETDOWN:
		return NRT_NETWORK_PROXY_FAILURE;
	case ERANGE:
		return NRT_EXEC_OOB;
	case EDOM:
		return NRT_EXEC_COMPLETED_WITH_NUM_ERR;
	case EHWPOISON:
		vn_error_append(HOW_TO_RESET);
		return NRT_EXEC_HW_ERR_HBM_UE;
	case ECOMM:
		vn_error_append(HOW_TO_RESET);
		return NRT_EXEC_HW_ERR_DMA_ABORT;
	case ENOTRECOVERABLE:
		vn_error_append(HOW_TO_RESET);
		return NRT_EXEC_UNIT_UNRECOVERABLE;
	default:
		return NRT_FAILURE;
	}
}

NRT_STATUS rt_copy_out(void *result, size_t room, size_t *written, const void *value, size_t size)
{
	if (!result)
		return rt_null("the place for the answer");
	if (!room)
		return vn_fail(NRT_INVALID, "the structure's size is 0; pass its sizeof, %zu",
			       size);
	memcpy(result, value, min(room, size));
	if (written)
		*written = min(room, size);
	return NRT_SUCCESS;
}

const char *nrt_vneuron_error(void)
{
	return vn_error();
}

#define NAME(status) \
	case status: \
		return #status

const char *nrt_get_status_as_str(NRT_STATUS status)
{
	/* No default, so that the compiler reports a status that is missing here. */
	switch (status) {
		NAME(NRT_SUCCESS);
		NAME(NRT_FAILURE);
		NAME(NRT_INVALID);
		NAME(NRT_INVALID_HANDLE);
		NAME(NRT_RESOURCE);
		NAME(NRT_TIMEOUT);
		NAME(NRT_HW_ERROR);
		NAME(NRT_QUEUE_FULL);
		NAME(NRT_LOAD_NOT_ENOUGH_NC);
		NAME(NRT_UNSUPPORTED_NEFF_VERSION);
		NAME(NRT_FAIL_HOST_MEM_ALLOC);
		NAME(NRT_UNINITIALIZED);
		NAME(NRT_CLOSED);
		NAME(NRT_QUEUE_EMPTY);
		NAME(NRT_EXEC_UNIT_UNRECOVERABLE);
		NAME(NRT_EXEC_BAD_INPUT);
		NAME(NRT_EXEC_COMPLETED_WITH_NUM_ERR);
		NAME(NRT_EXEC_COMPLETED_WITH_ERR);
		NAME(NRT_EXEC_NC_BUSY);
		NAME(NRT_EXEC_OOB);
		NAME(NRT_COLL_PENDING);
		NAME(NRT_EXEC_HW_ERR_COLLECTIVES);
		NAME(NRT_EXEC_HW_ERR_HBM_UE);
		NAME(NRT_EXEC_HW_ERR_NC_UE);
		NAME(NRT_EXEC_HW_ERR_DMA_ABORT);
		NAME(NRT_EXEC_SW_NQ_OVERFLOW);
		NAME(NRT_EXEC_HW_ERR_REPAIRABLE_HBM_UE);
		NAME(NRT_NETWORK_PROXY_FAILURE);
	}
	return "UNKNOWN";
}
