// SPDX-License-Identifier: MIT
/* The layers of networks. They are spelt out in simple steps, which fusion puts together again. */
#include <string.h>

#include "compiler/onnx/node.h"

static struct value *matmul(struct node *node)
{
	struct value *a = node->in[0], *b = node->in[1], *product;
	bool a_is_vector = rank_of(a) == 1, b_is_vector = rank_of(b) == 1;
	struct graph *graph = node->graph;
	struct shape shape;
	int rank;

	if (!rank_of(a) || !rank_of(b))
		return graph_invalid(graph, "it cannot multiply a scalar");
	if (a_is_vector)
		a = build_reshape(graph, a, SHAPE(1, shape_last(shape_of(a))));
	if (b_is_vector)
		b = build_reshape(graph, b, SHAPE(shape_last(shape_of(b)), 1));
	product = build_matmul(graph, a, b);
	if (!product)
		return NULL;

	rank = rank_of(product);
	shape = shape_prefix(*shape_of(product), rank - 2);
	shape_append_axes(&shape, shape_of(product), rank - 2 + a_is_vector, rank - b_is_vector);
	return build_reshape(graph, product, shape);
}

static struct value *scaled(struct graph *graph, struct value *x, float factor)
{
	return factor == 1 ? x : build_with_scalar(graph, VNEURON_FN_MUL, x, factor);
}

/* x function other, where only @other may broadcast. */
static struct value *apply_onto(struct graph *graph, u32 function, struct value *x,
				struct value *other)
{
	struct value *result = build_binary(graph, function, x, other);

	if (result && !shape_equal(shape_of(result), shape_of(x)))
		return graph_invalid(graph, "%s does not broadcast to %s",
				     shape_text(shape_of(other)).s, shape_text(shape_of(x)).s);
	return result;
}

static struct value *gemm(struct node *node)
{
	struct value *a = node->in[0], *b = node->in[1], *c = optional_input(node, 2), *product;
	float beta = real_attribute(node, "beta", 1);
	struct graph *graph = node->graph;

	if (rank_of(a) != 2 || rank_of(b) != 2)
		return graph_invalid(graph, "it needs two matrices, and has %s and %s",
				     shape_text(shape_of(a)).s, shape_text(shape_of(b)).s);
	a = build_swap_axes(graph, a, 0, integer_attribute(node, "transA", 0) != 0);
	b = build_swap_axes(graph, b, 0, integer_attribute(node, "transB", 0) != 0);
	product = scaled(graph, build_matmul(graph, a, b), real_attribute(node, "alpha", 1));
	if (!c || beta == 0)
		return product;
	return apply_onto(graph, VNEURON_FN_ADD, product, scaled(graph, c, beta));
}

/* A vector with an element for each channel, shaped to broadcast over [N, C, ...]. */
static struct value *per_channel(struct graph *graph, struct value *vector, s64 channels, int rank)
{
	struct shape shape = SHAPE(channels);

	while (shape.rank < rank - 1)
		shape_append(&shape, 1);
	return build_reshape(graph, vector, shape);
}

/* Windows over one or two axes. One axis is the width of an image that is one pixel high. */
struct windows {
	int rank;
	struct slide slide[2];
	s64 pad_after[2];
};

static s64 list_item(struct node *node, const struct list *list, int count, int index, s64 least)
{
	if (!list->given)
		return least;
	if (list->count == count && list->item[index] >= least &&
	    list->item[index] <= VNEURON_MAX_DIM)
		return list->item[index];
	graph_invalid(node->graph,
		      "its kernel_shape, strides, dilations or pads do not describe a window");
	return least;
}

static void fit_window(struct node *node, struct slide *slide, s64 *pad_after, bool round_up)
{
	const char *auto_pad = text_attribute(node, "auto_pad", "NOTSET");
	struct vneuron_window *window = &slide->window;
	s64 reach = (window->size - 1LL) * window->dilation + 1, stride = window->stride, slack;
	bool upper = !strcmp(auto_pad, "SAME_UPPER");

	if (upper || !strcmp(auto_pad, "SAME_LOWER")) {
		slack = (DIV_ROUND_UP(window->input, stride) - 1) * stride + reach - window->input;
		slack = clamp_t(s64, slack, 0, VNEURON_MAX_DIM);
		window->pad = (slack + !upper) / 2;
		*pad_after = slack - window->pad;
	} else if (!strcmp(auto_pad, "VALID")) {
		window->pad = 0;
		*pad_after = 0;
	} else if (*auto_pad && strcmp(auto_pad, "NOTSET") != 0) {
		graph_invalid(node->graph, "'%s' is no kind of auto_pad", auto_pad);
	}

	slack = (s64)window->input + window->pad + *pad_after - reach + (round_up ? stride - 1 : 0);
	if (slack < 0)
		graph_invalid(node->graph, "a window of %lld does not fit an axis of %u", reach,
			      window->input);
	slide->outputs = slack / stride + 1;
	/* Rounding up adds no window that would start after the image. */
	if (round_up && (slide->outputs - 1) * stride >= (s64)window->input + window->pad)
		slide->outputs--;
}

