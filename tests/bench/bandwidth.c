// SPDX-License-Identifier: MIT
/* Reading memory and nothing else, for the benchmark to time in turn with the models. */
#include <stddef.h>

#define LINE 64

long read_streams(const char *memory, size_t size, size_t streams, size_t lead);

/* One word of each line, in @streams that run side by side. @lead is how far to prefetch, if at all. */
long read_streams(const char *memory, size_t size, size_t streams, size_t lead)
{
	size_t length = size / streams;
	long sum = 0;

	for (size_t at = 0; at < length; at += LINE) {
		for (const char *line = memory + at; line < memory + streams * length;
		     line += length) {
			if (lead)
				__builtin_prefetch(line + lead, 0, 2);
			sum += *(const long *)line;
		}
	}
	return sum;
}
