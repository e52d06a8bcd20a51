// SPDX-License-Identifier: MIT
/* The experimental operators of ONNX's first years, which Caffe2, CNTK, Core ML and PyTorch wrote. */
#include "compiler/onnx/operators.h"

static struct value *reals_attribute(struct node *node, const char *name)
{
	const Onnx__Attribute *found = attribute(node, name);

	return found ? constant_over(node->graph, VNEURON_DTYPE_FLOAT32,
				     &SHAPE((s64)found->n_reals), found->reals) :
		       NULL;
}

static struct value *scale(struct node *node)
{
	struct value *bias = reals_attribute(node, "bias"), *x = node->in[0];
	struct graph *g = node->graph;

	x = times(g, x, real_attribute(node, "scale", 1));
	return bias ? apply_onto(g, VNEURON_FN_ADD, x, along_axis(g, bias, 1, rank_of(x))) : x;
}

/* The border is left, top, right and bottom. A scale is the result's height and width. */
static struct value *crop(struct node *node)
{
	struct list border = list_attribute(node, "border"), sizes = list_attribute(node, "scale");
	struct value *x = node->in[0];

	if (!require_rank(node, x, 4, 4) || border.count != 4 || (sizes.given && sizes.count != 2))
		return graph_invalid(node->graph,
				     "its border must have four numbers, and its scale two");
	for (int axis = 2; axis < 4; axis++) {
		s64 size = dim_of(x, axis), start = clamp_t(s64, border.item[3 - axis], 0, size);
		s64 count = sizes.given ?
				    sizes.item[axis - 2] :
				    size - start - clamp_t(s64, border.item[5 - axis], 0, size);

		if (start != border.item[3 - axis] || count < 0 || count > size - start)
			return graph_invalid(node->graph, "it crops beyond its image");
		x = part_of(node->graph, x, axis, start, count);
	}
	return x;
}

static struct value *parametric_softplus(struct node *node)
{
	struct value *x = times(node->graph, node->in[0], real_attribute(node, "beta", 1));

	return times(node->graph, translate_as(node, "Softplus", INPUTS(x)),
		     real_attribute(node, "alpha", 1));
}

static struct value *dynamic_slice(struct node *node)
{
	node->opset = 10;
	return translate_as(node, "Slice", node->in, (int)node->proto->n_inputs);
}

static struct value *constant_fill(struct node *node)
{
	struct list sizes = list_attribute(node, "shape"),
		    extra = list_attribute(node, "extra_shape");
	struct graph *g = node->graph;
	struct shape shape;

	if (integer_attribute(node, "input_as_shape", 0))
		sizes = list_input(node, 0);
	shape = optional_input(node, 0) && !sizes.given ? *shape_of(node->in[0]) :
							  shape_from(&sizes);
	for (int i = 0; i < extra.count; i++)
		shape_append(&shape, extra.item[i]);
	return cast_to(
		g, build_filled(g, VNEURON_DTYPE_FLOAT32, shape, real_attribute(node, "value", 0)),
		integer_attribute(node, "dtype", TYPE_FLOAT32));
}

const struct onnx_operator legacy_operators[] = {
	{ "ConstantFill", constant_fill, 0, 1, .types_itself = true },
	{ "Crop", crop, 1, 1 },
	{ "DynamicSlice", dynamic_slice, 3, 4 },
	{ "ImageScaler", scale, 1, 1, .widens = true },
	{ "ParametricSoftplus", parametric_softplus, 1, 1, .widens = true },
	{ "Scale", scale, 1, 1, .widens = true },
	{},
};