static struct windows read_windows(struct node *node, const struct list *sizes, bool round_up)
{
	struct list strides = list_attribute(node, "strides"),
		    dilations = list_attribute(node, "dilations");
	struct list pads = list_attribute(node, "pads");
	const struct shape *input = shape_of(node->in[0]);
	struct windows windows = { .rank = input->rank - 2, .slide[0] = { { 1, 1, 1, 1, 0 }, 1 } };
	int rank = windows.rank;

	if (rank < 1 || !sizes->given)
		graph_invalid(node->graph,
			      "it needs a kernel_shape, and an input of at least three axes");
	else if (rank > 2)
		graph_unsupported(node->graph,
				  "windows over %d axes are not supported; use one or two", rank);
	for (int i = 0; i < rank && !node->graph->err; i++) {
		int axis = 2 - rank + i;

		windows.slide[axis].window = (struct vneuron_window){
			.input = input->dim[2 + i],
			.size = list_item(node, sizes, rank, i, 1),
			.stride = list_item(node, &strides, rank, i, 1),
			.dilation = list_item(node, &dilations, rank, i, 1),
			.pad = list_item(node, &pads, 2 * rank, i, 0),
		};
		windows.pad_after[axis] = list_item(node, &pads, 2 * rank, rank + i, 0);
		fit_window(node, &windows.slide[axis], &windows.pad_after[axis], round_up);
	}
	return windows;
}

static struct value *as_image(struct graph *graph, struct value *x)
{
	const s64 *dim = shape_of(x)->dim;

	return rank_of(x) == 3 ? build_reshape(graph, x, SHAPE(dim[0], dim[1], 1, dim[2])) : x;
}

static struct value *from_image(struct graph *graph, struct value *image,
				const struct windows *windows)
{
	const s64 *dim;

	if (graph->err || windows->rank == 2)
		return image;
	dim = shape_of(image)->dim;
	return build_reshape(graph, image, SHAPE(dim[0], dim[1], dim[3]));
}

static struct value *conv(struct node *node)
{
	struct value *filters = node->in[1], *bias = optional_input(node, 2), *y;
	struct list stated = list_attribute(node, "kernel_shape"), sizes = { .given = true };
	struct graph *graph = node->graph;
	struct windows windows;

	for (int axis = 2; axis < rank_of(filters); axis++)
		sizes.item[sizes.count++] = shape_of(filters)->dim[axis];
	if (rank_of(filters) != rank_of(node->in[0]) ||
	    (stated.given && memcmp(stated.item, sizes.item, sizeof(sizes.item)) != 0))
		return graph_invalid(
			graph, "weights of shape %s do not fit its kernel_shape, or an input of %s",
			shape_text(shape_of(filters)).s, shape_text(shape_of(node->in[0])).s);

	windows = read_windows(node, &sizes, false);
	y = build_conv(graph, as_image(graph, node->in[0]), as_image(graph, filters),
		       integer_attribute(node, "group", 1), windows.slide);
	if (bias)
		y = build_binary(graph, VNEURON_FN_ADD, y,
				 per_channel(graph, bias, shape_of(filters)->dim[0], 4));
	return from_image(graph, y, &windows);
}

/* The taps of @window that fall before @position, when the first falls on @start. */
static s64 taps_before(const struct vneuron_window *window, s64 start, s64 position)
{
	return clamp_t(s64, DIV_ROUND_UP(position - start, (s64)window->dilation), 0, window->size);
}

/* How many taps each window along @axis averages. */
static struct value *tap_counts(struct graph *graph, const struct windows *windows, int axis,
				bool with_pads)
{
	const struct vneuron_window *window = &windows->slide[axis].window;
	s64 outputs = windows->slide[axis].outputs,
	    *counts = graph_alloc(graph, outputs, sizeof(s64));
	s64 low = with_pads ? -(s64)window->pad : 0;
	s64 high = window->input + (with_pads ? windows->pad_after[axis] : 0);

	for (s64 output = 0; counts && output < outputs; output++) {
		s64 start = output * window->stride - window->pad;

		counts[output] = taps_before(window, start, high) - taps_before(window, start, low);
	}
	return constant_of_integers(graph, VNEURON_DTYPE_FLOAT32,
				    axis ? &SHAPE(outputs) : &SHAPE(outputs, 1), counts);
}

static struct value *pool(struct node *node)
{
	struct list sizes = list_attribute(node, "kernel_shape");
	struct windows windows = read_windows(node, &sizes,
					      integer_attribute(node, "ceil_mode", 0));
	struct graph *graph = node->graph;
	struct value *y = build_pool(graph, node->variant, as_image(graph, node->in[0]),
				     windows.slide);

