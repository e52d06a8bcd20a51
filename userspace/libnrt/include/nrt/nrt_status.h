/* SPDX-License-Identifier: MIT */
/* The results of libnrt's functions. Names and numbers are those of AWS's version 2.30. */
#ifndef VNEURON_NRT_STATUS_H
#define VNEURON_NRT_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

/* Programs name all of these; vneuron returns only the ones with a comment. */
typedef enum {
	NRT_SUCCESS = 0,	    /* done */
	NRT_FAILURE = 1,	    /* nothing below fits */
	NRT_INVALID = 2,	    /* an argument, a setting or the model's bytes are wrong */
	NRT_INVALID_HANDLE = 3,	    /* not a loaded model */
	NRT_RESOURCE = 4,	    /* out of device or host memory */
	NRT_TIMEOUT = 5,	    /* the execution overran or hung */
	NRT_HW_ERROR = 6,	    /* the core was reset, or the device is gone */
	NRT_QUEUE_FULL = 7,	    /* too many requests are waiting */
	NRT_LOAD_NOT_ENOUGH_NC = 9, /* the process does not hold the cores asked for */
	NRT_UNSUPPORTED_NEFF_VERSION = 10, /* another format, or another version of it */
	NRT_FAIL_HOST_MEM_ALLOC = 11,
	NRT_UNINITIALIZED = 13, /* before nrt_init() */
	NRT_CLOSED = 14,	/* after nrt_close() */
	NRT_QUEUE_EMPTY = 15,
	NRT_EXEC_UNIT_UNRECOVERABLE = 101, /* a core did not come back from a reset */
	NRT_EXEC_BAD_INPUT = 1002,
	NRT_EXEC_COMPLETED_WITH_NUM_ERR = 1003, /* a NaN, if the check is on */
	NRT_EXEC_COMPLETED_WITH_ERR = 1004,
	NRT_EXEC_NC_BUSY = 1005,
	NRT_EXEC_OOB = 1006, /* an index in a tensor, such as a token id, is out of range */
	NRT_COLL_PENDING = 1100,
	NRT_EXEC_HW_ERR_COLLECTIVES = 1200, /* a collective has failed */
	NRT_EXEC_HW_ERR_HBM_UE = 1201,	    /* an uncorrected memory error */
	NRT_EXEC_HW_ERR_NC_UE = 1202,
	NRT_EXEC_HW_ERR_DMA_ABORT = 1203, /* the core's DMA engine has halted */
	NRT_EXEC_SW_NQ_OVERFLOW = 1204,
	NRT_EXEC_HW_ERR_REPAIRABLE_HBM_UE = 1205,
	NRT_NETWORK_PROXY_FAILURE = 1206 /* the way between two nodes is broken */
} NRT_STATUS;

/* The enumerator's name, or "UNKNOWN". Never freed. */
const char *nrt_get_status_as_str(NRT_STATUS status);

#ifdef __cplusplus
}
#endif

#endif
