/* SPDX-License-Identifier: MIT */
/* What goes with each piece of data from one rank to another. */
#ifndef CC_ENVELOPE_H
#define CC_ENVELOPE_H

#include "common/util.h"

/* Beside &enum vneuron_collective_kind, for a partner of VNEURON_SEND_RECEIVE in one direction. */
enum { CC_SEND = 128, CC_RECEIVE };

/* What the sender is doing. Both sides must do the same. */
struct cc_envelope {
	u64 count;
	u64 group; /* a hash of its ranks */
	u32 group_size;
	u8 kind;
	u8 dtype;
	u8 function;
	u8 pad;
};

/* A piece on its way out. The two ranks of a pair take turns together, and number them alike. */
struct cc_letter {
	u32 turn;
	struct cc_envelope envelope;
	const void *data;
	size_t size;
};

#endif
