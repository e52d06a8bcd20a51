// SPDX-License-Identifier: MIT
/* Matrix products, and the operations on images, which the chip keeps channels-last. */
#include "compiler/lowering/lower.h"

#include <string.h>

#include "compiler/graph/build.h"
#include "compiler/lowering/packing.h"

static const int channels_last[] = { 0, 2, 3, 1 };

struct vneuron_epilogue epilogue_of(const struct value *value)
{
	return (struct vneuron_epilogue){ bits_of(value->scale),
					  { bits_of(value->alpha), bits_of(value->beta) } };
}

static struct nest matmul_nest(const struct value *value, s64 rows, s64 columns, s64 depth)
{
	return (struct nest){
		.insn.opcode = VNEURON_OP_MATMUL,
		.insn.function = value->function,
		.insn.flags = value->flags,
		.insn.param.matmul = epilogue_of(value),
		.inner = SHAPE(rows, columns, depth),
		.fixed_loops = 2,
	};
}

/* A loop over matrices that share their right side makes taller ones, which use it better. */
static bool merge_loop_into_rows(struct nest *nest)
{
	static const int row_operands[] = { 0, 1 + IN_LEFT, 1 + IN_RESIDUAL };
	int loop = nest->loops.rank - 1;
	s64 rows = nest->inner.dim[0], turns = nest->loops.dim[loop];

	if (turns > 1 &&
	    (nest->operand[1 + IN_RIGHT].loop_stride[loop] || rows * turns > VNEURON_MAX_DIM))
		return false;
	for (size_t i = 0; turns > 1 && i < ARRAY_SIZE(row_operands); i++) {
		struct operand *operand = &nest->operand[row_operands[i]];

		if (rows == 1)
			operand->inner_stride[0] = operand->loop_stride[loop];
		else if (operand->loop_stride[loop] != rows * operand->inner_stride[0])
			return false;
	}
	nest->inner.dim[0] *= turns;
	nest->loops.rank--;
	return true;
}

static struct operand matrix_operand(const struct tensor *matrices, const struct shape *batch)
{
	struct shape shape = *batch;
	struct tensor view;

	shape_append_axes(&shape, &matrices->shape, matrices->shape.rank - 2, matrices->shape.rank);
	view = tensor_broadcast(matrices, &shape);
	return looped_operand(&view, 2);
}

static void add_factors(struct graph *graph, struct nest *nest, const struct value *value)
{
	const struct packed *packed = is_constant(value->in[IN_RIGHT]) ?
					      pack_weights(graph, value->in[IN_RIGHT]) :
					      NULL;
	struct operand *right = &nest->operand[1 + IN_RIGHT];
	struct tensor left = value->in[IN_LEFT]->tensor, view;

	if (packed) {
		view = tensor_broadcast(&packed->matrices, &nest->loops);
		*right = looped_operand(&view, 0);
		right->layout = packed->layout;
		right->blocks = packed->blocks;
		nest->inner.dim[2] = packed->depth;
	} else {
		*right = matrix_operand(&value->in[IN_RIGHT]->tensor, &nest->loops);
	}
	/* Narrow weights need packed rows, as deep as their blocks. */
	if (right->layout > VNEURON_LAYOUT_PANELS)
		left = tensor_padded(graph, &left, nest->inner.dim[2]);
	if (right->layout == VNEURON_LAYOUT_BLOCKS &&
	    graph->options->precision == VNEURON_DTYPE_INT8)
		nest->insn.flags = VNEURON_ROUND_TO_BYTES;
	else if (right->layout != VNEURON_LAYOUT_BLOCKS && value->flags == VNEURON_ROUND_TO_BYTES)
		nest->insn.flags = rounding_flags(graph);
	nest->operand[1 + IN_LEFT] = matrix_operand(&left, &nest->loops);
}

