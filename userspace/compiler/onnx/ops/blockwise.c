// SPDX-License-Identifier: MIT
/* ONNX Runtime's own operators for weights that are quantised by blocks. */
#include "compiler/graph/narrow.h"
#include "compiler/onnx/node.h"

/* At this level, the file asks for activations of 8 bits. */
#define ACCURACY_OF_BYTES 4

/* As a matrix of @rows, with one code in each element, cut to @columns. */
static struct value *codes_of(struct graph *g, struct value *x, s64 bits, s64 rows, s64 columns)
{
	bool packed = bits == 4 && dtype_of(x) == VNEURON_DTYPE_UINT8 &&
		      !x->tensor.storage->is_nibbles;
	s64 count = shape_volume(shape_of(x)) * (packed ? 2 : 1);

	if (count % rows || count / rows < columns)
		return graph_invalid(g, "%s is too little for %lld rows of %lld",
				     shape_text(shape_of(x)).s, rows, columns);
	x = packed ? unpacked_nibbles(g, x, VNEURON_DTYPE_UINT8, SHAPE(rows, count / rows)) :
		     build_reshape(g, x, SHAPE(rows, count / rows));
	return part_of(g, x, 1, 0, columns);
}

/* The matrix of input @index, whose rows are in blocks. Inputs 2 and 3 are the scales and zero points. */
static struct value *matrix_of(struct node *node, size_t index, s64 bits, s64 block,
			       struct shape shape)
{
	struct value *codes = node->in[index], *scales = node->in[2],
		     *zero_points = optional_input(node, 3);
	struct narrow narrow = { .block = { 1, block }, .bits = bits };
	s64 rows = shape.dim[0], blocks;
	struct graph *g = node->graph;

	if (bits != 4 && bits != 8)
		return graph_unsupported(g, "its weights have %lld bits; quantise to 4 or 8", bits);
	if (!is_constant(codes) || !is_constant(scales) ||
	    (zero_points && !is_constant(zero_points)))
		return graph_unsupported(
			g, "its weights are computed at run time; store them in the file");
	if (!graph_check_shape(g, &shape) || !shape_volume(&shape) || block < 1 ||
	    block > VNEURON_MAX_DIM)
		return graph_invalid(g, "it has no weights, or blocks of %lld", block);
	if (is_real(codes) || vneuron_dtype_size(dtype_of(codes)) != 1 || !is_real(scales) ||
	    (zero_points && !is_real(zero_points) && dtype_of(zero_points) != dtype_of(codes)))
		return graph_invalid(g, "its weights, scales or zero points are of the wrong type");

	blocks = DIV_ROUND_UP(shape.dim[1], block);
	/* ONNX's own 4-bit types count from 0. */
	narrow.zero_point = codes->tensor.storage->is_nibbles ||
					    dtype_of(codes) != VNEURON_DTYPE_UINT8 ?
				    0 :
				    1 << (bits - 1);
	codes = codes_of(g, codes, bits, rows, shape.dim[1]);
	scales = build_reshape(g, scales, SHAPE(rows, blocks));
	if (zero_points)
		zero_points = codes_of(g, zero_points, bits, rows, blocks);
	return dequantized(g, &narrow, codes, scales, zero_points);
}

static struct value *matmul(struct node *node)
{
	struct shape shape = SHAPE(integer_attribute(node, "N", 0),
				   integer_attribute(node, "K", 0));
	bool in_bytes = integer_attribute(node, "accuracy_level", 0) == ACCURACY_OF_BYTES;
	struct value *x = node->in[0], *bias = optional_input(node, 5), *weights, *y;
	struct graph *g = node->graph;

	if (optional_input(node, 4))
		return graph_unsupported(g, "its groups are reordered; quantise without g_idx");
	if (!require_rank(node, x, 1, MAX_RANK))
		return NULL;
	weights = matrix_of(node, 1, integer_attribute(node, "bits", 4),
			    integer_attribute(node, "block_size", 0), shape);
	y = product_in_bytes(g, as_float32(g, x), build_swap_axes(g, weights, 0, 1),
			     in_bytes ? VNEURON_ROUND_TO_BYTES : 0);
	return build_cast(g, bias ? apply_onto(g, VNEURON_FN_ADD, y, as_float32(g, bias)) : y,
			  dtype_of(x));
}

static struct value *gather(struct node *node)
{
	s64 bits = integer_attribute(node, "bits", 4);
	struct value *codes = node->in[0], *table;
	struct shape shape = *shape_of(codes);
	struct graph *g = node->graph;

	if (shape.rank != 2 ||
	    checked_axis(node, integer_attribute(node, "gather_axis", 0), 2) != 0 ||
	    checked_axis(node, integer_attribute(node, "quantize_axis", 1), 2) != 1)
		return graph_unsupported(
			g,
			"it takes only rows of a matrix, with blocks along them; quantise it so");
	if (bits == 4 && is_constant(codes) && !codes->tensor.storage->is_nibbles)
		shape.dim[1] *= 2;
	table = matrix_of(node, 0, bits, integer_attribute(node, "block_size", 128), shape);
	return build_cast(g, build_gather(g, table, node->in[1], 0), dtype_of(node->in[2]));
}

const struct onnx_operator blockwise_operators[] = {
	{ "com.microsoft.GatherBlockQuantized", gather, 3, 4 },
	{ "com.microsoft.MatMulNBits", matmul, 3, 6 },
	{},
};
