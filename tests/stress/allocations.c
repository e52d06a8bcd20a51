// SPDX-License-Identifier: MIT
/*
 * Usage: allocations MODULE.ko
 *
 * Fails each allocation and each copy of a client's life in turn, and then each of the
 * module's loading. It prints how many it tried, and how many of them led to an error.
 */
#include <fcntl.h>
#include <unistd.h>

#include "stress.h"

#define INJECTORS "/sys/kernel/debug/"
/* The smallest machine that has all kinds of sysfs file. */
#define PARAMETERS "profile=inf2.xlarge threads=2"

static int fail_nth;

static void write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	must(write(fd, text, strlen(text)) > 0 && !close(fd));
}

static void reach_every_allocation(void)
{
	write_text(INJECTORS "failslab/ignore-gfp-wait", "N");
	write_text(INJECTORS "fail_page_alloc/ignore-gfp-wait", "N");
	write_text(INJECTORS "fail_page_alloc/ignore-gfp-highmem", "N");
	write_text(INJECTORS "fail_page_alloc/min-order", "0");
	write_text(INJECTORS "failslab/verbose", "0");
	write_text(INJECTORS "fail_page_alloc/verbose", "0");
	write_text(INJECTORS "fail_usercopy/verbose", "0");
	fail_nth = open("/proc/self/fail-nth", O_RDWR);
	must(fail_nth >= 0);
}

static void arm(u32 nth)
{
	must(dprintf(fail_nth, "%u", nth) > 0);
}

/* Returns how far off the failure still was. If it strikes here, there was nothing left to fail. */
static u32 disarm(void)
{
	char left[16] = "";

	if (pread(fail_nth, left, sizeof(left) - 1, 0) <= 0)
		strcpy(left, "1");
	while (pwrite(fail_nth, "0", 1, 0) != 1)
		;
	return strtoul(left, NULL, 10);
}

static void fail_in_turn(const char *name, u32 first, int (*attempt)(void), void (*check)(int err))
{
	u32 nth = first, errors = 0;

	/* Caches make one attempt a little longer than the next. */
	for (u32 misses = 0; misses < 10; nth++) {
		int err;

		arm(nth);
		err = attempt();
		misses = disarm() ? misses + 1 : 0;
		vn_error_set("number %u gave %d", nth, err);
		must(!err || !misses);
		errors += !!err;
		check(err);
	}
	printf("%s: %u %u\n", name, nth - first, errors);
	fflush(stdout);
}

static int live(void)
{
	return live_one_life(0, 0);
}

static void check_life(int err)
{
	must(!err || err == -ENOMEM || err == -EFAULT);
	must_be_idle(1);
}

static int load(void)
{
	return load_module(PARAMETERS);
}

static void check_load(int err)
{
	must(unload_module() == (err ? -ENOENT : 0));
	must(access("/sys/class/neuron_device", F_OK) && access("/dev/accel/accel0", F_OK));
}

/* The kernel warns when some of those fail. A module that gives up at once has no others. */
static u32 count_loaders_own(void)
{
	arm(INT32_MAX);
	must(load_module("profile=none") == -EINVAL);
	return INT32_MAX - disarm();
}

int main(int argc, char **argv)
{
	must(argc == 2);
	open_module(argv[1]);
	reach_every_allocation();
	must(!unload_module() && !load() && !live());
	fail_in_turn("life", 1, live, check_life);
	must(!unload_module());
	fail_in_turn("load", count_loaders_own(), load, check_load);
	must(!load() && !live());
	return 0;
}
