/* SPDX-License-Identifier: MIT */
/*
 * Weights that the file has in fewer bits. In the graph they are float32 constants like any
 * other, which remember what they were made from. A product packs that, and so they are never made.
 */
#ifndef VN_NARROW_H
#define VN_NARROW_H

#include "compiler/graph/constant.h"

/**
 * struct narrow - a matrix, as (code - zero point) * scale
 * @codes: int8 or uint8, or 16-bit floating point with nothing else below
 * @scales: a matrix with one for each block
 * @zero_points: likewise; optional
 * @zero_point: if there are none
 * @block: its rows and columns
 * @bits: that a code takes
 */
struct narrow {
	struct tensor codes;
	struct tensor scales;
	struct tensor zero_points;
	int zero_point;
	s64 block[2];
	u32 bits;
};

static inline bool is_quantized(const struct narrow *narrow)
{
	return narrow->scales.storage;
}

/* For a constant that is all of such a matrix, or of its transposition. Otherwise no bits. */
struct narrow narrow_of(const struct value *value);
/* @result has just been cast from @source. */
void inherit_narrow(struct graph *graph, struct value *result, const struct value *source);
/* As constant_real(), without making the others. */
float sample_real(const struct value *constant, s64 index);

/* The bytes of @nibbles, each as two of @dtype and its low half first, as far as @shape goes. */
struct value *unpacked_nibbles(struct graph *graph, struct value *nibbles, u32 dtype,
			       struct shape shape);
/* @rest has all but the three matrices, which are constants. */
struct value *dequantized(struct graph *graph, const struct narrow *rest, struct value *codes,
			  struct value *scales, struct value *zero_points);

/* For recipes that read a narrow matrix. Opcodes from here on tell their keys apart. */
enum {
	RECIPE_UNPACK = 0x80,
	RECIPE_DEQUANTIZE,
	RECIPE_PACK_BLOCKS,
	RECIPE_QUANTIZE,
};

struct instruction narrow_recipe(struct graph *graph, u8 opcode, struct storage *result,
				 const struct narrow *narrow);

/* The same matrix, while the recipe is followed. */
struct narrow_reader {
	const struct vneuron_instruction *insn;
	u8 **operands;
};

enum narrow_part { PART_CODES, PART_SCALES, PART_ZERO_POINTS };

/* @count of a column's elements, from @row on; or for the other parts, the one of that block. */
void read_narrow(const struct narrow_reader *reader, enum narrow_part part, float *values, s64 row,
		 s64 column, u32 count);

#endif
