/* SPDX-License-Identifier: MIT */
/* libfabric, which is loaded only for a job that spans nodes. Its other functions are inline. */
#ifndef CC_FABRIC_LIBRARY_H
#define CC_FABRIC_LIBRARY_H

/* First, as libfabric defines some of its macros unless they are. */
#include "common/util.h"

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

struct cc_fabric_library {
	__typeof__(fi_getinfo) *getinfo;
	__typeof__(fi_freeinfo) *freeinfo;
	__typeof__(fi_fabric) *fabric;
	__typeof__(fi_strerror) *strerror;
};

/* NULL, with a message, if it is not there. */
const struct cc_fabric_library *cc_load_fabric_library(void);

#endif
