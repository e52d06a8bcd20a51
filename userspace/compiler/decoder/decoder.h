/* SPDX-License-Identifier: MIT */
/*
 * Makes a model whose cache grows into one whose cache is state, filled as far as an input says.
 *
 * The model is imported with its cache as full as it can be. All that depends on that length then
 * folds into constants: masks, and whatever comes of positions. The masks become bands. For the rest,
 * a second import with a short cache, the probe, shows which constants differ, and how.
 */
#ifndef VN_DECODER_H
#define VN_DECODER_H

#include "compiler/graph/compose.h"

#define MAX_CHUNK 128U

/* The keys or the values of one layer. */
struct cache {
	struct port past;
	struct port present;
	u32 dtype; /* in the file */
	struct state_pair *state;
};

/**
 * struct decoder - one import of the model
 * @past: tokens that it takes the cache to have
 * @tokens: new ones
 * @misfits: an operator of the model refused those two sizes
 * @caches: in the order of the inputs
 * @cache_count: their number
 * @start: the scalar that stands for @past when it runs
 */
struct decoder {
	s64 past;
	s64 tokens;
	bool misfits;
	struct cache *caches;
	u32 cache_count;
	struct value *start;
};

/* Buckets read 1, 2, 4 tokens and so on. */
u32 count_chunks(const struct vn_compile_options *options);
/* Whether @graph failed only as its export cannot join several tokens to a past. */
bool takes_single_tokens(const struct graph *graph);
/* For @graph's bucket, before it is imported. */
void start_decoder(struct graph *graph);
/* Sets up the probe of @graph, to be taken through the passes so far. */
void start_probe(struct graph *probe, const struct graph *graph);

/* Leaves out what only the logits of the earlier tokens need. */
void keep_last_token(struct graph *graph);
/* Lets each attention read its keys and values from state, which it first adds the new ones to. */
void keep_caches(struct graph *graph);
/* Once both have been through the above, computes what differs between them from the start. */
void follow_positions(struct graph *graph, const struct graph *probe);

#endif