void lower_matmul(struct graph *graph, struct value *value)
{
	const struct shape *shape = shape_of(value);
	struct nest nest = matmul_nest(value, shape->dim[shape->rank - 2], shape_last(shape),
				       shape_last(shape_of(value->in[IN_LEFT])));

	nest.loops = shape_prefix(*shape, shape->rank - 2);
	nest.operand[0] = looped_operand(place_for_consumer(graph, value), 2);
	add_factors(graph, &nest, value);
	nest.operand[1 + IN_BIAS] = vector_operand(graph, value->in[IN_BIAS], shape_last(shape));
	if (value->in[IN_RESIDUAL]) {
		struct tensor residual = tensor_broadcast(&value->in[IN_RESIDUAL]->tensor, shape);

		residual = tensor_packed(graph, &residual);
		nest.operand[1 + IN_RESIDUAL] = looped_operand(&residual, 2);
	}
	while (nest.loops.rank && merge_loop_into_rows(&nest))
		;
	emit(graph, &nest);
}

struct tensor image_of(struct graph *graph, const struct tensor *tensor)
{
	struct tensor image = tensor_permute(tensor, channels_last);

	return tensor_packed(graph, &image);
}

struct tensor rounded_image(struct graph *graph, const struct value *conv)
{
	struct tensor image = image_of(graph, &conv->in[IN_LEFT]->tensor), rounded;
	struct nest nest = {
		.insn.opcode = VNEURON_OP_ELEMENTWISE,
		.insn.function = conv->flags == VNEURON_ROUND_TO_FLOAT16 ? VNEURON_FN_TO_FLOAT16 :
									   VNEURON_FN_TO_BFLOAT16,
		.loops = image.shape,
	};

	if (!conv->flags)
		return image;
	rounded = tensor_new(graph, image.dtype, &image.shape, NULL, storage_kind_after(&image));
	nest.operand[0] = looped_operand(&rounded, 0);
	nest.operand[1] = looped_operand(&image, 0);
	emit(graph, &nest);
	return rounded;
}

struct operand pixel_rows(struct graph *graph, const struct tensor *tensor)
{
	struct tensor image = image_of(graph, tensor);
	struct tensor rows = tensor_reshape(
		graph, &image, &SHAPE(shape_span(&image.shape, 0, 3), image.shape.dim[3]));

	return looped_operand(&rows, 2);
}

const struct tensor *place_image(struct graph *graph, struct value *value)
{
	struct tensor like = { .shape = *shape_of(value) };

	for (int place = 0; place < 4; place++)
		like.stride[channels_last[place]] = 4 - place;
	return place_value(graph, value, &like);
}

struct tensor filter_matrices(struct graph *graph, const struct tensor *filters, s64 groups)
{
	struct tensor view = tensor_reshape(graph, filters,
					    &SHAPE(groups, filters->shape.dim[0] / groups,
						   shape_span(&filters->shape, 1, 4)));

	return tensor_permute(&view, (const int[]){ 0, 2, 1 });
}

static struct tensor pack_filters(struct graph *graph, const struct tensor *filters, s64 groups)
{
	struct tensor view = tensor_permute(filters, channels_last);

	view = filter_matrices(graph, &view, groups);
	return pack_panels(graph, &view);
}

/* Then each window is a pixel's channels, as they lie, and there is nothing to gather. */
static bool is_pointwise(const struct value *conv)
{
	for (int axis = 0; axis < 2; axis++) {
		const struct vneuron_window *window = &conv->window[axis];

		if (window->size != 1 || window->stride != 1 || window->pad ||
		    window->input != shape_of(conv)->dim[2 + axis])
			return false;
	}
	return conv->groups == 1;
}

