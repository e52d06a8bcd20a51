/* SPDX-License-Identifier: MIT */
/*
 * The bytes of a constant. A weight's lie in the model's file. A folded one's are only a
 * recipe until somebody reads them, and most are first read as they are written out. Its
 * key, a hash of that recipe, says whether a model has it already. So a weight is packed
 * once for all buckets, or not at all for a borrower, and few are in memory at a time.
 */
#ifndef VN_CONTENTS_H
#define VN_CONTENTS_H

#include "compiler/graph/graph.h"

struct key {
	u8 bytes[16];
};

/* The least and the greatest magnitude among some numbers, but for zero. A NaN counts as infinity. */
struct magnitudes {
	float least;
	float greatest;
};

/**
 * struct contents - what a constant holds
 * @graph: that made it, and that fails if there is no memory for it
 * @size: in bytes
 * @given: bytes that are somebody else's, at any alignment, or NULL
 * @mapped: those are pages of a file
 * @made: bytes that are ours, or NULL
 * @recipe: the steps that make them, unless they were made at once
 * @last_step: of those
 * @depth: the longest chain of recipes that ends here
 * @readers: see contents_want(): the file, and the steps of the recipes that it needs
 * @times_forgotten: see contents_forget()
 * @has_key: whether @key has been worked out
 * @key: see contents_key()
 * @compared_with: another weight, once look_up_rows() has asked whether it is its transposition
 * @is_its_transposition: the answer
 * @magnitudes: zeroes, until magnitudes_of() has been asked
 */
struct contents {
	struct graph *graph;
	u64 size;
	const void *given;
	bool mapped;
	void *made;
	struct recipe_step *recipe;
	struct recipe_step *last_step;
	u32 depth;
	u32 readers;
	u32 times_forgotten;
	bool has_key;
	struct key key;
	const struct contents *compared_with;
	bool is_its_transposition;
	struct magnitudes magnitudes;
};

struct contents *contents_over(struct graph *graph, const void *data, u64 size, bool mapped);
/* Zeroes, until the next two write to it. */
struct contents *contents_to_make(struct graph *graph, u64 size);

/* Writes operand 0 of @code from the others. It must depend on nothing but those and code->insn. */
typedef void compute_fn(struct graph *graph, const struct instruction *code, u8 **operands);
void contents_compute(struct graph *graph, const struct instruction *code, compute_fn *compute);
/* Likewise, but perhaps later or never. */
void contents_defer(struct graph *graph, const struct instruction *code, compute_fn *compute);

/* At any alignment. NULL if memory has run out. */
const void *contents_bytes(struct contents *contents);
/* After a mere look at them: may free the bytes, if they can be made again. */
void contents_forget(struct contents *contents);
/* After reading all of a weight, or the whole file would come to count as our memory. */
void contents_drop_pages(const struct contents *contents);
/* Equal keys mean equal bytes. */
struct key contents_key(struct contents *contents);

/*
 * For the file. It says what it wants, then takes the bytes of each and releases them, and what
 * nobody else will read is freed. No other call may follow the first take.
 */
void contents_want(struct contents *contents);
const void *contents_take(struct contents *contents);
void contents_release(struct contents *contents);

#endif
