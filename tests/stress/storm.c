// SPDX-License-Identifier: MIT
/*
 * Usage: storm MODULE.ko SECONDS SEED
 *
 * In each round it loads the module, and lets unprivileged processes riot while it kills
 * them, resets cores, injects faults and unplugs devices. One more process behaves, and
 * checks its answers. The seed fixes each process's choices, though not how they interleave.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stress.h"

#define PROCESSES 9
#define FIRST_USER 60000
#define ROUND_NS (20 * NSEC_PER_SEC)
#define PAUSE_US 40000

static const struct {
	const char *parameters;
	u32 devices;
} machines[] = {
	{ "profile=inf1.6xlarge max_memory_mb=64", 4 },
	{ "profile=inf1.xlarge max_memory_mb=2 isa=plain", 1 },
	{ "profile=inf2.24xlarge max_memory_mb=64 threads=1", 6 },
};

static struct tally *tally;
static u32 device_count;
static pid_t processes[PROCESSES];

static _Noreturn void behave(void)
{
	for (;;)
		if (!live_one_life(random_below(device_count), random_below(2)))
			tally->lives++;
}

static void start_process(u32 index)
{
	const struct rlimit memlock = { 16 * VNEURON_HUGEPAGE_SIZE, 16 * VNEURON_HUGEPAGE_SIZE };
	unsigned int seed = random_below(UINT32_MAX);
	uid_t user = FIRST_USER + index / 2;

	processes[index] = fork();
	must(processes[index] >= 0);
	if (processes[index])
		return;
	seed_random(seed);
	must(!setrlimit(RLIMIT_MEMLOCK, &memlock) && !setresuid(user, user, user));
	if (index == PROCESSES - 1)
		behave();
	run_riot(device_count, tally);
}

/* Any other end than by this signal is a failure. */
static void end_process(u32 index)
{
	int status;

	must(!kill(processes[index], SIGKILL) && waitpid(processes[index], &status, 0) > 0);
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) {
		fprintf(stderr, "process %u ended with status %#x\n", index, status);
		exit(EXIT_FAILURE);
	}
}

static void act_on_device(u32 device, enum vneuron_fault_action action)
{
	struct drm_vneuron_fault args = { action };
	int fd = open_device(device, O_NONBLOCK);

	if (action == VNEURON_FAULT_ADD) {
		args.rule.kind = random_below(VNEURON_FAULT_LINK + 1);
		args.rule.cores = 1 + random_below(3);
		args.rule.delay_ms = args.rule.kind == VNEURON_FAULT_SLOW ? 30 : 0;
	}
	if (!call(fd, FAULT, &args))
		tally->succeeded[DRM_VNEURON_FAULT]++;
	close(fd);
}

static void interfere(void)
{
	u32 device = random_below(device_count), index = random_below(PROCESSES - 1);
	int fd;

	switch (random_below(12)) {
	case 0:
		end_process(index);
		start_process(index);
		break;
	case 1:
		act_on_device(device, VNEURON_FAULT_UNPLUG);
		usleep(random_below(PAUSE_US));
		act_on_device(device, random_below(2) ? VNEURON_FAULT_PLUG : VNEURON_FAULT_RESTORE);
		break;
	case 2:
	case 3:
		act_on_device(device, VNEURON_FAULT_ADD);
		break;
	case 4:
	case 5:
		fd = open_device(device, 0);
		try_ioctl(fd, RESET, reset, .flags = VNEURON_RESET_DEVICE);
		close(fd);
		break;
	default:
		usleep(random_below(10 * PAUSE_US));
	}
}

static void load_for_everyone(const char *parameters)
{
	char path[32];

	must(!load_module(parameters));
	for (u32 index = 0; index < device_count; index++) {
		snprintf(path, sizeof(path), "/dev/accel/accel%u", index);
		must(!chmod(path, 0666));
		snprintf(path, sizeof(path), "/dev/neuron%u", index);
		must(!chmod(path, 0666));
	}
}

static void run_round(const char *parameters)
{
	u64 end_ns;
	int status;

	load_for_everyone(parameters);
	for (u32 index = 0; index < PROCESSES; index++)
		start_process(index);
	for (end_ns = vn_clock_ns(CLOCK_MONOTONIC) + ROUND_NS;
	     vn_clock_ns(CLOCK_MONOTONIC) < end_ns;)
		interfere();

	for (u32 index = 0; index < PROCESSES; index++)
		end_process(index);
	while (wait(&status) > 0)
		must(!status);
	must_be_idle(device_count);

	/* Only a module that nobody has open can go, so this races with opens alone. */
	start_process(PROCESSES - 1);
	usleep(random_below(10 * PAUSE_US));
	while (unload_module())
		sched_yield();
	end_process(PROCESSES - 1);
}

static void print_row(const char *name, const u64 *counts, u32 count)
{
	printf("%s:", name);
	for (u32 i = 0; i < count; i++)
		printf(" %llu", counts[i]);
	putchar('\n');
}

int main(int argc, char **argv)
{
	u64 rounds = 0, end_ns;

	must(argc == 4);
	open_module(argv[1]);
	end_ns = vn_clock_ns(CLOCK_MONOTONIC) + strtoull(argv[2], NULL, 10) * NSEC_PER_SEC;
	seed_random(strtoul(argv[3], NULL, 10));
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	/* The rioters' children become ours, and can be waited for. */
	must(tally != MAP_FAILED && !prctl(PR_SET_CHILD_SUBREAPER, 1) && !unload_module());

	for (; vn_clock_ns(CLOCK_MONOTONIC) < end_ns; rounds++) {
		device_count = machines[rounds % ARRAY_SIZE(machines)].devices;
		run_round(machines[rounds % ARRAY_SIZE(machines)].parameters);
	}
	print_row("rounds", &rounds, 1);
	print_row("lives", &tally->lives, 1);
	print_row("succeeded", tally->succeeded, ARRAY_SIZE(tally->succeeded));
	print_row("refused", tally->refused, ARRAY_SIZE(tally->refused));
	print_row("statuses", tally->statuses, VNEURON_STATUS_DEVICE_LOST + 1);
	return 0;
}
