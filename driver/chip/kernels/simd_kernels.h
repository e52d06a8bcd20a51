/* SPDX-License-Identifier: MIT */
/* Every kernel, for the instruction set whose file includes this. */
#ifndef VN_SIMD_KERNELS_H
#define VN_SIMD_KERNELS_H

#include "chip/kernels/simd_narrow.h"
#include "chip/kernels/simd_pack.h"
#include "chip/kernels/simd_windows.h"
#include "chip/kernels/simd_winograd.h"

#define SIMD_KERNELS(isa, narrow)                                                                  \
	{                                                                                          \
		.name = (isa), .macs_per_ns = 2 * LANES / SLOWNESS, .simple_ns = SLOWNESS,         \
		.transcendental_ns = 2 * SLOWNESS, .gemm = simd_gemm, .narrow_gemm = (narrow),     \
		.widen = simd_widen, .quantize = simd_quantize, .pack = simd_pack,                 \
		.map = simd_map, .fold = simd_fold, .fold_rows = simd_fold_rows,                   \
		.sum_squares = simd_sum_squares, .sum_exp = simd_sum_exp, .rescale = simd_rescale, \
		.weigh_taps = simd_weigh_taps, .spread = simd_spread, .collect = simd_collect      \
	}

#endif
