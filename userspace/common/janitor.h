/* SPDX-License-Identifier: MIT */
/* A helper process that removes a file if this one ends first, even by SIGKILL. */
#ifndef VN_JANITOR_H
#define VN_JANITOR_H

#include <sys/types.h>

struct vn_janitor {
	pid_t pid;    /* 0 if there is none */
	int lifeline; /* it goes to work once this is closed */
};

/* Call it before making the file. Where no process can be started, the work goes on without. */
struct vn_janitor vn_janitor_start(const char *path);
/* Leaves the file alone. */
void vn_janitor_dismiss(struct vn_janitor *janitor);

#endif
