/* SPDX-License-Identifier: MIT */
/* Attention, and the rotation that tells it positions. */
#ifndef VN_ATTENTION_H
#define VN_ATTENTION_H

#include "compiler/graph/compose.h"

/**
 * struct attention - all float32, with leading axes that broadcast as a product's do
 * @queries: [..., T, D]
 * @keys: [..., D, S]
 * @values: [..., S, W]
 * @bias: optional, for the scores [..., T, S]
 * @lengths: optional integers [..., 1, 1]: how many of the keys there are
 * @band: of keys that a query sees. One that sees none gives zeroes.
 * @scale: of the scores
 * @cap: unless it is 0, a score becomes cap * tanh(score / cap)
 * @norm: VNEURON_NORM_SOFTMAX or _SOFTMAX_OR_ZERO
 * @masks: whether a bias of minus infinity counts as a key that is not seen
 */
struct attention {
	struct value *queries;
	struct value *keys;
	struct value *values;
	struct value *bias;
	struct value *lengths;
	struct band band;
	float scale;
	float cap;
	u32 norm;
	bool masks;
};

/* Exporters mask with this, or with anything below it. */
#define MASKING_BIAS (-1e4f)

/* The scores: scaled, then capped, then with the bias, and then as weights. */
#define ATTENTION_STAGES 4

/* Whether it can be one instruction. */
bool attention_fuses(const struct attention *attention);
/* With @stages to fill in, it is spelt out. */
struct value *build_attention(struct graph *g, struct attention attention, struct value **stages);

/* Adds minus infinity to @bias, which may be NULL, wherever a key is not @allowed. */
struct value *restricted(struct graph *g, struct value *bias, struct value *allowed);

/*
 * Turns pairs of elements by angles. Axis @side, of 2, tells the two of a pair apart.
 * The others broadcast to @pairs.
 */
struct value *rotated(struct graph *g, struct value *pairs, int side, struct value *cosines,
		      struct value *sines);

#endif
