/* SPDX-License-Identifier: MIT */
#ifndef CC_RANKS_TEXT_H
#define CC_RANKS_TEXT_H

#include "common/text.h"

/* Those of @size ranks that are @chosen: "rank 3", "ranks 1, 4-7 and 20 more". */
struct vn_text cc_ranks_text(const bool *chosen, u32 size);

#endif
