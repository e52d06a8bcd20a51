/* SPDX-License-Identifier: MIT */
/* Every difference between the kernels that the module builds for. probes.c finds them. */
#ifndef VNEURON_COMPAT_H
#define VNEURON_COMPAT_H

#include <linux/fs.h>
#include <linux/mm.h>

#include "probed.h"

#ifdef FOP_UNSIGNED_OFFSET
#define VNEURON_COMPAT_FOPS .fop_flags = FOP_UNSIGNED_OFFSET,
#else
#define VNEURON_COMPAT_FOPS
#endif

/* Older kernels warn if a driver has no date, and newer ones have no such field. */
#ifdef HAVE_DRM_DRIVER_DATE
#define VNEURON_COMPAT_DRIVER .date = "0",
#else
#define VNEURON_COMPAT_DRIVER
#endif

/* Linux 5.10 marks a page that is charged to a cgroup where it would count the page's mappings. */
#define VNEURON_PAGE_GFP (VN_GFP & ~(IS_ENABLED(HAVE_PAGE_TYPE_KMEMCG) ? __GFP_ACCOUNT : 0))

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifdef CONFIG_ARM64
#ifdef HAVE_ASM_FPU_H
#include <asm/fpu.h>
#else
#include <asm/neon.h>
#define kernel_fpu_begin kernel_neon_begin
#define kernel_fpu_end kernel_neon_end
#endif
#elif defined(HAVE_ASM_CPUID_API_H)
#include <asm/cpuid/api.h>
#endif

#endif
