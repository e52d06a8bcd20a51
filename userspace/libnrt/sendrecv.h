/* SPDX-License-Identifier: MIT */
#ifndef RT_SENDRECV_H
#define RT_SENDRECV_H

#include "libnrt/queue.h"

void rt_retire_communicators(struct rt_queues *retired);

#endif
