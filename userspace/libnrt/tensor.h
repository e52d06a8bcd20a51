/* SPDX-License-Identifier: MIT */
#ifndef RT_TENSOR_H
#define RT_TENSOR_H

#include "common/atomic.h"
#include "libnrt/runtime.h"

/*
 * Sets hold references to this record but not to the storage, so that a tensor
 * gives its memory back when it is freed, and a set that still names it can tell.
 */
struct nrt_tensor {
	refcount_t refs;
	struct vneuron_tensor *storage; /* NULL once freed */
	u64 epoch;
	char name[];
};

void rt_tensor_put(struct nrt_tensor *tensor);
/* Whether the tensor has storage that the runtime of @epoch can use. */
NRT_STATUS rt_tensor_check(const struct nrt_tensor *tensor, u64 epoch);

#endif
