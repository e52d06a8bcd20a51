// SPDX-License-Identifier: MIT
/* The kernels for AVX2 with FMA and F16C. Built-ins stand in for immintrin.h, which needs libc. */
#include "chip/kernels/kernels.h"

/* sparse knows no vector types; clang-tidy reads this file in the embedded build. */
#ifndef __CHECKER__

#define LANES 8
#define TILE_VECTORS 2
#define SLOWNESS 1
#define vec_dot_shorts x86_dot_shorts
#include "chip/kernels/simd.h"

typedef short signed_halves __attribute__((vector_size(2 * LANES)));

#define vec_fma __builtin_ia32_vfmaddps256
#define vec_sqrt __builtin_ia32_sqrtps256
#define vec_greater __builtin_ia32_maxps256
#define vec_lesser __builtin_ia32_minps256
#define vec_of_halves(halves) __builtin_ia32_vcvtph2ps256((signed_halves)(halves))
#define halves_of(x) (half_vec) __builtin_ia32_vcvtps2ph256(x, 0)
/* Without VNNI, a lane has two sums of 16 bits. */
#define vec_dot_total(sum, native) \
	((native) ? (sum) : vec_dot_shorts((mask){}, (shorts)(sum), (shorts){} + 1))

/* Left to choose among the forms of FMA, GCC moves the sums around until it spills some. */
static __always_inline vec vec_accumulate(vec sum, vec a, vec b)
{
	__asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
	return sum;
}

static __always_inline mask vec_dot(mask sum, uvec codes, uvec bytes, u32 bits, bool native)
{
	uvec pairs;

	if (native)
		__asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(codes), "x"(bytes));
	else
		__asm__("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
			: "+x"(sum), "=&x"(pairs)
			: "x"(codes), "x"(bytes));
	return sum;
}

static __always_inline mask lanes_of_bytes(const byte_vec *bytes)
{
	mask lanes;

	__asm__("vpmovzxbd %1, %0" : "=x"(lanes) : "m"(*bytes));
	return lanes;
}

static __always_inline byte_vec low_bytes_of(mask lanes)
{
	typedef s64 quarters __attribute__((vector_size(4 * LANES)));

	__asm__("vpshufb %1, %0, %0" : "+x"(lanes) : "x"((mask){} + 0x0c080400));
	return (byte_vec)((quarters)__builtin_ia32_permvarsi256(lanes, (mask){ 0, 4 }))[0];
}

#include "chip/kernels/simd_kernels.h"

const struct vn_kernels vn_avx2_kernels = { SIMD_KERNELS("avx2", VN_BYTES) };

#ifndef __KERNEL__
const struct vn_kernels vn_avxvnni_kernels = { SIMD_KERNELS("avxvnni", VN_NATIVE_BYTES) };
#endif

#endif
