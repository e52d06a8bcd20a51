// SPDX-License-Identifier: MIT
#include <math.h>

#include "compiler/onnx/ops/windows.h"

static struct windows pool_windows(struct node *node)
{
	struct list sizes = list_attribute(node, "kernel_shape");
	struct windows windows = read_windows(node, &sizes);

	fit_windows(node, &windows, integer_attribute(node, "ceil_mode", 0));
	return windows;
}

/* Along one axis, whose neighbours are merged into the chip's channels and width. */
static struct value *pool_axis(struct graph *g, u32 function, struct value *x, int axis,
			       struct slide slide)
{
	struct shape shape = *shape_of(x);
	s64 inner = shape_span(&shape, axis + 1, shape.rank);

	x = build_reshape(g, x,
			  SHAPE(shape.dim[0], shape_span(&shape, 1, axis), shape.dim[axis], inner));
	shape.dim[axis] = slide.outputs;
	return build_reshape(g,
			     build_pool(g, function, x, (struct slide[]){ slide, no_slide(inner) }),
			     shape);
}

static struct value *pool(struct graph *g, u32 function, struct value *x,
			  const struct windows *windows)
{
	if (windows->rank == 2)
		return build_pool(g, function, x, windows->slide);
	for (int axis = 0; axis < windows->rank; axis++)
		x = pool_axis(g, function, x, 2 + axis, windows->slide[axis]);
	return x;
}

/* The taps of @window that fall before @position, when the first falls on @start. */
static s64 taps_before(const struct vneuron_window *window, s64 start, s64 position)
{
	return clamp_t(s64, DIV_ROUND_UP(position - start, (s64)window->dilation), 0, window->size);
}

/* How many taps each window along @axis averages. */
static struct value *tap_counts(struct graph *g, const struct windows *windows, int axis,
				bool with_pads)
{
	const struct vneuron_window *window = &windows->slide[axis].window;
	s64 outputs = windows->slide[axis].outputs;
	s64 *counts = graph_alloc_constant(g, outputs, sizeof(s64));
	s64 low = with_pads ? -(s64)window->pad : 0;
	s64 high = window->input + (with_pads ? windows->pad_after[axis] : 0);

	for (s64 output = 0; counts && output < outputs; output++) {
		s64 start = output * window->stride - window->pad;

		counts[output] = taps_before(window, start, high) - taps_before(window, start, low);
	}
	return along_axis(g,
			  constant_of_integers(g, VNEURON_DTYPE_FLOAT32, &SHAPE(outputs), counts),
			  axis, windows->rank);
}

static struct value *average_pool(struct node *node)
{
	bool with_pads = integer_attribute(node, "count_include_pad", 0);
	struct windows windows = pool_windows(node);
	struct graph *g = node->graph;
	struct value *counts = like(g, node->in[0], 1);

	for (int axis = 0; axis < windows.rank && !g->err; axis++)
		counts = multiply(g, counts, tap_counts(g, &windows, axis, with_pads));
	return divide(g, pool(g, VNEURON_FN_ADD, node->in[0], &windows), counts);
}

static struct value *norm_pool(struct node *node)
{
	struct windows windows = pool_windows(node);
	s64 p = integer_attribute(node, "p", 2);
	struct graph *g = node->graph;

	return root_of(g, pool(g, VNEURON_FN_ADD, magnitude_to(g, node->in[0], p), &windows), p);
}

/* Each element's number in @x, whose spatial axes may count in column-major order. */
static struct value *element_numbers(struct graph *g, const struct value *x, bool column_major)
{
	const struct shape *shape = shape_of(x);
	struct value *numbers = integer(g, 0);

	for (int axis = 0; axis < shape->rank; axis++) {
		s64 step = column_major && axis >= 2 ? shape_span(shape, 2, axis) :
						       shape_span(shape, axis + 1, shape->rank);

		numbers = add(g, numbers,
			      along_axis(g, counting(g, shape->dim[axis], 0, step), axis,
					 shape->rank));
	}
	return numbers;
}

