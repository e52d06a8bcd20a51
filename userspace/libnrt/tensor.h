/* SPDX-License-Identifier: MIT */
#ifndef RT_TENSOR_H
#define RT_TENSOR_H

#include "common/atomic.h"
#include "libnrt/runtime.h"

#define RT_ON_HOST (-1)

/*
 * Sets hold references to this record but not to the storage, so that a tensor
 * gives its memory back when it is freed, and a set that still names it can tell.
 */
struct nrt_tensor {
	refcount_t refs;
	struct vneuron_tensor *storage; /* NULL if it is empty or freed */
	bool freed;
	int bank;	   /* of device memory, counted over the machine; or RT_ON_HOST */
	unsigned int core; /* as callers count; 0 if it has none */
	u64 epoch;
	char name[];
};

/* Host memory is had through a core, and for -1 any will do that is still there. Gives an errno. */
int rt_allocate_on_host(const struct rt_runtime *runtime, int core, size_t size,
			struct vneuron_tensor **storage);
void rt_tensor_put(struct nrt_tensor *tensor);
/* Whether the tensor has storage that the runtime of @epoch can use. */
NRT_STATUS rt_tensor_check(const struct nrt_tensor *tensor, u64 epoch);
/* The same, and whether it has those bytes. */
NRT_STATUS rt_tensor_check_range(const struct nrt_tensor *tensor, u64 epoch, size_t offset,
				 size_t size);
/* A second handle on those bytes, for work that may outlast the caller's. Free it as any other. */
NRT_STATUS rt_tensor_hold(const struct rt_runtime *runtime, const struct nrt_tensor *tensor,
			  size_t offset, size_t size, struct nrt_tensor **held);

#endif
