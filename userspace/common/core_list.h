/* SPDX-License-Identifier: MIT */
/* The grammar of NEURON_RT_VISIBLE_CORES and AWS_NEURON_VISIBLE_DEVICES. */
#ifndef VN_CORE_LIST_H
#define VN_CORE_LIST_H

#include <stdbool.h>

#define VN_VISIBLE_CORES "NEURON_RT_VISIBLE_CORES"
#define VN_VISIBLE_DEVICES "VNEURON_VISIBLE_DEVICES"
/* AWS's driver has at most 64 devices, and a device at most 8 cores. */
#define VN_MAX_LISTED_CORES 512

/* Ascending, each once. */
struct vn_core_list {
	unsigned int count;
	unsigned int ids[VN_MAX_LISTED_CORES];
};

/*
 * Reads ids below @total, and ranges of them, between commas. Order, repeats and
 * blanks around a number do not matter, and a blank @text is an empty list.
 * It depends on its arguments alone. -EINVAL leaves a message that quotes the token.
 */
int vn_parse_cores(const char *text, unsigned int total, bool allow_gaps,
		   struct vn_core_list *list);
/* The same with gaps allowed, or else "all" in either case. */
int vn_parse_devices(const char *text, unsigned int total, struct vn_core_list *list);
/* Returns 1 and the list if the variable is set, 0 if it is not, or -EINVAL. */
int vn_read_visible_cores(unsigned int total, struct vn_core_list *list);
/* All of them, if the variable is unset or empty. */
int vn_read_visible_devices(unsigned int total, struct vn_core_list *list);

#endif
