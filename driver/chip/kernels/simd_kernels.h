/* SPDX-License-Identifier: MIT */
/* Every SIMD kernel, for the instruction set whose file includes this. */
#ifndef VN_SIMD_KERNELS_H
#define VN_SIMD_KERNELS_H

#include "chip/kernels/simd_gemm.h"
#include "chip/kernels/simd_pack.h"
#include "chip/kernels/simd_rows.h"
#include "chip/kernels/simd_windows.h"
#include "chip/kernels/simd_winograd.h"

/* clang-format off */
#define SIMD_KERNELS(isa) {                      \
		.name = (isa),                   \
		.macs_per_ns = 2 * LANES,        \
		.simple_ns = 1,                  \
		.transcendental_ns = 2,          \
		.gemm = simd_gemm,               \
		.pack = simd_pack,               \
		.map = simd_map,                 \
		.fold = simd_fold,               \
		.fold_rows = simd_fold_rows,     \
		.sum_squares = simd_sum_squares, \
		.sum_exp = simd_sum_exp,         \
		.rescale = simd_rescale,         \
		.weigh_taps = simd_weigh_taps,   \
		.spread = simd_spread,           \
		.collect = simd_collect,         \
	}
/* clang-format on */

#endif
