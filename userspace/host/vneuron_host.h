/* SPDX-License-Identifier: MIT */
/* A process as the chip's host. chip/host.h says what each name must do. */
#ifndef VNEURON_HOST_H
#define VNEURON_HOST_H

#include <stdlib.h>
#include <unistd.h>

#include "host/kernel_idioms.h"

/* The caller's thread is the cheapest there is: it needs no waking. */
#define VN_WAITERS_COMPUTE true

/* Four ticks of a stalled job, and a hundred sections. */
#define VN_LONGEST_GAP_NS (20 * NSEC_PER_MSEC)

/* Only the module has tracepoints. */
#define trace_vneuron_submit(...) ((void)0)
#define trace_vneuron_complete(...) ((void)0)
#define trace_vneuron_reset(...) ((void)0)

static inline void *vn_alloc(size_t size)
{
	return calloc(1, size);
}

static inline void vn_free(void *memory)
{
	free(memory);
}

#define vn_cache_size() (u32) sysconf(_SC_LEVEL2_CACHE_SIZE)

struct vn_memory {
	void *data;
	u32 flags;
	u32 dma_segments;
	size_t mapped_size; /* 0 if the memory is the client's */
};

struct vn_thread {
	pthread_t posix;
	void (*function)(void *data);
	void *data;
};

/* A sleeper reads @sequence before its condition, and sleeps only while that is unchanged. */
struct vn_waitqueue {
	u32 sequence;
	u32 sleepers;
};

#define vn_waitqueue_init(queue) (*(queue) = (struct vn_waitqueue){})
#define vn_wake_one(queue) vn_wake(queue, 1)
#define vn_wake_all(queue) vn_wake(queue, INT32_MAX)

void vn_wake(struct vn_waitqueue *queue, int count);
/* Returns -ETIME at the deadline, and otherwise 0, with or without cause. */
int vn_sleep(struct vn_waitqueue *queue, u32 sequence, u64 deadline_ns);

#define vn_wait_until(queue, condition, deadline_ns)                           \
	({                                                                     \
		int timeout__ = 0;                                             \
                                                                               \
		for (;;) {                                                     \
			u32 sequence__ = smp_load_acquire(&(queue)->sequence); \
                                                                               \
			if ((condition) || timeout__)                          \
				break;                                         \
			timeout__ = vn_sleep(queue, sequence__, deadline_ns);  \
		}                                                              \
		timeout__;                                                     \
	})
#define vn_wait(queue, condition) ((void)vn_wait_until(queue, condition, INT64_MAX))
#define vn_wait_idle vn_wait

/* The caller's own floating-point settings, to be put back. */
struct vn_fpu {
	u64 control;
};

#if defined(__x86_64__)

#include <cpuid.h>

/* Every exception masked, rounding to nearest, and subnormals flushed on the way in and out. */
#define VN_CHIP_MXCSR 0x9fc0

static inline void vn_fpu_begin(struct vn_fpu *fpu)
{
	fpu->control = __builtin_ia32_stmxcsr();
	__builtin_ia32_ldmxcsr(VN_CHIP_MXCSR);
}

static inline void vn_fpu_end(struct vn_fpu *fpu)
{
	__builtin_ia32_ldmxcsr(fpu->control);
}

extern const struct vn_kernels vn_avx2_kernels, vn_avxvnni_kernels;
extern const struct vn_kernels vn_avx512_kernels, vn_avx512vnni_kernels, vn_avx512bf16_kernels;

#define VN_CPU_HAS(a, b) (__builtin_cpu_supports(a) && __builtin_cpu_supports(b))

/* Not every compiler has names for these two. */
static inline bool vn_cpu_has_avx2(bool with_vnni)
{
	unsigned int a, b, c, d;

	if (!VN_CPU_HAS("avx2", "fma") || !__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_F16C))
		return false;
	return !with_vnni || (__get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & 1U << 4));
}

/* clang-format off */
#define VN_HOST_KERNELS                                                   \
	{ &vn_avx2_kernels, vn_cpu_has_avx2(false) },                     \
	{ &vn_avxvnni_kernels, vn_cpu_has_avx2(true) },                   \
	{ &vn_avx512_kernels, VN_CPU_HAS("avx512f", "avx512bw") },        \
	{ &vn_avx512vnni_kernels, VN_CPU_HAS("avx512bw", "avx512vnni") }, \
	{ &vn_avx512bf16_kernels, VN_CPU_HAS("avx512vnni", "avx512bf16") }
/* clang-format on */
#define VN_HOST_ISAS "plain, avx2, avxvnni, avx512, avx512vnni or avx512bf16"

#elif defined(__aarch64__)

#include <sys/auxv.h>

/* No traps, rounding to nearest, and subnormals flushed. */
#define VN_CHIP_FPCR (1ULL << 24)

static inline void vn_fpu_begin(struct vn_fpu *fpu)
{
	__asm__ volatile("mrs %0, fpcr" : "=r"(fpu->control));
	__asm__ volatile("msr fpcr, %0" : : "r"(VN_CHIP_FPCR) : "memory");
}

static inline void vn_fpu_end(struct vn_fpu *fpu)
{
	__asm__ volatile("msr fpcr, %0" : : "r"(fpu->control) : "memory");
}

extern const struct vn_kernels vn_neon_kernels, vn_neondot_kernels;

/* clang-format off */
#define VN_HOST_KERNELS             \
	{ &vn_neon_kernels, true }, \
	{ &vn_neondot_kernels, getauxval(AT_HWCAP) & HWCAP_ASIMDDP }
/* clang-format on */
#define VN_HOST_ISAS "plain, neon or neondot"

#else
#error "vneuron runs on x86-64 and arm64 only"
#endif

#endif
