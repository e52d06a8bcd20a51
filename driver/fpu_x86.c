// SPDX-License-Identifier: MIT
/* FPU sections on x86-64. This file is compiled without floating point, as their callers are. */
#include <asm/cpufeature.h>
#include <asm/fpu/api.h>

#include "chip/host.h"

/* Every exception masked, rounding to nearest, and subnormals flushed on the way in and out. */
static const u32 chip_mxcsr = 0x9fc0;

void vn_fpu_begin(struct vn_fpu *fpu)
{
	/* With no mask, as the chip uses no x87 and loads MXCSR itself. */
	kernel_fpu_begin_mask(0);
	asm volatile("ldmxcsr %0" : : "m"(chip_mxcsr) : "memory");
}

void vn_fpu_end(struct vn_fpu *fpu)
{
	kernel_fpu_end();
}

bool vn_cpu_has_simd(void)
{
	return boot_cpu_has(X86_FEATURE_AVX2) && boot_cpu_has(X86_FEATURE_FMA) &&
	       boot_cpu_has(X86_FEATURE_F16C) &&
	       cpu_has_xfeatures(XFEATURE_MASK_SSE | XFEATURE_MASK_YMM, NULL);
}
