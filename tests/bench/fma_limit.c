// SPDX-License-Identifier: MIT
/* A core that does nothing but FMA, for the benchmark to time in turn with the models. */

/* More independent sums than any CPU has FMAs in flight. */
#define SUMS 12
#define TURNS 1000000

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

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) DEFINE_LOOP(avx2, 8, "vfmadd231ps %1, %1, %0", "x")
__attribute__((target("avx512f"))) DEFINE_LOOP(avx512, 16, "vfmadd231ps %1, %1, %0", "v")
#else
DEFINE_LOOP(neon, 4, "fmla %0.4s, %1.4s, %1.4s", "w")
#endif
	/* clang-format on */

	/* Returns how many float32 operations it did, in the widest vectors that this CPU has. */
	long run_fmas(void);

long run_fmas(void)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx512f"))
		return avx512();
	return __builtin_cpu_supports("fma") ? avx2() : 0;
#else
	return neon();
#endif
}
