/* SPDX-License-Identifier: MIT */
/* The way between nodes: libfabric's tagged messages, over TCP. */
#ifndef CC_FABRIC_H
#define CC_FABRIC_H

#include "collectives/envelope.h"
#include "collectives/protocol.h"
#include "common/address.h"

struct cc_fabric;

struct cc_fabric_settings {
	u32 rank;
	u32 size;
	size_t piece_size;
	u64 nonce;
	struct address address;
};

/* @name gets CC_CARD_SIZE bytes, for the others. Close it after a failure too. */
int cc_fabric_open(struct cc_fabric **fabric, const struct cc_fabric_settings *settings,
		   void *name);
int cc_fabric_add(struct cc_fabric *fabric, u32 rank, const void *name);
void cc_fabric_close(struct cc_fabric *fabric);

/* Starts a turn with @rank, both ways. */
void cc_fabric_post(struct cc_fabric *fabric, u32 rank, const struct cc_letter *letter);
/* Nothing moves without this. It waits for up to @ms, and returns whether all turns have ended. */
bool cc_fabric_advance(struct cc_fabric *fabric, u32 ms);
/* NULL until the turn has ended. */
const struct cc_envelope *cc_fabric_peek(const struct cc_fabric *fabric, u32 rank);
/* NULL if that is not what came. */
const void *cc_fabric_data(const struct cc_fabric *fabric, u32 rank, size_t size);
/* What broke the connection to @rank, or NULL. */
const char *cc_fabric_trouble(const struct cc_fabric *fabric, u32 rank);

#endif
