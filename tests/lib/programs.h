/* SPDX-License-Identifier: MIT */
/* Tiny programs, in the slots of a compiled model with one input and one output. */
#ifndef TEST_PROGRAMS_H
#define TEST_PROGRAMS_H

#include "model/vneff.h"

enum { SLOT_INPUT = VNEFF_FIRST_TENSOR_SLOT, SLOT_OUTPUT, SLOTS };

/* Elements of the input and the output, for all but the dense layer. */
#define LENGTH 64
#define BYTES (LENGTH * sizeof(float))

struct program {
	struct vneuron_instruction instructions[2];
	u32 count;
	u64 slot_sizes[SLOTS];
};

/* output = input + input */
struct program doubling_program(void);
/* Doubles, then does so 2^40 times more in instruction 1: only an interruption ends it. */
struct program endless_program(void);
/* Doubles, then in instruction 1 sets output[i] = input[input[i]], as int32. */
struct program lookup_program(void);
/* softmax(input x constants), large enough to be cut into many tiles. */
struct program dense_program(void);

/* For the initialiser of a struct vneff. */
#define RECORDS(table, count, array) .table = (array), .count = ARRAY_SIZE(array)
#define ONE_RECORD(table, count, ...) \
	.table = &(__typeof__(*(struct vneff){}.table)){ __VA_ARGS__ }, .count = 1

/* The file of any tables, sound or not. */
int vneff_descriptor(struct vneff *model, const void *weights);
struct vn_blob vneff_bytes(struct vneff *model, const void *weights);
/* A .vneff with the ports "x" and "y" and the labels "first" and "second". */
struct vn_blob make_vneff(struct program program);

void fill_ramp(float *values, size_t count, float start);
/* Values within [-1, 1) whose sums round, so that their order shows. */
void fill_noise(float *values, size_t count);
bool is_doubled_ramp(const float *values, float start);

#endif
