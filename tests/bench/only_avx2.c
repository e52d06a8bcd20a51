// SPDX-License-Identifier: MIT
/*
 * Preloaded, this makes the CPU seem to end at AVX2, to every library alike. Linux can make CPUID
 * fault, and the handler answers in its place. ONNX Runtime has no setting that would do it.
 */
#include <asm/prctl.h>
#include <cpuid.h>
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CPUID "\x0f\xa2"
#define FEATURES 7
#define AVX512_IN_EBX 0xdc230000U
#define AVX512_IN_ECX 0x00005842U
#define AVX512_AND_AMX_IN_EDX 0x03c0010cU

static long allow_cpuid(int allowed)
{
	return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed);
}

static void answer(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	unsigned int leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	if (info->si_code != SI_KERNEL || memcmp((void *)registers[REG_RIP], CPUID, 2) != 0) {
		signal(number, SIG_DFL);
		return;
	}
	allow_cpuid(1);
	__cpuid_count(leaf, subleaf, a, b, c, d);
	allow_cpuid(0);
	/* All of the later subleaves is newer than AVX2. */
	if (leaf == FEATURES && subleaf)
		a = b = c = d = 0;
	registers[REG_RAX] = a;
	registers[REG_RBX] = leaf == FEATURES ? b & ~AVX512_IN_EBX : b;
	registers[REG_RCX] = leaf == FEATURES ? c & ~AVX512_IN_ECX : c;
	registers[REG_RDX] = leaf == FEATURES ? d & ~AVX512_AND_AMX_IN_EDX : d;
	registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void hide_features(void)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = answer, .sa_flags = SA_SIGINFO },
		  NULL);
	if (allow_cpuid(0))
		errx(1,
		     "this machine cannot make CPUID fault, so ONNX Runtime cannot be capped at AVX2; "
		     "use one that lists cpuid_fault in /proc/cpuinfo");
}
