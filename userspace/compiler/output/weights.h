/* SPDX-License-Identifier: MIT */
/* The constants of all buckets, one after another and each only once. */
#ifndef VN_OUTPUT_WEIGHTS_H
#define VN_OUTPUT_WEIGHTS_H

#include "compiler/graph/graph.h"

/* All zeroes is an empty one. */
struct weights {
	void *places; /* a tree of tsearch(), by key; the lender's are in it too */
	struct place *first;
	struct place *last;
	u32 count; /* of our own */
	u64 size;
};

/* @slot is where the lender's weights will be. */
void borrow_weights(struct graph *graph, struct weights *weights, const struct vneff *lender,
		    u32 slot);
/* Points the graph's instructions at their constants, and adds those that are new. */
void place_weights(struct graph *graph, struct weights *weights);
void list_weights(const struct weights *weights, struct vneff_constant *constants);
/* Returns an errno, and leaves no message. @graph is any of the model's. */
int write_weights(const struct graph *graph, const struct weights *weights,
		  struct vneff_writer *writer);
void free_weights(struct weights *weights);

#endif
