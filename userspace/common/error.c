// SPDX-License-Identifier: MIT
#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

#define MESSAGE_SIZE 4096

static _Thread_local char message[MESSAGE_SIZE];
static _Thread_local size_t advice_start; /* 0 if there is none */

/* Keeps the first @keep bytes of the message. The arguments may point into it. */
static __attribute__((format(printf, 2, 0))) void write_after(size_t keep, const char *format,
							      va_list args)
{
	char text[MESSAGE_SIZE];
	int saved_errno = errno;

	vsnprintf(text, sizeof(text), format, args);
	vn_escape(message + keep, sizeof(message) - keep, text);
	errno = saved_errno;
}

void vn_error_set(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_after(0, format, args);
	va_end(args);
	advice_start = 0;
}

void vn_error_append(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_after(strlen(message), format, args);
	va_end(args);
}

void vn_error_locate(const char *format, ...)
{
	char cause[MESSAGE_SIZE];
	va_list args;

	memcpy(cause, message, sizeof(cause));
	va_start(args, format);
	write_after(0, format, args);
	va_end(args);
	vn_error_append(": ");
	if (advice_start)
		advice_start += strlen(message);
	vn_error_append("%s", cause);
}

const char *vn_error(void)
{
	return message;
}

void vn_error_start_advice(void)
{
	advice_start = strlen(message);
}

size_t vn_error_cause_length(void)
{
	return strnlen(message, advice_start ?: MESSAGE_SIZE);
}
