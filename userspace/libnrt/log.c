// SPDX-License-Identifier: MIT
#include "libnrt/log.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

void rt_log_error(const char *function, const char *text)
{
	struct timespec now;
	struct tm local = {};
	char date[32];

	clock_gettime(CLOCK_REALTIME, &now);
	localtime_r(&now.tv_sec, &local);
	strftime(date, sizeof(date), "%F %T", &local);
	/* One call, so that the lines of two threads do not mix. */
	fprintf(stderr, "%s.%06ld %d:%d ERROR NRT:%s %s\n", date, now.tv_nsec / 1000, getpid(),
		gettid(), function, text);
}
