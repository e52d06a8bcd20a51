/* SPDX-License-Identifier: MIT */
/* Each test_*.c is one program: it defines add_tests(), and suite.c has the rest. */
#ifndef VN_SUITE_H
#define VN_SUITE_H

#include <check.h>

#include "lib/random.h"

/* Every test starts from the same seed, so a failure repeats. */
void add_tests(TCase *tests);

/* For inner loops: ck_assert() makes a system call even when it holds. */
#define expect(condition, ...)                     \
	do {                                       \
		if (!(condition))                  \
			ck_abort_msg(__VA_ARGS__); \
	} while (0)

/* Zeroed, of exactly this size, and never NULL. */
void *allocate(size_t size) __attribute__((malloc, returns_nonnull));

/* Tests run in an empty folder of their own. This makes the folders on the way to @path. */
void write_text(const char *path, const char *text);

#endif
