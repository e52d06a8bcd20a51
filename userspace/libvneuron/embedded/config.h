/* SPDX-License-Identifier: MIT */
/* /etc/vneuron.conf, by which all users of a host share one embedded machine. */
#ifndef VN_CONFIG_H
#define VN_CONFIG_H

#include <limits.h>

#include "chip/profile.h"

#define VN_CONFIG_PATH "/etc/vneuron.conf"

struct vn_config {
	char state_dir[PATH_MAX]; /* empty if not set */
	const struct vn_profile *profile;
};

/* A file that is not there sets nothing. */
int vn_config_read(struct vn_config *config, const char *path);

#endif