	if (node->variant == VNEURON_FN_ADD) {
		bool with_pads = integer_attribute(node, "count_include_pad", 0);
		struct value *down = tap_counts(graph, &windows, 0, with_pads);
		struct value *across = tap_counts(graph, &windows, 1, with_pads);

		y = build_binary(graph, VNEURON_FN_DIV, y,
				 build_binary(graph, VNEURON_FN_MUL, down, across));
	} else {
		/* It orders only the indices, an output that is refused. */
		attribute(node, "storage_order");
	}
	return from_image(graph, y, &windows);
}

static struct value *batch_norm(struct node *node)
{
	struct value *x = node->in[0], *gain, *bias;
	struct graph *graph = node->graph;
	s64 channels = rank_of(x) > 1 ? shape_of(x)->dim[1] : 1;

	attribute(node, "momentum");
	if (integer_attribute(node, "training_mode", 0) || !integer_attribute(node, "spatial", 1))
		return graph_unsupported(
			graph, "it is set up for training; export the model in eval mode");

	gain = build_with_scalar(graph, VNEURON_FN_ADD, node->in[4],
				 real_attribute(node, "epsilon", 1e-5f));
	gain = build_binary(graph, VNEURON_FN_DIV, node->in[1],
			    build_unary(graph, VNEURON_FN_SQRT, gain));
	bias = build_binary(graph, VNEURON_FN_SUB, node->in[2],
			    build_binary(graph, VNEURON_FN_MUL, node->in[3], gain));
	gain = per_channel(graph, gain, channels, rank_of(x));
	bias = per_channel(graph, bias, channels, rank_of(x));
	return build_binary(graph, VNEURON_FN_ADD, build_binary(graph, VNEURON_FN_MUL, x, gain),
			    bias);
}

/* Normalises over all the axes from @first on. */
static struct value *normalize_from(struct graph *graph, u32 norm, struct value *x, int first,
				    float epsilon)
{
	struct shape rows = shape_prefix(*shape_of(x), first);

	shape_append(&rows, shape_span(shape_of(x), first, rank_of(x)));
	return build_reshape(graph,
			     build_normalize(graph, norm, build_reshape(graph, x, rows), epsilon),
			     *shape_of(x));
}

static struct value *layer_norm(struct node *node)
{
	struct value *y = node->in[0], *bias = optional_input(node, 2);
	int first = checked_axis(node, integer_attribute(node, "axis", -1), rank_of(y));
	struct graph *graph = node->graph;

	/* The statistics are always kept in float32, the most that this can ask for. */
	attribute(node, "stash_type");
	y = normalize_from(graph, VNEURON_NORM_LAYER, y, first,
			   real_attribute(node, "epsilon", 1e-5f));
	y = apply_onto(graph, VNEURON_FN_MUL, y, node->in[1]);
	return bias ? apply_onto(graph, VNEURON_FN_ADD, y, bias) : y;
}

static struct value *softmax(struct node *node)
{
	struct value *x = node->in[0];
	bool flattens = node->opset < 13;
	int axis = checked_axis(node, integer_attribute(node, "axis", flattens ? 1 : -1),
				rank_of(x));
	struct graph *graph = node->graph;
	int last = rank_of(x) - 1;

	if (flattens)
		return normalize_from(graph, node->variant, x, axis, 0);
	x = build_normalize(graph, node->variant, build_swap_axes(graph, x, axis, last), 0);
	return build_swap_axes(graph, x, axis, last);
}

static struct value *dropout(struct node *node)
{
	const struct value *training = optional_input(node, 2);
	struct graph *graph = node->graph;
	float mode;

	attribute(node, "ratio");
	attribute(node, "seed");
	if (training && (!is_scalar_constant(training, &mode) || mode != 0))
		return graph_unsupported(
			graph, "it is set up for training; export the model in eval mode");
	if (node->proto->n_outputs > 1) {
		u32 dtype = node->opset < 10 ? dtype_of(node->in[0]) : VNEURON_DTYPE_BOOL;

		node->out[1] = build_expand(graph, constant_scalar(graph, dtype, 1),
					    *shape_of(node->in[0]));
	}
	return node->in[0];
}

const struct onnx_operator network_operators[] = {
	{ "AveragePool", pool, 1, 1, VNEURON_FN_ADD },
	{ "BatchNormalization", batch_norm, 5, 5 },
	{ "Conv", conv, 2, 3 },
	{ "Dropout", dropout, 1, 3 },
	{ "Gemm", gemm, 2, 3 },
	{ "LayerNormalization", layer_norm, 2, 3 },
	{ "LogSoftmax", softmax, 1, 1, VNEURON_NORM_LOG_SOFTMAX },
	{ "MatMul", matmul, 2, 2 },
	{ "MaxPool", pool, 1, 1, VNEURON_FN_MAX },
	{ "Softmax", softmax, 1, 1, VNEURON_NORM_SOFTMAX },
	{},
};