/* Goes through the taps an axis at a time, the last first, so that the first of equals wins. */
static struct value *places_of_maxima(struct graph *g, struct value *x,
				      const struct windows *windows, bool column_major)
{
	struct value *places = element_numbers(g, x, column_major), *lowest = like(g, x, -INFINITY);

	for (int axis = windows->rank; axis--;) {
		struct value *best = tap_of(g, x, windows, axis, 0, lowest);
		struct value *where = tap_of(g, places, windows, axis, 0, integer(g, -1));

		for (s64 tap = 1; tap < windows->slide[axis].window.size && !g->err; tap++) {
			struct value *next = tap_of(g, x, windows, axis, tap, lowest);

			where = build_select(g,
					     either(g, less(g, best, next), is_negative(g, where)),
					     tap_of(g, places, windows, axis, tap, integer(g, -1)),
					     where);
			best = maximum(g, best, next);
		}
		x = best;
		places = where;
	}
	return places;
}

static struct value *max_pool(struct node *node)
{
	bool column_major = integer_attribute(node, "storage_order", 0);
	struct windows windows = pool_windows(node);
	struct graph *g = node->graph;
	struct value *x = as_float32(g, node->in[0]);

	if (!is_real(node->in[0]) && vneuron_dtype_size(dtype_of(node->in[0])) > 1)
		return graph_unsupported(
			g, "it takes floating point and 8-bit integers; cast its operand");
	if (node->proto->n_outputs > 1 && !g->err)
		node->out[1] = places_of_maxima(g, x, &windows, column_major);
	return build_cast(g, pool(g, VNEURON_FN_MAX, x, &windows), dtype_of(node->in[0]));
}

static struct value *max_unpool(struct node *node)
{
	struct list sizes = list_attribute(node, "kernel_shape"), wanted = list_input(node, 2);
	struct windows windows = read_windows(node, &sizes);
	struct value *x = node->in[0], *y;
	struct shape shape = shape_prefix(*shape_of(x), 2);
	struct graph *g = node->graph;

	for (int axis = 0; axis < windows.rank; axis++) {
		const struct vneuron_window *window = &windows.slide[axis].window;

		shape_append(&shape, (window->input - 1LL) * window->stride + window->size -
					     window->pad - windows.pad_after[axis]);
	}
	if (wanted.given)
		shape = shape_from(&wanted);
	if (!graph_check_shape(g, &shape))
		return NULL;
	y = build_scatter(g, VNEURON_FN_IDENTITY,
			  build_filled(g, dtype_of(x), SHAPE(shape_volume(&shape)), 0),
			  flattened(g, node->in[1]), flattened(g, x), 0);
	return build_reshape(g, y, shape);
}

static struct value *local_response_norm(struct node *node)
{
	float alpha = real_attribute(node, "alpha", 1e-4f),
	      beta = real_attribute(node, "beta", 0.75f);
	s64 size = integer_attribute(node, "size", 0);
	struct value *x = node->in[0], *sums;
	struct graph *g = node->graph;

	if (!require_rank(node, x, 2, MAX_RANK) || size < 1 || size > VNEURON_MAX_DEPTH)
		return graph_invalid(g, "its size is %lld", size);
	sums = pool_axis(g, VNEURON_FN_ADD, multiply(g, x, x), 1,
			 (struct slide){ { dim_of(x, 1), size, 1, 1, (size - 1) / 2 },
					 dim_of(x, 1) });
	sums = plus(g, times(g, sums, alpha / (float)size), real_attribute(node, "bias", 1));
	return multiply(g, x, build_with_scalar(g, VNEURON_FN_POW, sums, -beta));
}

const struct onnx_operator pooling_operators[] = {
	{ "AveragePool", average_pool, 1, 1, .widens = true },
	{ "LRN", local_response_norm, 1, 1, .widens = true },
	{ "LpPool", norm_pool, 1, 1, .widens = true },
	{ "MaxPool", max_pool, 1, 1 },
	{ "MaxUnpool", max_unpool, 2, 3 },
	{},
};
