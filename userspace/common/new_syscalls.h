/* SPDX-License-Identifier: MIT */
/* The headers that the wheel is built with lack these. They are the same on every architecture. */
#ifndef VN_NEW_SYSCALLS_H
#define VN_NEW_SYSCALLS_H

#include <sys/syscall.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#endif
