// SPDX-License-Identifier: MIT
#include "compiler/onnx/ops/windows.h"

s64 window_item(struct node *node, const struct list *list, int count, int index, s64 least)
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

struct windows read_windows(struct node *node, const struct list *sizes)
{
	struct list strides = list_attribute(node, "strides"), pads = list_attribute(node, "pads");
	struct list dilations = list_attribute(node, "dilations");
	int rank = rank_of(node->in[0]) - 2;
	struct windows windows = {};

	if (*text_attribute(node, "auto_pad", ""))
		windows.auto_pad = choice_attribute(
			node, "auto_pad", CHOICES("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"));
	if (rank < 1 || !sizes->given)
		graph_invalid(node->graph,
			      "it needs a kernel_shape, and an input of at least three axes");
	else if (rank > MAX_WINDOW_RANK)
		graph_unsupported(node->graph,
				  "windows over %d axes are not supported; use one to three", rank);
	for (int axis = 0; axis < rank && !node->graph->err; axis++, windows.rank++) {
		windows.slide[axis].window = (struct vneuron_window){
			.input = dim_of(node->in[0], 2 + axis),
			.size = window_item(node, sizes, rank, axis, 1),
			.stride = window_item(node, &strides, rank, axis, 1),
			.dilation = window_item(node, &dilations, rank, axis, 1),
		};
		if (windows.auto_pad != PAD_AS_GIVEN)
			continue;
		windows.slide[axis].window.pad = window_item(node, &pads, 2 * rank, axis, 0);
		windows.pad_after[axis] = window_item(node, &pads, 2 * rank, rank + axis, 0);
	}
	return windows;
}

static void fit_axis(struct node *node, struct windows *windows, int axis, bool round_up)
{
	struct slide *slide = &windows->slide[axis];
	struct vneuron_window *window = &slide->window;
	s64 reach = window_reach(window), stride = window->stride, slack;

	if (windows->auto_pad >= PAD_SAME_UPPER) {
		slack = (DIV_ROUND_UP(window->input, stride) - 1) * stride + reach - window->input;
		slack = clamp_t(s64, slack, 0, VNEURON_MAX_DIM);
		window->pad = (slack + (windows->auto_pad == PAD_SAME_LOWER)) / 2;
		windows->pad_after[axis] = slack - window->pad;
	}

	slack = (s64)window->input + window->pad + windows->pad_after[axis] - reach +
		(round_up ? stride - 1 : 0);
	if (slack < 0)
		graph_invalid(node->graph, "a window of %lld does not fit an axis of %u", reach,
			      window->input);
	slide->outputs = max(slack, 0LL) / stride + 1;
	/* Rounding up adds no window that would start after the image. */
	if (round_up && (slide->outputs - 1) * stride >= (s64)window->input + window->pad)
		slide->outputs--;
}

void fit_windows(struct node *node, struct windows *windows, bool round_up)
{
	for (int axis = 0; axis < windows->rank && !node->graph->err; axis++)
		fit_axis(node, windows, axis, round_up);
}

struct value *tap_of(struct graph *g, struct value *x, const struct windows *windows, int axis,
		     s64 tap, struct value *fill)
{
	const struct slide *slide = &windows->slide[axis];
	s64 first = tap * slide->window.dilation - slide->window.pad, stride = slide->window.stride;
	s64 skipped = clamp_t(s64, DIV_ROUND_UP(-first, stride), 0, slide->outputs);
	s64 end = clamp_t(s64, DIV_ROUND_UP(slide->window.input - first, stride), skipped,
			  slide->outputs);

	x = build_slice(g, x, 2 + axis, first + skipped * stride, end - skipped, stride);
	return padded(g, x, 2 + axis, skipped, slide->outputs - end, fill);
}
