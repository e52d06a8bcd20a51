// SPDX-License-Identifier: MIT
/* FPU sections on arm64. This file is compiled without floating point, as their callers are. */
#include <asm/cpufeature.h>
#include <asm/sysreg.h>

#include "chip/host.h"

/* No traps, rounding to nearest, and subnormals flushed. */
#define CHIP_FPCR BIT_ULL(24)

void vn_fpu_begin(struct vn_fpu *fpu)
{
	kernel_fpu_begin();
	fpu->control = read_sysreg(fpcr);
	write_sysreg(CHIP_FPCR, fpcr);
}

void vn_fpu_end(struct vn_fpu *fpu)
{
	write_sysreg(fpu->control, fpcr);
	kernel_fpu_end();
}

bool vn_cpu_has_simd(void)
{
	return cpu_have_named_feature(ASIMD);
}
