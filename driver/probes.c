// SPDX-License-Identifier: MIT
/*
 * Questions for the kernel's headers. Kbuild compiles this file once for each
 * PROBE_NAME, and defines HAVE_NAME for compat.h where that succeeds. Version
 * numbers cannot answer them, since distributions port interfaces back.
 */
#include <linux/mm.h>

#ifdef PROBE_DRM_DRIVER_DATE
#include <drm/drm_drv.h>
const struct drm_driver probe = { .date = "" };
#endif

#ifdef PROBE_VM_FLAGS_SET
const void *probe = vm_flags_set;
#endif

#ifdef PROBE_ASM_FPU_H
#include <asm/fpu.h>
#endif

#ifdef PROBE_ASM_CPUID_API_H
#include <asm/cpuid/api.h>
#endif

#ifdef PROBE_PAGE_TYPE_KMEMCG
const void *probe = PageKmemcg;
#endif
