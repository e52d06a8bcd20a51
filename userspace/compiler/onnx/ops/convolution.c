// SPDX-License-Identifier: MIT
#include <string.h>

#include "compiler/onnx/ops/convolution.h"

static struct list filter_sizes(struct node *node, const struct value *filters)
{
	struct list stated = list_attribute(node, "kernel_shape"), sizes = { .given = true };

	for (int axis = 2; axis < rank_of(filters); axis++)
		sizes.item[sizes.count++] = dim_of(filters, axis);
	if (rank_of(filters) != rank_of(node->in[0]) ||
	    (stated.given && memcmp(stated.item, sizes.item, sizeof(sizes.item)) != 0))
		graph_invalid(node->graph,
			      "weights of shape %s do not fit its kernel_shape, or an input of %s",
			      shape_text(shape_of(filters)).s, shape_text(shape_of(node->in[0])).s);
	return sizes;
}

struct windows filter_windows(struct node *node, const struct value *filters)
{
	struct list sizes = filter_sizes(node, filters);
	struct windows windows = read_windows(node, &sizes);

	fit_windows(node, &windows, false);
	return windows;
}

static struct value *convolve_plane(struct graph *g, const struct convolution *conv,
				    const struct slide slide[2])
{
	if (conv->dtype)
		return convolve_bytes(g, conv->dtype, conv->x, conv->filters, conv->bias,
				      conv->groups, slide);
	return build_conv(g, conv->x.codes, conv->filters.codes, conv->groups, slide);
}

/* A sum of two-dimensional convolutions, one for each plane of the filters. */
static struct value *convolve_volume(struct graph *g, struct convolution conv,
				     const struct windows *windows)
{
	struct value *x = conv.x.codes, *filters = conv.filters.codes, *sum = NULL;
	struct value *fill = conv.x.zero ? as_scalar(g, conv.x.zero) : like(g, x, 0);

	for (s64 tap = 0; tap < dim_of(filters, 2) && !g->err; tap++) {
		struct value *planes = tap_of(g, x, windows, 0, tap, fill);

		conv.x.codes = merge_axes(g, move_axis(g, planes, 2, 1), 0, 2);
		conv.filters.codes = item_of(g, filters, 2, tap);
		planes = convolve_plane(g, &conv, windows->slide + 1);
		sum = sum ? add(g, planes, sum) : planes;
		conv.bias = NULL;
	}
	return move_axis(g, regroup(g, sum, 0, 1, SHAPE(dim_of(x, 0), windows->slide[0].outputs)),
			 1, 2);
}

struct value *convolve(struct graph *g, struct convolution conv, const struct windows *windows)
{
	if (windows->rank == 3)
		return convolve_volume(g, conv, windows);
	if (windows->rank == 2)
		return convolve_plane(g, &conv, windows->slide);
	/* One axis is the width of an image that is one pixel high. */
	conv.x.codes = regroup(g, conv.x.codes, 2, 2, SHAPE(1));
	conv.filters.codes = regroup(g, conv.filters.codes, 2, 2, SHAPE(1));
	return item_of(g,
		       convolve_plane(g, &conv, (struct slide[]){ no_slide(1), windows->slide[0] }),
		       2, 0);
}

static struct value *with_bias(struct node *node, struct value *y)
{
	struct value *bias = optional_input(node, 2);

	if (!bias)
		return y;
	return apply_onto(node->graph, VNEURON_FN_ADD, y,
			  along_axis(node->graph, bias, 1, rank_of(y)));
}

static struct value *conv(struct node *node)
{
	struct windows windows = filter_windows(node, node->in[1]);
	struct convolution reals = { { node->in[0] },
				     { node->in[1] },
				     .groups = integer_attribute(node, "group", 1) };

	return with_bias(node, convolve(node->graph, reals, &windows));
}

/* Adds up [outer, inputs * taps, inner] into [outer, outputs, inner], where the windows overlap. */
static struct value *overlap_add(struct graph *g, struct value *x,
				 const struct vneuron_window *window)
{
	s64 outputs = (window->input - 1LL) * window->stride + window_reach(window);
	struct value *places;

	if (window->stride == window->size && window->dilation == 1)
		return x;
	places = add(g, along_axis(g, counting(g, window->input, 0, window->stride), 0, 2),
		     counting(g, window->size, 0, window->dilation));
	return build_scatter(g, VNEURON_FN_ADD,
			     build_filled(g, dtype_of(x),
					  SHAPE(dim_of(x, 0), outputs, dim_of(x, 2)), 0),
			     along_axis(g, places, 1, 3), x, 1);
}

