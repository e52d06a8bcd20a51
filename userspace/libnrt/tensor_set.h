/* SPDX-License-Identifier: MIT */
#ifndef RT_TENSOR_SET_H
#define RT_TENSOR_SET_H

#include "libnrt/tensor.h"

/*
 * NULL if the set has no such name. The search starts at position @hint, since
 * most sets are filled in the model's order.
 */
struct nrt_tensor *rt_set_find(const nrt_tensor_set_t *set, const char *name, size_t hint);
/* Adds the set's names to this thread's message. */
void rt_set_append_names(const nrt_tensor_set_t *set);
/* A copy with handles of its own, as rt_tensor_hold() gives. Release it after a failure too. */
NRT_STATUS rt_set_hold(const struct rt_runtime *runtime, const nrt_tensor_set_t *set,
		       nrt_tensor_set_t **held);
void rt_set_release(nrt_tensor_set_t *held);

#endif
