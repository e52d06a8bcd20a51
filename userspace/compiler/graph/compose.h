/* SPDX-License-Identifier: MIT */
/* Shorthand for the builders, and common combinations of them. */
#ifndef VN_COMPOSE_H
#define VN_COMPOSE_H

#include "compiler/graph/build.h"

#define DEFINE_UNARY(name, function)                                       \
	static inline struct value *name(struct graph *g, struct value *x) \
	{                                                                  \
		return build_unary(g, VNEURON_FN_##function, x);           \
	}
#define DEFINE_BINARY(name, function)                                                       \
	static inline struct value *name(struct graph *g, struct value *a, struct value *b) \
	{                                                                                   \
		return build_binary(g, VNEURON_FN_##function, a, b);                        \
	}

DEFINE_UNARY(negative, NEG)
DEFINE_UNARY(magnitude, ABS)
DEFINE_UNARY(square_root, SQRT)
DEFINE_UNARY(exponential, EXP)
DEFINE_UNARY(logarithm, LOG)
DEFINE_UNARY(sigmoid, SIGMOID)
DEFINE_BINARY(add, ADD)
DEFINE_BINARY(subtract, SUB)
DEFINE_BINARY(multiply, MUL)
DEFINE_BINARY(divide, DIV)
DEFINE_BINARY(minimum, MIN)
DEFINE_BINARY(maximum, MAX)
DEFINE_BINARY(both, MIN)
DEFINE_BINARY(either, MAX)
DEFINE_BINARY(equal, EQUAL)
DEFINE_BINARY(less, LESS)
DEFINE_BINARY(at_most, LESS_EQUAL)

/* A scalar of the type of @x. */
static inline struct value *like(struct graph *g, const struct value *x, float number)
{
	return constant_scalar(g, dtype_of(x), number);
}

static inline struct value *integer(struct graph *g, s64 number)
{
	return constant_of_integers(g, VNEURON_DTYPE_INT64, &(struct shape){}, &number);
}

static inline struct value *plus(struct graph *g, struct value *x, float number)
{
	return number == 0 ? x : add(g, x, like(g, x, number));
}

static inline struct value *times(struct graph *g, struct value *x, float number)
{
	return number == 1 ? x : multiply(g, x, like(g, x, number));
}

static inline struct value *reciprocal(struct graph *g, struct value *x)
{
	return divide(g, like(g, x, 1), x);
}

static inline struct value *is_false(struct graph *g, struct value *x)
{
	return equal(g, x, like(g, x, 0));
}

static inline struct value *is_negative(struct graph *g, struct value *x)
{
	return less(g, x, like(g, x, 0));
}

static inline struct value *is_nan(struct graph *g, struct value *x)
{
	return is_false(g, equal(g, x, x));
}

static inline struct value *as_float32(struct graph *g, struct value *x)
{
	return build_cast(g, x, VNEURON_DTYPE_FLOAT32);
}

static inline struct value *as_int64(struct graph *g, struct value *x)
{
	return build_cast(g, x, VNEURON_DTYPE_INT64);
}

static inline struct value *as_scalar(struct graph *g, struct value *x)
{
	return build_reshape(g, x, (struct shape){});
}

static inline struct value *part_of(struct graph *g, struct value *x, int axis, s64 start,
				    s64 count)
{
	return build_slice(g, x, axis, start, count, 1);
}

static inline struct value *sum_over(struct graph *g, struct value *x, u32 axes)
{
	return build_reduce(g, VNEURON_FN_ADD, x, axes);
}

/* Whether @condition is a constant, and true throughout. */
bool is_always(struct graph *g, struct value *condition);
/* x function other, where only @other may broadcast. */
struct value *apply_onto(struct graph *g, u32 function, struct value *x, struct value *other);

static inline struct value *plus_optional(struct graph *g, struct value *x, struct value *other)
{
	return other ? apply_onto(g, VNEURON_FN_ADD, x, other) : x;
}

/* |x|^p, and the p-th root. */
struct value *magnitude_to(struct graph *g, struct value *x, s64 p);
struct value *root_of(struct graph *g, struct value *x, s64 p);
/* As build_matmul(), but for integers too, and with NumPy's rules for vectors. */
struct value *product_of(struct graph *g, struct value *a, struct value *b);
/* Likewise, with the flags of a MATMUL, which count if @b is a matrix of quantised weights. */
struct value *product_in_bytes(struct graph *g, struct value *a, struct value *b, u32 flags);

/* The int64 vector start, start + step, and so on. */
struct value *counting(struct graph *g, s64 count, s64 start, s64 step);
/* A vector, shaped to broadcast along @axis of a tensor of @rank axes. */
struct value *along_axis(struct graph *g, struct value *vector, int axis, int rank);
/* Each element's position along @axis of @x, shaped likewise. */
struct value *positions(struct graph *g, const struct value *x, int axis);

/* Puts the axes of @sizes in the place of those from @first up to @end. */
struct value *regroup(struct graph *g, struct value *x, int first, int end, struct shape sizes);
struct value *merge_axes(struct graph *g, struct value *x, int first, int end);

static inline struct value *flattened(struct graph *g, struct value *x)
{
	return merge_axes(g, x, 0, rank_of(x));
}

struct value *move_axis(struct graph *g, struct value *x, int from, int to);
/* One position of @axis, without that axis. */
struct value *item_of(struct graph *g, struct value *x, int axis, s64 index);
struct value *reversed(struct graph *g, struct value *x, int axis);
/* Adds copies of the scalar @fill at both ends of @axis. A negative count cuts. */
struct value *padded(struct graph *g, struct value *x, int axis, s64 before, s64 after,
		     struct value *fill);

/* Where the @k largest, or smallest, are along @axis: best first, and equals in order. */
struct value *top_positions(struct graph *g, struct value *x, int axis, s64 k, bool largest);

#endif
