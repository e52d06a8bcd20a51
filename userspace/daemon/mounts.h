/* SPDX-License-Identifier: MIT */
/* A client in a container may have other files at a path than the daemon has. */
#ifndef VN_RTD_MOUNTS_H
#define VN_RTD_MOUNTS_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether a canonical path leads that process and this one to the same place. False in doubt. */
bool mounts_agree(pid_t pid, const char *path);

#endif
