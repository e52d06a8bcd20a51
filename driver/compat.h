/* SPDX-License-Identifier: MIT */
/* Every difference between the kernels that the module builds for. probes.c finds them. */
#ifndef VNEURON_COMPAT_H
#define VNEURON_COMPAT_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/seq_file.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>

#include "probed.h"

#if IS_ENABLED(CONFIG_DRM_ACCEL)
#include <drm/drm_accel.h>
#define VNEURON_DRIVER_FEATURES DRIVER_COMPUTE_ACCEL
#define vneuron_drm_open accel_open
#else
#define VNEURON_DRIVER_FEATURES DRIVER_RENDER
#define vneuron_drm_open drm_open
#endif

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

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

/* The keys that every DRM driver has. @id stands in where DRM does not number its clients. */
static inline void vneuron_show_drm_fdinfo(struct seq_file *m, struct file *filp, u64 id)
{
#ifdef HAVE_DRM_SHOW_FDINFO
	drm_show_fdinfo(m, filp);
#else
	seq_printf(m, "drm-driver:\t%s\ndrm-client-id:\t%llu\n", KBUILD_MODNAME, id);
#endif
}

#ifdef CONFIG_ARM64
#ifdef HAVE_ASM_FPU_H
#include <asm/fpu.h>
#else
#include <asm/neon.h>
#define kernel_fpu_begin kernel_neon_begin
#define kernel_fpu_end kernel_neon_end
#endif
#endif

#endif
