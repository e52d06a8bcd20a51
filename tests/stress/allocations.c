// SPDX-License-Identifier: MIT
/*
 * Usage: allocations MODULE.ko
 *
 * Fails each allocation and each copy of a client's life in turn, and then each of the
 * module's loading. It prints how many there were, and how many of them led to an error.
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

/* Returns whether the failure had struck. If it strikes here, there was nothing left to fail. */
static bool disarm(void)
{
	char left[16] = "";
	bool struck = pread(fail_nth, left, sizeof(left) - 1, 0) > 0 && !strcmp(left, "0\n");

	while (pwrite(fail_nth, "0", 1, 0) != 1)
		;
	return struck;
}

static void fail_in_turn(const char *name, int (*attempt)(void), void (*check)(int err))
{
	u32 nth = 0, errors = 0, misses = 0;

	/* Caches make one attempt a little longer than the next. */
	while (misses < 10) {
		int err;

		must(dprintf(fail_nth, "%u", ++nth) > 0);
		err = attempt();
		misses = disarm() ? 0 : misses + 1;
		must(!err || !misses);
		errors += !!err;
		check(err);
	}
	printf("%s: %u %u\n", name, nth - misses, errors);
}

static int live(void)
{
	return live_one_life(0, 0);
}

static void check_life(int err)
{
	vn_error_set("error %d", err);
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

int main(int argc, char **argv)
{
	must(argc == 2);
	open_module(argv[1]);
	reach_every_allocation();
	must(!unload_module() && !load() && !live());
	fail_in_turn("life", live, check_life);
	must(!unload_module());
	fail_in_turn("load", load, check_load);
	must(!load() && !live());
	return 0;
}
