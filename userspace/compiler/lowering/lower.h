/* SPDX-License-Identifier: MIT */
#ifndef VN_LOWER_H
#define VN_LOWER_H

#include "compiler/lowering/emit.h"
#include "compiler/lowering/tensor.h"

/* Completes value->tensor, by instructions or as a view. Constant inputs give a constant. */
void lower_value(struct graph *graph, struct value *value);

bool has_constant_inputs(const struct value *value);
/* Gives @value a storage of its own, laid out as tensor_new() does. */
const struct tensor *place_value(struct graph *graph, struct value *value,
				 const struct tensor *like);
/* If all that follows is a transposition of the leading axes, as after attention, in that order. */
const struct tensor *place_for_consumer(struct graph *graph, struct value *value);
/* An optional vector of @length, which @value broadcasts to. */
struct operand vector_operand(struct graph *graph, const struct value *value, s64 length);

void find_homes(struct graph *graph);
/* Puts @value, which has just been placed as @like is, into its home if it fits there. */
void move_home(struct graph *graph, struct value *value, const struct tensor *like);
void lower_concat(struct graph *graph, struct value *value);

struct vneuron_epilogue epilogue_of(const struct value *value);
void lower_matmul(struct graph *graph, struct value *value);
void lower_attention(struct graph *graph, struct value *value);
void lower_conv(struct graph *graph, struct value *value);
void lower_byte_product(struct graph *graph, struct value *value);
void lower_pool(struct graph *graph, struct value *value);

/* [N, C, H, W] as the chip's [N, H, W, C]. */
struct tensor image_of(struct graph *graph, const struct tensor *tensor);
/* The same as a matrix, with a row for each pixel. */
struct operand pixel_rows(struct graph *graph, const struct tensor *tensor);
/* A convolution's image, rounded as its flags say, for an instruction that takes none. */
struct tensor rounded_image(struct graph *graph, const struct value *conv);
/* [G * OC, IC, KH, KW] as [G, KH * KW * IC, OC], where @filters has the channels last already. */
struct tensor filter_matrices(struct graph *graph, const struct tensor *filters, s64 groups);
/* Like place_value(), with the channels last. */
const struct tensor *place_image(struct graph *graph, struct value *value);
/* A convolution's residual, if it has one, as [N, H, W, C]. */
struct operand residual_image(struct graph *graph, const struct value *conv);

/* The size of tile that suits @conv, or 0 if it is better done directly. */
int winograd_tile(const struct graph *graph, const struct value *conv);
/* @panels are the filters, packed for the direct way. */
void lower_winograd(struct graph *graph, struct value *conv, const struct tensor *panels, int tile);

#endif
