/* SPDX-License-Identifier: MIT */
/*
 * In a round, a rank sends one letter to each of its partners and gets one from each. As every
 * rank of a group waits for every other itself, each can name the one that is missing.
 */
#ifndef CC_ROUND_H
#define CC_ROUND_H

#include "collectives/world.h"

/* Adds @partner, with all but its data. @size is at most the world's piece. */
void cc_post(struct cc_world *world, struct cc_partner partner, const void *data, size_t size);
/*
 * Ends the round. Unless it fails, all partners do as we do, and each has its data until the
 * next round with it.
 */
int cc_collect(struct cc_world *world);

#endif
