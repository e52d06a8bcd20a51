// SPDX-License-Identifier: MIT
#include <string.h>

#include "compiler/onnx/ops/convolution.h"

struct list filter_sizes(struct node *node, const struct value *filters)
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

struct value *with_bias(struct node *node, struct value *y)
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

const struct onnx_operator convolution_operators[] = {
	{ "Conv", conv, 2, 3, .widens = true },
	{},
};
