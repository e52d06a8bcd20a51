// SPDX-License-Identifier: MIT
/* Rewrites the filters of convolutions, so that the chip has less to move and fuller panels. */
#include "compiler/graph/bytes.h"
#include "compiler/passes/passes.h"

#define PANEL VNEURON_PANEL_WIDTH

/* Reads @axis as so many @rows, and writes it out by columns. */
static struct value *shuffled(struct graph *g, struct value *x, int axis, s64 rows)
{
	x = regroup(g, x, axis, axis + 1, SHAPE(rows, dim_of(x, axis) / rows));
	return merge_axes(g, build_swap_axes(g, x, axis, axis + 1), axis, axis + 2);
}

/* For that, on the channels of an image: the image. */
static struct value *unshuffled(const struct value *value, s64 *rows)
{
	static const int order[] = { 0, 2, 1, 3, 4 };
	const struct value *view = value->kind == VALUE_RESHAPE ? value->in[0] : NULL, *split;

	if (!view || view->kind != VALUE_VIEW || rank_of(view) != ARRAY_SIZE(order))
		return NULL;
	split = view->in[0];
	if (split->kind != VALUE_RESHAPE || rank_of(split) != rank_of(view) ||
	    !shape_equal(shape_of(split->in[0]), shape_of(value)) ||
	    dim_of(split, 0) != dim_of(value, 0) ||
	    dim_of(split, 1) * dim_of(split, 2) != dim_of(value, 1))
		return NULL;
	for (int axis = 0; axis < rank_of(view); axis++)
		if (view->map.from[axis] != order[axis] || view->map.step[axis] != 1 ||
		    dim_of(view, axis) != dim_of(split, order[axis]))
			return NULL;
	*rows = dim_of(split, 1);
	return split->in[0];
}

/* The filters take the shuffle over. Depthwise ones pass it on, perhaps to the next convolution. */
static void fold_shuffle(struct graph *g, struct value *conv)
{
	s64 rows, channels = dim_of(conv->in[IN_LEFT], 1);
	struct value *image = unshuffled(conv->in[IN_LEFT], &rows), *early, **in;

	if (image && conv->groups == 1 && !conv->exact) {
		conv->in[IN_LEFT] = image;
		conv->in[IN_RIGHT] = shuffled(g, conv->in[IN_RIGHT], 1, channels / rows);
		return;
	}
	if (!image || !is_depthwise(conv) || conv->in[IN_RESIDUAL])
		return;
	early = value_like(g, conv, dtype_of(conv));
	if (!early)
		return;
	in = early->in;
	in[IN_LEFT] = image;
	in[IN_RIGHT] = shuffled(g, in[IN_RIGHT], 0, channels / rows);
	if (in[IN_BIAS])
		in[IN_BIAS] = shuffled(g, build_expand(g, in[IN_BIAS], SHAPE(channels)), 0,
				       channels / rows);
	value_replace(g, conv, shuffled(g, early, 1, rows));
}

/* Neighbouring groups become one, with zeroes between them, until they fill a panel. */
static void merge_groups(struct graph *g, struct value *conv)
{
	struct value *filters = conv->in[IN_RIGHT], *own;
	s64 outputs = dim_of(conv, 1) / conv->groups, count = min(PANEL / outputs, conv->groups);

	while (count > 1 && conv->groups % count)
		count--;
	if (count < 2 || is_depthwise(conv) || conv->exact || g->options->no_winograd)
		return;
	own = equal(g, along_axis(g, counting(g, count, 0, 1), 1, 7),
		    along_axis(g, counting(g, count, 0, 1), 3, 7));
	filters = regroup(g, filters, 0, 1, SHAPE(conv->groups / count, count, outputs, 1));
	filters = build_select(g, own, filters, like(g, filters, 0));
	conv->in[IN_RIGHT] = merge_axes(g, merge_axes(g, filters, 3, 5), 0, 3);
	conv->groups /= count;
}

/* A depthwise convolution stores bytes by itself. Its gains take the place of a residual. */
static void quantize_depthwise(struct graph *g, struct value *value, float scale, float zero)
{
	struct value *conv = value->in[IN_REALS], *gains = NULL;

	if (is_function(conv, VNEURON_FN_MUL) && conv->uses == 1 && is_constant(conv->in[1])) {
		gains = conv->in[1];
		conv = conv->in[0];
	}
	if (!is_depthwise(conv) || conv->uses != 1 || conv->region != value->region ||
	    conv->scale != 1 || conv->in[IN_RESIDUAL] ||
	    !shape_equal(shape_of(conv), shape_of(value)) ||
	    (conv->function && (conv->function != VNEURON_FN_CLIP || gains)) ||
	    (scale != 1 && conv->exact) ||
	    (gains &&
	     shape_volume(shape_of(gains)) != (rank_of(gains) >= 3 ? dim_of(gains, -3) : 1)))
		return;
	conv = value_like(g, conv, dtype_of(value));
	if (!conv)
		return;
	conv->in[IN_BIAS] = conv->in[IN_BIAS] ?: constant_scalar(g, VNEURON_DTYPE_FLOAT32, 0);
	gains = build_with_scalar(g, VNEURON_FN_DIV,
				  gains ?: constant_scalar(g, VNEURON_DTYPE_FLOAT32, 1), scale);
	conv->in[IN_RESIDUAL] = along_axis(
		g, build_expand(g, along_axis(g, gains, 0, 1), SHAPE(conv->groups)), 1, 4);
	conv->alpha /= scale;
	conv->beta /= scale;
	conv->steps.zero_point = zero;
	value_become(g, value, conv);
}

void fit_convolutions(struct graph *graph)
{
	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		float scale, zero;

		graph->label = value->label;
		if (value->uses && is_plain_quantization(value, &scale, &zero)) {
			quantize_depthwise(graph, value, scale, zero);
		} else if (value->kind == VALUE_CONV && value->uses &&
			   is_constant(value->in[IN_RIGHT]) && !is_byte_product(value)) {
			merge_groups(graph, value);
			fold_shuffle(graph, value);
		}
	}
}
