/* SPDX-License-Identifier: MIT */
/* The pool of 2 MiB pages, and why some cannot be had: in the same words for library and tools. */
#ifndef VN_HUGEPAGES_H
#define VN_HUGEPAGES_H

#include "common/util.h"

struct vn_hugepage_pool {
	u64 total;
	u64 available;
};

struct vn_hugepage_pool vn_hugepage_pool(void);

/* These go on from the message so far, with the cause and the remedy. */
void vn_append_pool_shortage(u64 pages);
void vn_append_memlock_shortage(u64 pages);

/* For a large block that is about to be filled, where page faults would take most of the time. */
void vn_prefer_hugepages(void *data, size_t size);

#endif
