/* SPDX-License-Identifier: MIT */
/* A rank's connection to the root, and what it has heard there. */
#ifndef CC_LINK_H
#define CC_LINK_H

#include "collectives/protocol.h"
#include "collectives/settings.h"

/* How long a waiting rank sleeps before it looks at the clock, the root and its caller. */
#define CC_SLICE_MS 20

enum cc_fate { CC_LIVES, CC_HAS_LEFT, CC_IS_LOST };

/**
 * struct cc_link - a rank's end
 * @settings: the rank's
 * @root: rank 0's thread
 * @fd: or -1
 * @inbox: of that
 * @nonce: see CC_WELCOME
 * @began_ns: the joining
 * @warnings: so far
 * @obstacle: what it is waiting for meanwhile
 * @failure: the job's first, or 0
 * @cause: of that
 * @fates: by rank
 */
struct cc_link {
	const struct cc_settings *settings;
	struct cc_root *root;
	int fd;
	struct cc_inbox inbox;
	u64 nonce;
	u64 began_ns;
	u32 warnings;
	char obstacle[sizeof(struct cc_message)];
	int failure;
	char cause[sizeof(struct cc_message)];
	u8 fates[VNEURON_MAX_RANKS];
};

/* These three are for joining. They warn as they wait, and end at its timeout. */
int cc_link_open(struct cc_link *link);
/* Gives every rank's card, in order. */
int cc_link_gather(struct cc_link *link, const void *card, void *table);
/* Until @fd can be read. */
int cc_link_await(struct cc_link *link, int fd);

/* Takes in the news, without waiting. Fails if the job has. */
int cc_link_listen(struct cc_link *link);
/* Tells all, with this thread's message, unless the job has failed already. Returns @err. */
int cc_link_fail(struct cc_link *link, int err);
/* Ours, with no port, on the way to the root. */
int cc_link_address(const struct cc_link *link, struct address *address);
void cc_link_close(struct cc_link *link);

#endif
