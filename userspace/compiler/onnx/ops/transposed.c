// SPDX-License-Identifier: MIT
/* ConvTranspose: each pixel spreads over a window of the result, and the windows are summed. */
#include "compiler/onnx/ops/convolution.h"

/* What the node adds at the ends of one axis of the whole result. Mostly it cuts. */
struct margins {
	s64 before;
	s64 after;
};

struct spreading {
	struct value *x;
	struct value *filters;
	s64 groups;
	int rank;
	struct vneuron_window window[MAX_WINDOW_RANK];
	struct margins margins[MAX_WINDOW_RANK];
};

static s64 whole_size(const struct vneuron_window *window)
{
	return (window->input - 1LL) * window->stride + window_reach(window);
}

static struct margins margins_of(struct node *node, const struct windows *windows, int axis)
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
		excess = whole_size(window) + added - size;
		before = excess < 0 ? 0 : (excess + (windows->auto_pad != PAD_SAME_UPPER)) / 2;
		after = excess - before;
	}
	return (struct margins){ -before, added - after };
}

static struct value *with_margins(struct graph *g, struct value *x, int axis,
				  struct margins margins)
{
	return padded(g, x, axis, margins.before, margins.after, like(g, x, 0));
}

/* Adds up [outer, inputs * taps, inner] into [outer, outputs, inner], where the windows overlap. */
static struct value *overlap_add(struct graph *g, struct value *x,
				 const struct vneuron_window *window)
{
	s64 outputs = whole_size(window);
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

/* Gives the channels last. */
static struct value *spread_by_sums(struct graph *g, const struct spreading *op)
{
	struct value *y = contributions(g, op->x, op->filters, op->groups);

	for (int axis = 0; axis < op->rank && !g->err; axis++) {
		struct shape done = shape_prefix(*shape_of(y), 1 + axis), rest = {};

		shape_append_axes(&rest, shape_of(y), 3 + axis, rank_of(y));
		y = build_reshape(g, y,
				  SHAPE(shape_volume(&done),
					dim_of(y, 1 + axis) * dim_of(y, 2 + axis),
					shape_volume(&rest)));
		y = with_margins(g, overlap_add(g, y, &op->window[axis]), 1, op->margins[axis]);
		y = regroup(g, regroup(g, y, 2, 3, rest), 0, 1, done);
	}
	return y;
}

/*
 * Where a window is a whole number of strides, each stride of the result is an ordinary
 * convolution's pixel, whose channels hold its phases. Nothing is left to be added up.
 */
struct phases {
	s64 count;
	struct slide slide;
	struct margins margins; /* that remain, since the slide leaves out whole strides */
};

/* Or windows that lie mostly outside a small image would cost more than the sums. */
#define MAX_PIXELS_PER_INPUT 2

static bool find_phases(const struct spreading *op, struct phases plane[2])
{
	bool overlaps = false;
	s64 pixels = 1;

	if (op->rank > 2)
		return false;
	plane[0] = (struct phases){ 1, no_slide(1) };
	for (int axis = 0; axis < op->rank; axis++) {
		const struct vneuron_window *window = &op->window[axis];
		struct margins margins = op->margins[axis];
		s64 stride = window->stride, taps = window->size / stride;
		s64 skipped = clamp_t(s64, -margins.before / stride, 0, taps - 1);
		s64 dropped = clamp_t(s64, -margins.after / stride, 0, taps - 1);
		s64 outputs = window->input + taps - 1 - skipped - dropped;

		if (window->dilation != 1 || window->size % stride || outputs < 1)
			return false;
		plane[2 - op->rank + axis] = (struct phases){
			stride,
			{ { window->input, taps, 1, 1, taps - 1 - skipped }, outputs },
			{ margins.before + skipped * stride, margins.after + dropped * stride },
		};
		overlaps |= taps > 1;
		pixels *= outputs;
	}
	return overlaps &&
	       pixels <= MAX_PIXELS_PER_INPUT * shape_span(shape_of(op->x), 2, rank_of(op->x));
}

/* Gives the channels last. */
static struct value *spread_by_phases(struct graph *g, const struct spreading *op,
				      const struct phases plane[2])
{
	const struct slide slide[] = { plane[0].slide, plane[1].slide };
	s64 batch = dim_of(op->x, 0), channels = dim_of(op->x, 1), each = dim_of(op->filters, 1);
	struct value *w, *y;

	w = build_reshape(g, op->filters,
			  SHAPE(op->groups, channels / op->groups, each, slide[0].window.size,
				plane[0].count, slide[1].window.size, plane[1].count));
	w = build_transpose(g, reversed(g, reversed(g, w, 3), 5), (int[]){ 0, 4, 6, 2, 1, 3, 5 });
	y = build_reshape(g, op->x,
			  SHAPE(batch, channels, slide[0].window.input, slide[1].window.input));
	y = build_conv(g, y, merge_axes(g, w, 0, 4), op->groups, slide);

	y = regroup(g, y, 1, 2, SHAPE(op->groups, plane[0].count, plane[1].count, each));
	y = build_transpose(g, y, (int[]){ 0, 5, 2, 6, 3, 1, 4 });
	y = build_reshape(g, y,
			  SHAPE(batch, slide[0].outputs * plane[0].count,
				slide[1].outputs * plane[1].count, op->groups * each));
	y = with_margins(g, with_margins(g, y, 1, plane[0].margins), 2, plane[1].margins);
	return op->rank == 1 ? item_of(g, y, 1, 0) : y;
}

static struct value *conv_transpose(struct node *node)
{
	struct value *x = node->in[0], *filters = node->in[1], *y;
	struct list sizes = filter_sizes(node, filters);
	struct windows windows = read_windows(node, &sizes);
	struct spreading op = { x, filters, integer_attribute(node, "group", 1), windows.rank };
	struct graph *g = node->graph;
	struct phases plane[2];

	for (int axis = 0; axis < op.rank && !g->err; axis++) {
		op.window[axis] = windows.slide[axis].window;
		op.margins[axis] = margins_of(node, &windows, axis);
	}
	if (g->err)
		return NULL;
	if (op.groups < 1 || op.groups > dim_of(x, 1) || dim_of(x, 1) % op.groups ||
	    dim_of(filters, 0) != dim_of(x, 1))
		return refuse_groups(g, x, filters, op.groups);

	y = find_phases(&op, plane) ? spread_by_phases(g, &op, plane) : spread_by_sums(g, &op);
	return with_bias(node, move_axis(g, y, rank_of(y) - 1, 1));
}

const struct onnx_operator transposed_operators[] = {
	{ "ConvTranspose", conv_transpose, 2, 3, .widens = true },
	{},
};
