/* SPDX-License-Identifier: MIT */
/* The grammar of NEURON_RT_VISIBLE_CORES. */
#ifndef RT_CORE_LIST_H
#define RT_CORE_LIST_H

#include <stdbool.h>

/* AWS's driver has at most 64 devices, and a device at most 8 cores. */
#define RT_MAX_CORES 512

/* Ascending, each once. */
struct rt_core_list {
	unsigned int count;
	unsigned int ids[RT_MAX_CORES];
};

/*
 * Reads ids below @total, and ranges of them, between commas. Order, repeats and
 * blanks around a number do not matter, and a blank @text is an empty list.
 * It depends on its arguments alone. -EINVAL leaves a message that quotes the token.
 */
int rt_parse_cores(const char *text, unsigned int total, bool allow_gaps,
		   struct rt_core_list *list);

#endif
