/* SPDX-License-Identifier: MIT */
/*
 * Making the values of a graph. Each builder checks its operands and infers the
 * result's shape, and a result of constants is folded on the spot.
 */
#ifndef VN_BUILD_H
#define VN_BUILD_H

#include "compiler/graph/constant.h"

/* An array of values, and its length, as two arguments. */
#define INPUTS(...) \
	(struct value *[]){ __VA_ARGS__ }, (int)(sizeof((void *[]){ __VA_ARGS__ }) / sizeof(void *))

/* A window along one axis, and how many outputs it gives. */
struct slide {
	struct vneuron_window window;
	s64 outputs;
};

/* For a product that rounds its operands as the hardware's matrix engine would. */
static inline u32 rounding_flags(const struct graph *graph)
{
	if (graph->options->precision == VNEURON_DTYPE_FLOAT16)
		return VNEURON_ROUND_TO_FLOAT16;
	return graph->options->precision == VNEURON_DTYPE_BFLOAT16 ? VNEURON_ROUND_TO_BFLOAT16 : 0;
}

/* The last step of a builder, for what value_new() gave: folds it if it can. */
struct value *value_finish(struct graph *graph, struct value *value);

struct value *build_filled(struct graph *graph, u32 dtype, struct shape shape, float real);
struct value *build_reshape(struct graph *graph, struct value *x, struct shape shape);
struct value *build_view(struct graph *graph, struct value *x, const struct shape *shape,
			 struct axis_map map);
struct value *build_transpose(struct graph *graph, struct value *x, const int *order);
struct value *build_swap_axes(struct graph *graph, struct value *x, int a, int b);
struct value *build_expand(struct graph *graph, struct value *x, struct shape shape);
/* The caller has clamped these to the axis. */
struct value *build_slice(struct graph *graph, struct value *x, int axis, s64 start, s64 count,
			  s64 step);
struct value *build_concat(struct graph *graph, struct value *const *parts, int count, int axis);
struct value *build_gather(struct graph *graph, struct value *data, struct value *indices,
			   int axis);
/* These two take an index for each element, and the other axes as they are. */
struct value *build_pick(struct graph *graph, struct value *data, struct value *indices, int axis);
struct value *build_scatter(struct graph *graph, u32 function, struct value *data,
			    struct value *indices, struct value *updates, int axis);

struct value *build_unary(struct graph *graph, u32 function, struct value *x);
struct value *build_binary(struct graph *graph, u32 function, struct value *a, struct value *b);
/* With a number of x's type on the right. */
struct value *build_with_scalar(struct graph *graph, u32 function, struct value *x, float scalar);
struct value *build_cast(struct graph *graph, struct value *x, u32 dtype);
struct value *build_bitcast(struct graph *graph, struct value *x, u32 dtype);
/* Any function, with a result of any type. Its inputs are taken as they are. */
struct value *build_elementwise(struct graph *graph, u32 function, u32 dtype,
				struct value *const *in, int count);
struct value *build_with_scalars(struct graph *graph, u32 function, struct value *x, float alpha,
				 float beta);
/* The nearest numbers of a 16-bit type, as float32. */
struct value *build_rounding(struct graph *graph, struct value *x, u32 dtype);
struct value *build_clip(struct graph *graph, struct value *x, float low, float high);
struct value *build_select(struct graph *graph, struct value *condition, struct value *yes,
			   struct value *no);
/* in[0] * in[1] + in[2] * in[3] */
struct value *build_rotation(struct graph *graph, struct value *const in[4]);

/* @axes has a bit for each axis, which the result keeps with size 1. */
struct value *build_reduce(struct graph *graph, u32 function, struct value *x, u32 axes);
/* Of floating point. */
struct value *build_mean(struct graph *graph, struct value *x, u32 axes);
struct value *build_normalize(struct graph *graph, u32 norm, struct value *x, float epsilon);

/* Both have at least two axes. */
struct value *build_matmul(struct graph *graph, struct value *a, struct value *b);
struct value *build_conv(struct graph *graph, struct value *x, struct value *filters, s64 groups,
			 const struct slide slide[2]);
/* Those two before value_finish(), for operands of any type. */
struct value *new_matmul(struct graph *graph, struct value *const *in, int count);
struct value *new_conv(struct graph *graph, struct value *const *in, int count, s64 groups,
		       const struct slide slide[2]);
struct value *build_pool(struct graph *graph, u32 function, struct value *x,
			 const struct slide slide[2]);

/* False if the graph has failed, over this or before. */
bool require_same_type(struct graph *graph, const struct value *a, const struct value *b);
/* These fail the graph, and return NULL. */
struct value *refuse_product(struct graph *graph, const struct value *a, const struct value *b);
struct value *refuse_groups(struct graph *graph, const struct value *x, const struct value *filters,
			    s64 groups);

#endif
