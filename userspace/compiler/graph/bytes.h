/* SPDX-License-Identifier: MIT */
/*
 * Quantised tensors, and their products. Such a product is a MATMUL or a CONV with the flag
 * VNEURON_DOT_BYTES, of unsigned bytes on the left and signed ones on the right. Its sums gain
 * the offsets, and then go through the stages that &struct vneuron_byte_conv lists.
 */
#ifndef VN_BYTES_H
#define VN_BYTES_H

#include "compiler/graph/compose.h"

/* 255 * 255 * this is under 2^24, so float32 has such sums exactly. */
#define EXACT_TERMS 256

/* Int8 or uint8 that count from a zero point, which is optional. */
struct bytes {
	struct value *codes;
	struct value *zero;
};

/* The inputs of VNEURON_FN_QUANTIZE, and of _DEQUANTIZE. */
enum { IN_REALS, IN_DIVISOR, IN_ZERO };
enum { IN_FACTOR, IN_CODES };

/* In these two the scale and the zero point, which is optional, broadcast to @x. */
struct value *quantized_to(struct graph *g, u32 dtype, struct value *x, struct value *scale,
			   struct value *zero);
/* Whether @value is such a one, to uint8, and with constants of one element. */
bool is_plain_quantization(const struct value *value, float *scale, float *zero);
/* Float32. Without a @scale, it is 1. */
struct value *reals_of(struct graph *g, struct bytes x, struct value *scale);

/*
 * These give the sums as int32, or as float32, which may round once they pass 2^24. The zero
 * point on the left is one number, and that on the right one or one for each output.
 * @bias is an optional int32 vector.
 */
struct value *multiply_bytes(struct graph *g, u32 dtype, struct bytes rows, struct bytes matrix,
			     struct value *bias);
struct value *convolve_bytes(struct graph *g, u32 dtype, struct bytes image, struct bytes filters,
			     struct value *bias, s64 groups, const struct slide slide[2]);
/* Whether such filters would leave most of the chip's words and panels empty. */
bool are_thin(const struct value *filters, s64 groups);

#endif
