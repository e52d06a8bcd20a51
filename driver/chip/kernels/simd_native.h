/* SPDX-License-Identifier: MIT */
/* For CPUs that multiply and add bytes in one instruction. The module leaves this out. */
#ifndef VN_SIMD_NATIVE_H
#define VN_SIMD_NATIVE_H

#include "chip/kernels/simd_narrow.h"

static void native_narrow_gemm(const struct vn_gemm *gemm)
{
	if (gemm->bytes)
		narrow_gemm(gemm, true);
	else
		simd_narrow_gemm(gemm);
}

#endif
