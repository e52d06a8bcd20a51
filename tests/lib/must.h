/* SPDX-License-Identifier: MIT */
/* An assertion for programs that run outside Check. */
#ifndef TEST_MUST_H
#define TEST_MUST_H

#include <stdio.h>
#include <stdlib.h>

#include "common/error.h"

#define must(condition)                                                                    \
	do {                                                                               \
		if (!(condition)) {                                                        \
			fprintf(stderr, "%s:%d: not so: %s\nlast message: %s\n", __FILE__, \
				__LINE__, #condition, vn_error());                         \
			abort();                                                           \
		}                                                                          \
	} while (0)

#endif
