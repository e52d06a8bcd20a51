/* SPDX-License-Identifier: MIT */
/* The kernel's ordering primitives and counters, for userspace. */
#ifndef VN_ATOMIC_H
#define VN_ATOMIC_H

#include "common/util.h"

#define READ_ONCE(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#define smp_load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define smp_store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#define smp_mb() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define cmpxchg __sync_val_compare_and_swap

typedef struct {
	s64 counter;
} atomic64_t;

#define atomic64_read(atomic) READ_ONCE((atomic)->counter)
#define atomic64_read_acquire(atomic) smp_load_acquire(&(atomic)->counter)
#define atomic64_set(atomic, n) WRITE_ONCE((atomic)->counter, n)
#define atomic64_add_return(n, atomic) __atomic_add_fetch(&(atomic)->counter, n, __ATOMIC_SEQ_CST)
#define atomic64_add(n, atomic) __atomic_add_fetch(&(atomic)->counter, n, __ATOMIC_RELAXED)
#define atomic64_sub(n, atomic) __atomic_sub_fetch(&(atomic)->counter, n, __ATOMIC_RELAXED)
#define atomic64_try_cmpxchg(atomic, old, new)                                             \
	__atomic_compare_exchange_n(&(atomic)->counter, old, new, false, __ATOMIC_SEQ_CST, \
				    __ATOMIC_RELAXED)

static inline void cpu_relax(void)
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#else
	__asm__ volatile("yield");
#endif
}

typedef struct {
	u32 count;
} refcount_t;

#define refcount_set(refs, n) WRITE_ONCE((refs)->count, n)
#define refcount_inc(refs) __atomic_add_fetch(&(refs)->count, 1, __ATOMIC_RELAXED)
#define refcount_dec_and_test(refs) (!__atomic_sub_fetch(&(refs)->count, 1, __ATOMIC_ACQ_REL))

#endif
