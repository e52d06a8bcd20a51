/* SPDX-License-Identifier: MIT */
/*
 * The way between the ranks of one node: memory that has no name, and so ends with them. A rank
 * has two boxes for each other, which it fills in turn. It reaches a box again only after it has
 * the other's next letter, which that one wrote after reading this box.
 *
 * A rank's place is its number among those of its node.
 */
#ifndef CC_SHARED_H
#define CC_SHARED_H

#include "collectives/envelope.h"

/* Where a rank is handed the memory. */
struct cc_door {
	char name[8];
};

struct cc_shared {
	u32 place;
	u32 places;
	size_t piece_size;
	int door;
	void *memory; /* with the next three in it */
	u32 *sleepers;
	struct cc_flap *flaps;
	char *boxes;
};

int cc_shared_open_door(struct cc_shared *shared, struct cc_door *door);
/* The first rank makes the memory, and hands it to @doors, by place. */
int cc_shared_create(struct cc_shared *shared, const struct cc_door *doors);
/* The others call this while it returns -EAGAIN, each time that their door can be read. */
int cc_shared_accept(struct cc_shared *shared);
void cc_shared_close(struct cc_shared *shared);

void cc_shared_post(const struct cc_shared *shared, u32 to, const struct cc_letter *letter);
/*
 * After posting and a full barrier, for the rank at @place if it sleeps for our letter. Unless
 * @heir is VNEURON_NO_RANK, it would need that one's next, and so sleeps on for that instead.
 */
void cc_shared_wake(const struct cc_shared *shared, u32 place, u32 heir, u32 heir_turn);
/* NULL until the letter of that turn has come. */
const struct cc_envelope *cc_shared_peek(const struct cc_shared *shared, u32 from, u32 turn);
const void *cc_shared_data(const struct cc_shared *shared, u32 from, u32 turn, size_t size);
/* Until it has, or for @ms. */
void cc_shared_sleep(const struct cc_shared *shared, u32 from, u32 turn, u32 ms);

#endif
