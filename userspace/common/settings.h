/* SPDX-License-Identifier: MIT */
/* Variables of the environment that name one of a few words. An unset or empty one leaves *value. */
#ifndef VN_SETTINGS_H
#define VN_SETTINGS_H

#include <stdbool.h>

struct vn_choice {
	const char *word;
	int value;
};

/* @choices ends with an empty entry. */
int vn_read_choice(const char *name, const struct vn_choice *choices, int *value);
int vn_read_flag(const char *name, bool *value);

#endif
