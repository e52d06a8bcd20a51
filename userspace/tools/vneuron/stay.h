/* SPDX-License-Identifier: MIT */
/*
 * A compiler that stays for a model's next part, and so imports each node once. The passes spoil
 * a graph for importing, so a child finishes each part. docs/parts.md has the protocol.
 */
#ifndef VN_TOOL_STAY_H
#define VN_TOOL_STAY_H

#include "common/file.h"

/* It lasts until the next. */
struct next_part {
	struct vn_blob findings; /* that are new */
	const char *output;
	const char *lender; /* or NULL */
};

/*
 * Returns 0 in the child. Once that has succeeded, returns 1 with what @socket asks for next.
 * Ends the process as the child ended if that failed, or well if nothing more is asked.
 */
int stay_for_next_part(int socket, struct next_part *next);

#endif
