/* SPDX-License-Identifier: MIT */
/* Every difference between the kernels that the module builds for. */
#ifndef VNEURON_COMPAT_H
#define VNEURON_COMPAT_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/seq_file.h>
#include <linux/version.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>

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
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
#define VNEURON_COMPAT_DRIVER .date = "0",
#else
#define VNEURON_COMPAT_DRIVER
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

/* The keys that every DRM driver has. @id stands in where DRM does not number its clients. */
static inline void vneuron_show_drm_fdinfo(struct seq_file *m, struct file *filp, u64 id)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 5, 0)
	seq_printf(m, "drm-driver:\t%s\ndrm-client-id:\t%llu\n", KBUILD_MODNAME, id);
#else
	drm_show_fdinfo(m, filp);
#endif
}

#endif
