/* SPDX-License-Identifier: MIT */
/* As much of the kernel's vocabulary as the chip uses, in terms of C11 and POSIX. */
#ifndef VN_KERNEL_IDIOMS_H
#define VN_KERNEL_IDIOMS_H

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "common/atomic.h"
#include "common/util.h"

#define U8_MAX UINT8_MAX
#define S8_MIN INT8_MIN
#define S8_MAX INT8_MAX
#define S32_MIN INT32_MIN
#define S32_MAX INT32_MAX
#define S64_MIN INT64_MIN
#define S64_MAX INT64_MAX

#define __user
#define __must_check __attribute__((__warn_unused_result__))
#define noinline __attribute__((__noinline__))
#ifndef __always_inline
#define __always_inline inline __attribute__((__always_inline__))
#endif
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* These guard against other privilege levels and a scheduler that cannot preempt. */
#define array_index_nospec(index, size) (index)
#define lockdep_assert_held(lock) ((void)(lock))
#define cond_resched() ((void)0)

static inline u64 ktime_get_ns(void)
{
	return vn_clock_ns(CLOCK_MONOTONIC);
}

static inline bool is_power_of_2(u64 n)
{
	return n && !(n & (n - 1));
}

#define sizeof_field(type, member) sizeof(((type *)NULL)->member)
#define swap(a, b)                           \
	do {                                 \
		__typeof__(a) other__ = (a); \
                                             \
		(a) = (b);                   \
		(b) = other__;               \
	} while (0)

#define ktime_get_boottime_ns() vn_clock_ns(CLOCK_BOOTTIME)
#define ktime_get_real_seconds() time(NULL)
#define fls64(x) (64 - __builtin_clzll(x))

static inline void strscpy(char *dst, const char *src, size_t size)
{
	snprintf(dst, size, "%s", src);
}

/* The client is this process, so its memory is ours. */
#define u64_to_user_ptr(address) ((void *)(uintptr_t)(address))
#define copy_to_user copy_from_user

static inline unsigned long copy_from_user(void *to, const void *from, size_t size)
{
	if (!to || !from)
		return size;
	memcpy(to, from, size);
	return 0;
}

static inline unsigned long clear_user(void *to, size_t size)
{
	if (!to)
		return size;
	memset(to, 0, size);
	return 0;
}

struct mutex {
	pthread_mutex_t posix;
};

/* Adaptive, to spin a little before it sleeps, as the kernel's does. */
#define mutex_init(lock) (*(lock) = (struct mutex){ PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP })
#define mutex_destroy(lock) pthread_mutex_destroy(&(lock)->posix)
#define mutex_lock(lock) pthread_mutex_lock(&(lock)->posix)
#define mutex_unlock(lock) pthread_mutex_unlock(&(lock)->posix)

struct list_head {
	struct list_head *next;
	struct list_head *prev;
};

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	*head = (struct list_head){ head, head };
}

static inline void list_add(struct list_head *entry, struct list_head *after)
{
	*entry = (struct list_head){ .next = after->next, .prev = after };
	entry->next->prev = entry;
	after->next = entry;
}

static inline void list_add_tail(struct list_head *entry, struct list_head *head)
{
	list_add(entry, head->prev);
}

static inline void list_del_init(struct list_head *entry)
{
	entry->prev->next = entry->next;
	entry->next->prev = entry->prev;
	INIT_LIST_HEAD(entry);
}

static inline void list_move_tail(struct list_head *entry, struct list_head *head)
{
	list_del_init(entry);
	list_add_tail(entry, head);
}

#define list_first_entry(head, type, member) container_of((head)->next, type, member)
#define list_for_each_entry_safe(entry, following, head, member)                             \
	for ((entry) = list_first_entry(head, __typeof__(*(entry)), member);                 \
	     (following) = list_first_entry(&(entry)->member, __typeof__(*(entry)), member), \
	    &(entry)->member != (head);                                                      \
	     (entry) = (following))

#endif
