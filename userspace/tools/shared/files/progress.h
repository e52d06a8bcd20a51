/* SPDX-License-Identifier: MIT */
/* One line on the terminal, for a compilation that takes long enough to wonder about. */
#ifndef VN_TOOL_PROGRESS_H
#define VN_TOOL_PROGRESS_H

#include "common/util.h"

/* Returns false if there is no terminal to show it on. */
bool progress_start(void);
void progress_show(const char *stage, u64 done, u64 total);
void progress_end(void);

#endif
