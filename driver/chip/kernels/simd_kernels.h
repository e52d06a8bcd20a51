/* SPDX-License-Identifier: MIT */
/* Every kernel, for the instruction set whose file includes this. */
#ifndef VN_SIMD_KERNELS_H
#define VN_SIMD_KERNELS_H

#include "chip/kernels/simd_bytes.h"
#include "chip/kernels/simd_narrow.h"
#include "chip/kernels/simd_pack.h"
#include "chip/kernels/simd_windows.h"
#include "chip/kernels/simd_winograd.h"

#define SIMD_KERNELS(isa, bytes)                                                                 \
	.name = (isa), .macs_per_ns = 2 * LANES / SLOWNESS, .simple_ns = SLOWNESS,               \
	.transcendental_ns = 2 * SLOWNESS, .byte_way = (bytes), .gemm = simd_gemm,               \
	.narrow_gemm = simd_narrow_gemm, .finish_bytes = simd_finish_bytes, .widen = simd_widen, \
	.quantize = simd_quantize, .pack = simd_pack, .load = simd_load, .store = simd_store,    \
	.map = simd_map, .fold = simd_fold, .sum_squares = simd_sum_squares,                     \
	.sum_exp = simd_sum_exp, .rescale = simd_rescale, .slide = simd_slide,                   \
	.spread = simd_spread, .collect = simd_collect

#endif