static void lower_dense_conv(struct graph *graph, struct value *value)
{
	int tile = winograd_tile(graph, value);
	const struct value *halves = tile ? NULL : halves_of(value->in[IN_RIGHT]);
	const struct tensor *input = &value->in[IN_LEFT]->tensor,
			    *filters = &(halves ?: value->in[IN_RIGHT])->tensor;
	struct tensor panels = pack_filters(graph, filters, value->groups);
	const s64 *dim = shape_of(value)->dim;
	struct nest nest = matmul_nest(value, dim[0] * dim[2] * dim[3], dim[1],
				       filters->shape.dim[1]);

	if (tile) {
		lower_winograd(graph, value, &panels, tile);
		return;
	}
	if (is_pointwise(value)) {
		nest.operand[1 + IN_LEFT] = pixel_rows(graph, input);
		nest.operand[1 + IN_RIGHT] = in_panels(looped_operand(&panels, 0));
	} else {
		struct tensor image = image_of(graph, input);

		nest.insn.opcode = VNEURON_OP_CONV;
		memcpy(nest.insn.param.conv.window, value->window, sizeof(value->window));
		nest.fixed_loops = 0;
		nest.inner = SHAPE(dim[0], dim[2], dim[3], value->groups, dim[1] / value->groups,
				   filters->shape.dim[1]);
		nest.operand[1 + IN_LEFT] = inner_operand(&image);
		nest.operand[1 + IN_RIGHT] = in_panels(inner_operand(&panels));
	}
	nest.operand[0] = pixel_rows(graph, place_image(graph, value));
	nest.operand[1 + IN_BIAS] = vector_operand(graph, value->in[IN_BIAS], dim[1]);
	if (value->in[IN_RESIDUAL]) {
		struct tensor residual = tensor_broadcast(&value->in[IN_RESIDUAL]->tensor,
							  shape_of(value));

		nest.operand[1 + IN_RESIDUAL] = pixel_rows(graph, &residual);
	}
	emit(graph, &nest);
}

struct operand residual_image(struct graph *graph, const struct value *conv)
{
	struct shape shape = {};
	struct operand operand;
	struct tensor residual;

	if (!conv->in[IN_RESIDUAL])
		return (struct operand){};
	residual = conv->in[IN_RESIDUAL]->tensor;
	/* Before it is broadcast to the pixels, which a copy would repeat. */
	while (shape.rank < 4 - residual.shape.rank)
		shape_append(&shape, 1);
	shape_append_axes(&shape, &residual.shape, 0, residual.shape.rank);
	shape.dim[1] = dim_of(conv, 1);
	residual = tensor_broadcast(&residual, &shape);
	residual = image_of(graph, &residual);
	operand = inner_operand(&residual);
	for (int axis = 0; axis < 3; axis++)
		if (residual.shape.dim[axis] == 1)
			operand.inner_stride[axis] = 0;
	return operand;
}

static void lower_depthwise(struct graph *graph, struct value *value)
{
	s64 taps = shape_span(shape_of(value->in[IN_RIGHT]), 2, 4);
	struct tensor src = rounded_image(graph, value);
	struct tensor dst = image_of(graph, place_image(graph, value));
	struct tensor weights = tensor_reshape(graph, &value->in[IN_RIGHT]->tensor,
					       &SHAPE(value->groups, taps));
	struct nest nest = {
		.insn.opcode = VNEURON_OP_DEPTHWISE,
		.insn.function = value->function,
		.insn.param.byte_conv = { { epilogue_of(value),
					    { value->window[0], value->window[1] } },
					  .zero_point = bits_of(value->steps.zero_point) },
		.inner = dst.shape,
		.operand = { inner_operand(&dst), inner_operand(&src) },
	};

	weights = tensor_permute(&weights, (const int[]){ 1, 0 });
	weights = tensor_packed(graph, &weights);
	nest.operand[1 + IN_RIGHT] = inner_operand(&weights);
	nest.operand[1 + IN_BIAS] = vector_operand(graph, value->in[IN_BIAS], value->groups);
	nest.operand[1 + IN_RESIDUAL] = residual_image(graph, value);
	emit(graph, &nest);
}

void lower_conv(struct graph *graph, struct value *value)
{
	(is_depthwise(value) ? lower_depthwise : lower_dense_conv)(graph, value);
}

void lower_pool(struct graph *graph, struct value *value)
{
	struct tensor src = image_of(graph, &value->in[0]->tensor);
	struct tensor dst = image_of(graph, place_image(graph, value));
	struct nest nest = {
		.insn.opcode = VNEURON_OP_POOL,
		.insn.function = value->function,
		.insn.param.pool = { value->window[0], value->window[1] },
		.inner = dst.shape,
		.operand = { inner_operand(&dst), inner_operand(&src) },
	};

	emit(graph, &nest);
}
