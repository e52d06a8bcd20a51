/* SPDX-License-Identifier: MIT */
/*
 * What a rank and the root say to each other. Every message has one size, and a table's follows
 * from the size of the world, so no length is ever read. Numbers are little-endian.
 */
#ifndef CC_PROTOCOL_H
#define CC_PROTOCOL_H

#include "common/util.h"

#define CC_MAGIC "vneuron-rank-1\n"
#define CC_CARD_SIZE 64

enum cc_type {
	/* From a rank */
	CC_HELLO,   /* with its rank, the world's size and the job's name */
	CC_CARD,    /* its part of the next table */
	CC_ASK,	    /* for whom the table is waiting */
	CC_LEAVING, /* it is ending on purpose */
	/* From the root */
	CC_WELCOME, /* with a number that is the job's alone */
	CC_LATER,   /* the text says why not now */
	CC_REFUSED,
	CC_TABLE, /* every rank's card follows */
	CC_MISSING,
	CC_LEFT, /* of that rank, as is the next */
	CC_LOST,
	/* From a rank, and then to all */
	CC_FAILED,
};

struct cc_message {
	char magic[16];
	u32 type;
	u32 rank;
	u32 world_size;
	s32 error;
	u64 nonce;
	char text[472]; /* or a card */
};

/* What has come of the next message. */
struct cc_inbox {
	struct cc_message message;
	size_t filled;
};

/* These leave no message. The first two return false if the other side is gone, or deaf. */
bool cc_send_bytes(int fd, const void *data, size_t size);
/* It adds the magic, and @text unless that is NULL. */
bool cc_send(int fd, struct cc_message message, const char *text);
/* Returns 1 once *@filled is @size, 0 if more is to come, or -ECONNRESET. It does not wait. */
int cc_receive_bytes(int fd, void *data, size_t size, size_t *filled);
/* Likewise, or -EPROTO for what is no message of ours. */
int cc_receive(int fd, struct cc_inbox *inbox);
/* For a new connection. */
void cc_tune_socket(int fd);

#endif
