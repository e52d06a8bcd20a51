// SPDX-License-Identifier: MIT
#include "daemon/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/error.h"

static unsigned int chosen_level = DEFAULT_LOG_LEVEL;
static u64 counts[LOG_DEBUG + 1];

void log_set_level(unsigned int level)
{
	chosen_level = level;
}

void log_line(int priority, const char *format, ...)
{
	char text[2048];
	va_list args;

	counts[priority]++;
	if (min(priority, LOG_INFO) > (int)chosen_level)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	vn_error_set("%s", text);
	if (getenv("JOURNAL_STREAM"))
		fprintf(stderr, "<%d>%s\n", priority, vn_error());
	else
		fprintf(stderr, "neuron-rtd: %s\n", vn_error());
}

u64 log_count(int priority)
{
	return counts[priority];
}
