// SPDX-License-Identifier: MIT
#include "tools/shared/files/progress.h"

#include <stdio.h>
#include <unistd.h>

#define PATIENCE_NS (500 * NSEC_PER_MSEC)
#define INTERVAL_NS (100 * NSEC_PER_MSEC)
#define WIDTH 32

static u64 next_ns;
static bool shown;

bool progress_start(void)
{
	next_ns = vn_clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
	return isatty(STDERR_FILENO);
}

void progress_show(const char *stage, u64 done, u64 total)
{
	u64 now = vn_clock_ns(CLOCK_MONOTONIC);

	if (now < next_ns)
		return;
	fprintf(stderr, "\rcompiling: %-9s %3llu%%", stage, 100 * done / max(total, 1ULL));
	next_ns = now + INTERVAL_NS;
	shown = true;
}

void progress_end(void)
{
	if (shown)
		fprintf(stderr, "\r%*s\r", WIDTH, "");
	shown = false;
}
