// SPDX-License-Identifier: MIT
#include "compiler/lowering/packing.h"

#include "compiler/graph/build.h"
#include "compiler/lowering/blocks.h"

#define PANEL VNEURON_PANEL_WIDTH

/* Copies @count groups of @width columns of [batch, depth, columns], from panel @first on. */
static void copy_panels(struct graph *graph, const struct tensor *panels,
			const struct tensor *matrices, s64 first, s64 count, s64 width)
{
	struct tensor dst = tensor_slice(panels, 1, first, count), src = *matrices;

	dst = tensor_slice(&dst, 3, 0, width);
	src.offset += first * PANEL * matrices->stride[2];
	src.shape = dst.shape;
	src.stride[1] = PANEL * matrices->stride[2];
	src.stride[2] = matrices->stride[1];
	src.stride[3] = matrices->stride[2];
	tensor_copy(graph, &dst, &src);
}

struct tensor pack_panels(struct graph *graph, const struct tensor *source)
{
	int batch_rank = source->shape.rank - 2;
	s64 batch = shape_span(&source->shape, 0, batch_rank);
	s64 depth = source->shape.dim[batch_rank], columns = shape_last(&source->shape);
	struct tensor matrices = tensor_reshape(graph, source, &SHAPE(batch, depth, columns));
	struct tensor panels = tensor_new(graph, source->dtype,
					  &SHAPE(batch, DIV_ROUND_UP(columns, PANEL), depth, PANEL),
					  NULL, storage_kind_after(source));
	struct shape leading = shape_prefix(source->shape, batch_rank);

	copy_panels(graph, &panels, &matrices, 0, columns / PANEL, PANEL);
	copy_panels(graph, &panels, &matrices, columns / PANEL, 1, columns % PANEL);
	panels.shape.rank = 1;
	return tensor_reshape(graph, &panels, &leading);
}

bool may_narrow(const struct graph *graph, const struct value *matrix)
{
	return graph->options->weights && rank_of(matrix) == 2 &&
	       matrix->tensor.storage->is_weight && dim_of(matrix, 0) >= VNEURON_BLOCK_UNIT;
}

static struct packed in_own_type(struct graph *graph, const struct tensor *matrices)
{
	return (struct packed){
		.matrices = pack_panels(graph, matrices),
		.layout = matrices->dtype == VNEURON_DTYPE_FLOAT32 ? VNEURON_LAYOUT_PANELS :
								     VNEURON_LAYOUT_HALF_PANELS,
		.depth = matrices->shape.dim[matrices->shape.rank - 2],
	};
}

static struct packed choose_form(struct graph *graph, struct value *constant)
{
	static const struct {
		u32 bits;
		u32 dtype;
	} forms[] = {
		[VN_WEIGHTS_AS_GIVEN] = { 32 },
		[VN_WEIGHTS_FP16] = { 16, VNEURON_DTYPE_FLOAT16 },
		[VN_WEIGHTS_BF16] = { 16, VNEURON_DTYPE_BFLOAT16 },
		[VN_WEIGHTS_INT8] = { 8 },
		[VN_WEIGHTS_INT4] = { 4 },
	};
	enum vn_weights_option wanted = may_narrow(graph, constant) ? graph->options->weights : 0;
	struct narrow narrow = narrow_of(constant);
	const struct tensor *reals = narrow.bits == 16 ? &narrow.codes : &constant->tensor;

	if (is_quantized(&narrow) && narrow.bits <= forms[wanted].bits && block_depth_for(&narrow))
		return pack_blocks(graph, &narrow);
	if (forms[wanted].bits <= 8)
		return quantize_blocks(graph, reals, forms[wanted].bits);
	if (wanted && reals->dtype != forms[wanted].dtype) {
		constant = build_cast(graph, constant, forms[wanted].dtype);
		return constant ? in_own_type(graph, &constant->tensor) : (struct packed){};
	}
	return in_own_type(graph, reals);
}

const struct packed *pack_weights(struct graph *graph, struct value *constant)
{
	struct packed *packed;

	if (graph->err)
		return NULL;
	if (constant->packed)
		return constant->packed;
	packed = graph_alloc(graph, 1, sizeof(*packed));
	if (packed)
		*packed = choose_form(graph, constant);
	constant->packed = packed;
	return graph->err ? NULL : packed;
}
