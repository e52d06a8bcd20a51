// SPDX-License-Identifier: MIT
/* A product of bytes is always a CONV. A matrix is an image that is one pixel high. */
#include "compiler/graph/constant.h"
#include "compiler/lowering/lower.h"
#include "compiler/lowering/packing.h"

#define WORD 4

static bool is_aligned(const struct tensor *bytes)
{
	for (int axis = 0; axis < bytes->shape.rank - 1; axis++)
		if (bytes->shape.dim[axis] > 1 && bytes->stride[axis] % WORD)
			return false;
	return bytes->offset % WORD == 0;
}

/* [N, H, W, G * C] in bytes as int32, with each group's channels made up to whole words. */
static struct tensor in_words(struct graph *graph, const struct tensor *image, s64 groups)
{
	struct shape shape = shape_prefix(image->shape, 3), grouped = shape;
	s64 channels = shape_last(&image->shape) / groups;
	struct tensor words;

	shape_append(&grouped, groups);
	shape_append(&grouped, channels);
	shape_append(&shape, groups * round_up(channels, WORD));
	words = tensor_reshape(graph, image, &grouped);
	words = tensor_padded(graph, &words, round_up(channels, WORD));
	words = tensor_reshape(graph, &words, &shape);
	if (!graph->err && !is_aligned(&words))
		words = tensor_whole(graph, &words);

	words.dtype = VNEURON_DTYPE_INT32;
	words.offset /= WORD;
	words.shape.dim[3] /= WORD;
	for (int axis = 0; axis < 3; axis++)
		words.stride[axis] /= WORD;
	return words;
}

static struct operand gather_terms(struct graph *graph, const struct value *value, s64 outputs)
{
	const struct value *rows[] = { value->in[IN_OFFSETS], value->in[IN_GAINS],
				       value->in[IN_BIAS] };
	/* Adding this zero changes no sign. */
	const float neutral[] = { 0, 1, -0.0f };
	enum storage_kind kind = STORAGE_CONSTANT;
	struct tensor terms;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		rows[i] = rows[i] ?: constant_scalar(graph, VNEURON_DTYPE_FLOAT32, neutral[i]);
		kind = is_constant(rows[i]) ? kind : STORAGE_SCRATCH;
	}
	terms = tensor_new(graph, VNEURON_DTYPE_FLOAT32, &SHAPE(ARRAY_SIZE(rows), outputs), NULL,
			   kind);
	for (size_t i = 0; i < ARRAY_SIZE(rows) && !graph->err; i++) {
		struct tensor row = tensor_slice(&terms, 0, (s64)i, 1);
		struct tensor given = tensor_broadcast(&rows[i]->tensor, &row.shape);

		row.dtype = given.dtype;
		tensor_copy(graph, &row, &given);
	}
	return inner_operand(&terms);
}

/* @tensor has the shape of @value. */
static struct operand as_rows(struct graph *graph, const struct value *value,
			      const struct tensor *tensor)
{
	const struct shape *shape = &tensor->shape;
	struct tensor rows;

	if (value->kind == VALUE_CONV)
		return pixel_rows(graph, tensor);
	rows = tensor_reshape(graph, tensor,
			      &SHAPE(shape_span(shape, 0, shape->rank - 1), shape_last(shape)));
	rows = tensor_packed(graph, &rows);
	return inner_operand(&rows);
}

/* Both with the channels last, and the windows that go with them. */
static void find_factors(struct graph *graph, const struct value *value, struct tensor factors[2],
			 struct vneuron_window window[2])
{
	const struct tensor *left = &value->in[IN_LEFT]->tensor,
			    *right = &value->in[IN_RIGHT]->tensor;
	s64 depth = shape_last(&left->shape),
	    rows = shape_span(&left->shape, 0, left->shape.rank - 1);

	if (value->kind == VALUE_CONV) {
		factors[0] = tensor_permute(left, (const int[]){ 0, 2, 3, 1 });
		factors[1] = tensor_permute(right, (const int[]){ 0, 2, 3, 1 });
		window[0] = value->window[0];
		window[1] = value->window[1];
		return;
	}
	factors[0] = tensor_reshape(graph, left, &SHAPE(1, 1, rows, depth));
	factors[1] = tensor_permute(right, (const int[]){ 1, 0 });
	factors[1] = tensor_reshape(graph, &factors[1], &SHAPE(dim_of(value, -1), 1, 1, depth));
	window[0] = (struct vneuron_window){ 1, 1, 1, 1, 0 };
	window[1] = (struct vneuron_window){ min_t(s64, rows, UINT32_MAX), 1, 1, 1, 0 };
}

void lower_byte_product(struct graph *graph, struct value *value)
{
	bool is_conv = value->kind == VALUE_CONV;
	s64 groups = is_conv ? value->groups : 1, outputs = dim_of(value, is_conv ? 1 : -1);
	const struct steps *steps = &value->steps;
	struct nest nest = {
		.insn.opcode = VNEURON_OP_CONV,
		.insn.function = value->function,
		.insn.flags = value->flags,
		.insn.param.byte_conv = {
			.conv.epilogue = epilogue_of(value),
			.steps = { bits_of(steps->low), bits_of(steps->high) },
			.residual_zero = bits_of(steps->residual_zero),
			.residual_scale = bits_of(steps->residual_scale),
			.zero_point = bits_of(steps->zero_point),
		},
	};
	struct tensor factors[2], image, panels;

	find_factors(graph, value, factors, nest.insn.param.conv.window);
	image = in_words(graph, &factors[0], groups);
	panels = in_words(graph, &factors[1], 1);
	nest.inner = SHAPE(image.shape.dim[0], is_conv ? dim_of(value, 2) : 1,
			   is_conv ? dim_of(value, 3) : image.shape.dim[2], groups,
			   outputs / groups, shape_last(&panels.shape));
	panels = filter_matrices(graph, &panels, groups);
	panels = pack_panels(graph, &panels);

	nest.operand[1 + IN_LEFT] = inner_operand(&image);
	nest.operand[1 + IN_RIGHT] = in_panels(inner_operand(&panels));
	nest.operand[1 + IN_BIAS] = gather_terms(graph, value, outputs);
	if (value->in[IN_RESIDUAL]) {
		struct tensor residual = tensor_broadcast(&value->in[IN_RESIDUAL]->tensor,
							  shape_of(value));

		nest.operand[1 + IN_RESIDUAL] = as_rows(graph, value, &residual);
	}
	nest.operand[0] = as_rows(graph, value,
				  is_conv ? place_image(graph, value) :
					    place_value(graph, value, NULL));
	emit(graph, &nest);
}
