// SPDX-License-Identifier: MIT
/*
 * Usage: allocations MODULE.ko
 *
 * Fails each allocation and each copy of a client's life in turn. It prints how many it
 * tried, and how many of them led to an error.
 */
#include <fcntl.h>
#include <unistd.h>

#include "stress.h"

#define INJECTORS "/sys/kernel/debug/"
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

int main(int argc, char **argv)
{
	u32 nth = 0, errors = 0;

	must(argc == 2);
	open_module(argv[1]);
	reach_every_allocation();
	must(!unload_module() && !load_module(PARAMETERS) && !live_one_life(0, 0));

	/* Caches make one life a little longer than the next. */
	for (u32 misses = 0; misses < 10;) {
		int err;

		must(dprintf(fail_nth, "%u", ++nth) > 0);
		err = live_one_life(0, 0);
		misses = disarm() ? 0 : misses + 1;
		vn_error_set("number %u gave %d", nth, err);
		must(!err || (!misses && (err == -ENOMEM || err == -EFAULT)));
		errors += !!err;
		must_be_idle(1);
	}
	printf("tried: %u\nerrors: %u\n", nth, errors);
	return 0;
}
