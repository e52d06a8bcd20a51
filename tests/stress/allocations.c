// SPDX-License-Identifier: MIT
/*
 * Usage: allocations MODULE.ko
 *
 * Fails each allocation and each copy in turn: those of a client's life, and then those of
 * the module's loading. It prints how many it tried, and how many of them led to an error.
 */
#include <fcntl.h>
#include <unistd.h>

#include "stress.h"

#define PARAMETERS "profile=inf2.xlarge threads=2"

static int fail_nth;

static void set(const char *injector, const char *setting, u64 value)
{
	char path[128];
	int fd;

	snprintf(path, sizeof(path), "/sys/kernel/debug/%s/%s", injector, setting);
	fd = open(path, O_WRONLY);
	must(dprintf(fd, "%llu", value) > 0 && !close(fd));
}

static void set_all(const char *setting, u64 value)
{
	set("failslab", setting, value);
	set("fail_page_alloc", setting, value);
	set("fail_usercopy", setting, value);
}

static void reach_every_allocation(void)
{
	set("failslab", "ignore-gfp-wait", 0);
	set("fail_page_alloc", "ignore-gfp-wait", 0);
	set("fail_page_alloc", "ignore-gfp-highmem", 0);
	set("fail_page_alloc", "min-order", 0);
	set_all("verbose", 0);
	fail_nth = open("/proc/self/fail-nth", O_RDWR);
	must(fail_nth >= 0);
}

/* The address of a symbol in the kernel, or with @skip, of one that follows it. */
static u64 address_of(const char *symbol, u32 skip)
{
	FILE *symbols = fopen("/proc/kallsyms", "r");
	char line[600], name[512];

	do
		must(fgets(line, sizeof(line), symbols) &&
		     sscanf(line, "%*s %*s %511s", name) == 1);
	while (strcmp(name, symbol) != 0);
	while (skip--)
		must(fgets(line, sizeof(line), symbols));
	fclose(symbols);
	return strtoull(line, NULL, 16);
}

/*
 * Only what has a module on its stack: the loader warns when one of its own fails. And
 * Linux 6.12's drm_minor_alloc() takes the error of drm_sysfs_minor_alloc() for a device.
 */
static void spare_the_kernels_own(void)
{
	set_all("require-start", address_of("_einittext", 0));
	set_all("reject-start", address_of("drm_sysfs_minor_alloc", 0));
	set_all("reject-end", address_of("drm_sysfs_minor_alloc", 1));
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
	u32 nth = 0, errors = 0;

	/* Caches make one attempt a little longer than the next. */
	for (u32 misses = 0; misses < 10;) {
		int err;

		must(dprintf(fail_nth, "%u", ++nth) > 0);
		err = attempt();
		misses = disarm() ? 0 : misses + 1;
		vn_error_set("%s: number %u gave %d", name, nth, err);
		must(!err || !misses);
		errors += !!err;
		check(err);
	}
	printf("%s: %u %u\n", name, nth, errors);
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
	must(access("/sys/class/neuron_device", F_OK) && access("/dev/accel/accel0", F_OK) &&
	     access("/dev/neuron0", F_OK));
}

int main(int argc, char **argv)
{
	must(argc == 2);
	open_module(argv[1]);
	reach_every_allocation();
	must(!unload_module() && !load() && !live());
	fail_in_turn("life", live, check_life);

	must(!unload_module());
	spare_the_kernels_own();
	fail_in_turn("load", load, check_load);
	must(!load() && !live());
	return 0;
}