/* What each pixel gives each tap, as [N, I1, K1, I2, K2, ..., C]. */
static struct value *contributions(struct graph *g, struct value *x, struct value *filters,
				   s64 groups)
{
	int rank = rank_of(x) - 2, order[MAX_RANK] = {};
	struct shape shape = SHAPE(dim_of(x, 0));
	s64 inputs = dim_of(x, 1) / groups;
	struct value *rows, *y;

	rows = regroup(g, move_axis(g, x, 1, rank + 1), rank + 1, rank + 2, SHAPE(groups, inputs));
	rows = move_axis(g, merge_axes(g, rows, 0, rank + 1), 1, 0);
	y = merge_axes(g, move_axis(g, filters, 1, rank + 1), 1, rank + 2);
	y = build_matmul(g, rows, regroup(g, y, 0, 1, SHAPE(groups, inputs)));
	y = regroup(g, y, 2, 3,
		    SHAPE(shape_span(shape_of(filters), 2, rank + 2), dim_of(filters, 1)));

	shape_append_axes(&shape, shape_of(x), 2, rank + 2);
	shape_append_axes(&shape, shape_of(filters), 2, rank + 2);
	shape_append(&shape, groups * dim_of(filters, 1));
	for (int axis = 0; axis < rank; axis++) {
		order[1 + 2 * axis] = 1 + axis;
		order[2 + 2 * axis] = 1 + rank + axis;
	}
	order[1 + 2 * rank] = 1 + 2 * rank;
	return build_transpose(g, build_reshape(g, move_axis(g, y, 0, 2), shape), order);
}

/* Cuts an axis of the whole result, which is @x's axis 1, to what the node asks for. */
static struct value *crop(struct node *node, struct value *x, const struct windows *windows,
			  int axis)
{
	struct list extra = list_attribute(node, "output_padding");
	struct list wanted = list_attribute(node, "output_shape");
	const struct vneuron_window *window = &windows->slide[axis].window;
	s64 added = window_item(node, &extra, windows->rank, axis, 0);
	s64 before = window->pad, after = windows->pad_after[axis], size, excess;

	if (wanted.given || windows->auto_pad >= PAD_SAME_UPPER) {
		/* Some exporters start the shape with N and C. */
		int skipped = wanted.count == windows->rank + 2 ? 2 : 0;

		size = wanted.given ? window_item(node, &wanted, skipped + windows->rank,
						  skipped + axis, 1) :
				      (s64)window->input * window->stride;
		excess = dim_of(x, 1) + added - size;
		before = excess < 0 ? 0 : (excess + (windows->auto_pad != PAD_SAME_UPPER)) / 2;
		after = excess - before;
	}
	return padded(node->graph, x, 1, -before, added - after, like(node->graph, x, 0));
}

static struct value *conv_transpose(struct node *node)
{
	struct value *x = node->in[0], *filters = node->in[1], *y;
	struct list sizes = filter_sizes(node, filters);
	struct windows windows = read_windows(node, &sizes);
	s64 groups = integer_attribute(node, "group", 1);
	struct graph *g = node->graph;
	struct shape done;

	if (g->err)
		return NULL;
	if (groups < 1 || groups > dim_of(x, 1) || dim_of(x, 1) % groups ||
	    dim_of(filters, 0) != dim_of(x, 1))
		return refuse_groups(g, x, filters, groups);

	y = contributions(g, x, filters, groups);
	for (int axis = 0; axis < windows.rank && !g->err; axis++) {
		struct shape rest = {};

		done = shape_prefix(*shape_of(y), 1 + axis);
		shape_append_axes(&rest, shape_of(y), 3 + axis, rank_of(y));
		y = build_reshape(g, y,
				  SHAPE(shape_volume(&done),
					dim_of(y, 1 + axis) * dim_of(y, 2 + axis),
					shape_volume(&rest)));
		y = crop(node, overlap_add(g, y, &windows.slide[axis].window), &windows, axis);
		y = regroup(g, regroup(g, y, 2, 3, rest), 0, 1, done);
	}
	return with_bias(node, move_axis(g, y, rank_of(y) - 1, 1));
}

const struct onnx_operator convolution_operators[] = {
	{ "Conv", conv, 2, 3, .widens = true },
	{ "ConvTranspose", conv_transpose, 2, 3, .widens = true },
	{},
};
