/* SPDX-License-Identifier: MIT */
/* The lists of <sys/queue.h>, and the one loop that glibc's lacks. */
#ifndef VN_LIST_H
#define VN_LIST_H

#include <sys/queue.h>

/* Over a TAILQ whose link is called "link". The body may remove @at. */
#define for_each_safely(at, head)                                         \
	for (__typeof__(TAILQ_FIRST(head)) at = TAILQ_FIRST(head), next_; \
	     at && (next_ = TAILQ_NEXT(at, link), true); at = next_)

#endif
