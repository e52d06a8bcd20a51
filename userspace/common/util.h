/* SPDX-License-Identifier: MIT */
/* The kernel's everyday types and macros, for userspace. */
#ifndef VN_UTIL_H
#define VN_UTIL_H

#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1UL << (n))
#define BIT_ULL(n) (1ULL << (n))
#define DIV_ROUND_UP(n, d) (((n) + (d)-1) / (d))
/* To a multiple of a power of two. */
#define round_up(x, to) ((((x)-1) | (__typeof__(x))((to)-1)) + 1)
#define round_down(x, to) ((x) & ~(__typeof__(x))((to)-1))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define check_add_overflow __builtin_add_overflow
#define check_mul_overflow __builtin_mul_overflow

#define VN_PASTE(a, b) a##b
#define VN_CHOOSE(a, op, b, id)                                                             \
	({                                                                                  \
		__auto_type VN_PASTE(a_, id) = (a);                                         \
		__auto_type VN_PASTE(b_, id) = (b);                                         \
		VN_PASTE(a_, id) op VN_PASTE(b_, id) ? VN_PASTE(a_, id) : VN_PASTE(b_, id); \
	})
#define min(a, b) VN_CHOOSE(a, <, b, __COUNTER__)
#define max(a, b) VN_CHOOSE(a, >, b, __COUNTER__)
#define min_t(type, a, b) min((type)(a), (type)(b))
#define max_t(type, a, b) max((type)(a), (type)(b))
#define clamp_t(type, x, low, high) min_t(type, max_t(type, x, low), high)

#define NSEC_PER_MSEC 1000000LL
#define NSEC_PER_SEC 1000000000LL

static inline const void *memchr_inv(const void *start, int byte, size_t size)
{
	for (const u8 *at = start; size; at++, size--)
		if (*at != byte)
			return at;
	return NULL;
}

static inline u64 vn_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

#endif
