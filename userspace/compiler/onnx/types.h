/* SPDX-License-Identifier: MIT */
/*
 * ONNX's types. One that the chip lacks may be carried in a wider one, or for float64 in a
 * narrower. Only the values that nodes give say what they stand for, so no builder needs to know.
 */
#ifndef VN_ONNX_TYPES_H
#define VN_ONNX_TYPES_H

#include "compiler/graph/compose.h"

enum {
	TYPE_FLOAT32 = 1,
	TYPE_UINT8 = 2,
	TYPE_INT32 = 6,
	TYPE_INT64 = 7,
	TYPE_FLOAT64 = 11,
	TYPE_UINT32 = 12,
	TYPE_UINT64 = 13,
	TYPE_INT4 = 22
};

struct onnx_type {
	const char *name;
	u32 dtype; /* that holds it; VNEURON_DTYPE_NONE if there is none, and then a @remedy */
	u8 bits;   /* if it is carried in another */
	bool is_signed;
	const char *remedy;
};

/* An unknown number has no name. */
const struct onnx_type *onnx_type(s64 number);
/* For the first opsets, which spell it out in capitals. 0 if it is unknown. */
s64 type_named(const char *name);
s64 type_of(const struct value *value);
/* These two fail the graph for a type that nothing holds. The second is what operators compute in. */
u32 stored_dtype(struct graph *graph, s64 type);
u32 import_dtype(struct graph *graph, s64 type);

static inline u32 dtype_if_supported(s64 type)
{
	return onnx_type(type)->dtype;
}

/* Of a type that NumPy has and the chip lacks, or else NULL. */
static inline const char *carried_name(s64 type)
{
	return onnx_type(type)->bits > 4 ? onnx_type(type)->name : NULL;
}

static inline bool is_uint64(const struct value *value)
{
	return value && value->stands_for == TYPE_UINT64;
}

/* The same elements, marked as @type. They must be in its range. */
struct value *typed_as(struct graph *graph, struct value *x, s64 type, bool rounded);
/* Brings integers into the range of @type, as its own arithmetic would have. */
struct value *wrapped_to(struct graph *graph, struct value *x, s64 type);
/* What ONNX's Cast gives. */
struct value *cast_to(struct graph *graph, struct value *x, s64 type);

/* Whether no rounding to float32 can have moved an element of @x past a whole number. */
bool is_clear_of_steps(const struct value *x);
void *refuse_rounded(struct graph *graph);

#endif
