// SPDX-License-Identifier: MIT
/* Prints the float32 operations a second of one core that does nothing but FMA, and on what. */
#include <stdio.h>

#include "common/util.h"

/* More independent sums than any CPU has FMAs in flight. */
#define SUMS 12
#define TURNS 2000000
#define TRIES 25

/* clang-format off */
#define DEFINE_LOOP(name, lanes, instruction, constraint)                                 \
	static long name(void)                                                            \
	{                                                                                 \
		typedef float vec __attribute__((vector_size(4 * (lanes))));              \
		vec sums[SUMS], factor = (vec){} + 1e-3f;                                 \
                                                                                          \
		_Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++)                   \
			sums[i] = factor;                                                 \
		for (int turn = 0; turn < TURNS; turn++)                                  \
			_Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++)           \
				__asm__ volatile(instruction : "+" constraint(sums[i])    \
							     : constraint(factor));       \
		return 2L * TURNS * SUMS * (lanes);                                       \
	}
/* clang-format on */

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) DEFINE_LOOP(avx2, 8, "vfmadd231ps %1, %1, %0", "x")
	__attribute__((target("avx512f"))) DEFINE_LOOP(avx512, 16, "vfmadd231ps %1, %1, %0", "v")
#else
DEFINE_LOOP(neon, 4, "fmla %0.4s, %1.4s, %1.4s", "w")
#endif

		static int measure(const char *name, long (*loop)(void))
{
	double best = 0;

	for (int try = 0; try < TRIES; try++) {
		u64 start = vn_clock_ns(CLOCK_MONOTONIC);
		double operations = (double)loop();

		best = max(best, operations * 1e9 / (double)(vn_clock_ns(CLOCK_MONOTONIC) - start));
	}
	return printf("%.0f %s\n", best, name) < 0;
}

int main(void)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx512f"))
		return measure("AVX-512", avx512);
	if (__builtin_cpu_supports("fma"))
		return measure("AVX2", avx2);
	fputs("this CPU has no FMA to measure; run the benchmark on another\n", stderr);
	return 1;
#else
	return measure("NEON", neon);
#endif
}
