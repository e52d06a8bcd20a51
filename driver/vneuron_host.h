/* SPDX-License-Identifier: MIT */
/* The kernel as the chip's host. chip/host.h says what each name must do. */
#ifndef VNEURON_HOST_H
#define VNEURON_HOST_H

#include <linux/atomic.h>
#include <linux/build_bug.h>
#include <linux/kernel.h>
#include <linux/ktime.h>
#include <linux/limits.h>
#include <linux/list.h>
#include <linux/log2.h>
#include <linux/minmax.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/nospec.h>
#include <linux/overflow.h>
#include <linux/refcount.h>
#include <linux/scatterlist.h>
#include <linux/sched.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>
#include <linux/wait.h>

#include "compat.h"
#include "trace.h"

/*
 * A waiter that computed would run other users' tiles at its own priority and in
 * its own cgroup, and could stall their cores by being throttled with one in hand.
 */
#define VN_WAITERS_COMPUTE false

/* Our threads run on while their clients are stopped. */
#define VN_LONGEST_GAP_NS S64_MAX

/* Whatever a client can make us allocate is charged to it, and fails rather than kills. */
#define VN_GFP (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

static inline void *vn_alloc(size_t size)
{
	return kvzalloc(size, VN_GFP);
}

static inline void vn_free(const void *memory)
{
	kvfree(memory);
}

struct vn_memory {
	void *data;	     /* one kernel mapping of all the pages */
	u32 flags;	     /* VNEURON_BUFFER_* */
	u32 dma_segments;    /* in @table */
	struct page **pages; /* allocated, or pinned */
	unsigned long page_count;
	struct sg_table table;	   /* for pinned pages, their DMA mapping */
	struct device *dma_device; /* that it is for */
	const struct cred *payer;  /* whose RLIMIT_MEMLOCK they are charged to, if anyone's */
};

struct vn_thread {
	struct task_struct *task;
	void (*function)(void *data);
	void *data;
};

struct vn_waitqueue {
	wait_queue_head_t head;
};

#define vn_waitqueue_init(queue) init_waitqueue_head(&(queue)->head)
#define vn_wake_one(queue) wake_up(&(queue)->head)

static inline void vn_wake_all(struct vn_waitqueue *queue)
{
	if (wq_has_sleeper(&queue->head))
		wake_up_all(&queue->head);
}

#define vn_wait_idle(queue, condition) wait_event_idle_exclusive((queue)->head, condition)
#define vn_wait(queue, condition) wait_event((queue)->head, condition)

/* KTIME_MAX means no timer to the kernel too. */
static inline ktime_t vn_time_left(u64 deadline_ns)
{
	if (deadline_ns == KTIME_MAX)
		return KTIME_MAX;
	return max_t(s64, deadline_ns - ktime_get_ns(), 0);
}

#define vn_wait_until(queue, condition, deadline_ns) \
	wait_event_interruptible_hrtimeout((queue)->head, condition, vn_time_left(deadline_ns))

/* The kernel saves a task's registers itself. Only arm64's FPCR is ours to put back. */
struct vn_fpu {
	u64 control;
};

void vn_fpu_begin(struct vn_fpu *fpu);
void vn_fpu_end(struct vn_fpu *fpu);
bool vn_cpu_has_simd(void);

/* No AVX-512, which QEMU cannot emulate, and so could not be tested here. */
#ifdef CONFIG_ARM64
#define VN_SIMD_KERNELS vn_neon_kernels
#define VN_HOST_ISAS "plain or neon"
#define vn_cache_size() 0
#else
#define VN_SIMD_KERNELS vn_avx2_kernels
#define VN_HOST_ISAS "plain or avx2"
#define vn_cache_size() (cpuid_ecx(0x80000006) >> 16 << 10)
#endif
extern const struct vn_kernels VN_SIMD_KERNELS;
#define VN_HOST_KERNELS                             \
	{                                           \
		&VN_SIMD_KERNELS, vn_cpu_has_simd() \
	}

#endif
