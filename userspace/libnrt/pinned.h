/* SPDX-License-Identifier: MIT */
/* Pinned memory: a host tensor's, which the program knows only by its address. */
#ifndef RT_PINNED_H
#define RT_PINNED_H

#include "libnrt/runtime.h"

/* Storage on a program's buffer. If that is pinned, the device can use it without a copy. */
NRT_STATUS rt_wrap_buffer(const struct rt_runtime *runtime, void *buffer, size_t size,
			  struct vneuron_tensor **storage);

#endif
