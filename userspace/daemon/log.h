/* SPDX-License-Identifier: MIT */
/* Lines on standard error, which systemd takes to the journal. */
#ifndef VN_RTD_LOG_H
#define VN_RTD_LOG_H

#include <syslog.h>

#include "common/util.h"

/* AWS's numbering, in which 6 adds debugging. */
#define DEFAULT_LOG_LEVEL 5

void log_set_level(unsigned int level);
/* It goes through vn_error(), so that clients' text stays text, and replaces that message. */
void log_line(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));
u64 log_count(int priority);

#endif
