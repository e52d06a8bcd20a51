/* SPDX-License-Identifier: MIT */
/* For the programs here that use libnrt outside any suite, and end at the first failure. */
#ifndef TEST_NRT_CLIENT_H
#define TEST_NRT_CLIENT_H

#include <err.h>

#include <nrt/nrt.h>

#define must_succeed(call) ((call) ? errx(1, "%s failed", #call) : (void)0)

static inline nrt_tensor_set_t *set_of_one(int core, const char *name, size_t size,
					   nrt_tensor_t **tensor)
{
	nrt_tensor_set_t *set;

	must_succeed(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, core, size, name, tensor));
	must_succeed(nrt_allocate_tensor_set(&set));
	must_succeed(nrt_add_tensor_to_tensor_set(set, name, *tensor));
	return set;
}

#endif
