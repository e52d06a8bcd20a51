/* SPDX-License-Identifier: MIT */
/* Two programs for the debug kernel, which is the judge of most that they do. */
#ifndef STRESS_H
#define STRESS_H

#include <string.h>
#include <sys/ioctl.h>

#include "lib/must.h"
#include "lib/programs.h"
#include "lib/random.h"

#define PAGE 4096

/* Returns 0 or a negative errno. */
#define call(fd, name, argument) (ioctl(fd, DRM_IOCTL_VNEURON_##name, argument) ? -errno : 0)
#define try_ioctl(fd, name, type, ...) call(fd, name, (&(struct drm_vneuron_##type){ __VA_ARGS__ }))

/* Returns a descriptor or a negative errno. */
int open_device(u32 index, int flags);
/* These two return 0 or a negative errno. */
int load_module(const char *parameters);
int unload_module(void);
/* Sets where load_module() finds it. */
void open_module(const char *path);

/* With no client left: nothing may be held on the first @count devices, and no hugepage. */
void must_be_idle(u32 count);

/*
 * All that a well-behaved client does, from open to close. It returns the first error, or
 * a status. It aborts if new memory is not zero, or an answer is wrong.
 */
int live_one_life(u32 device, u32 core);

/* What all processes of the storm have done. */
struct tally {
	u64 succeeded[DRM_VNEURON_LABEL + 1];
	u64 refused[DRM_VNEURON_LABEL + 1];
	u64 statuses[VNEURON_MAX_STATUSES];
	u64 lives;
};

/* A process that tries everything on the first @count devices, until it is killed. */
_Noreturn void run_riot(u32 count, struct tally *tally);

#endif
