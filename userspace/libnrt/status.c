// SPDX-License-Identifier: MIT
#include "libnrt/status.h"

#include "libvneuron/vneuron.h"

NRT_STATUS rt_status(int err)
{
	if (!err)
		return NRT_SUCCESS;
	vn_error_set("%s", vneuron_error());

	switch (-err) {
	case EINVAL:
	case EBADMSG:
		return NRT_INVALID;
	case ENOMEM:
	case ENOSPC:
	case EDQUOT:
	case EMFILE:
		return NRT_RESOURCE;
	case ETIMEDOUT:
		return NRT_TIMEOUT;
	case ECANCELED:
	case ENODEV:
	case EIO:
		return NRT_HW_ERROR;
	case EPROTONOSUPPORT:
		return NRT_UNSUPPORTED_NEFF_VERSION;
	case ERANGE:
		return NRT_EXEC_OOB;
	default:
		return NRT_FAILURE;
	}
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
