// SPDX-License-Identifier: MIT
#include "compiler/graph/narrow.h"

#include "chip/kernels/kernels.h"
#include "compiler/lowering/emit.h"
#include "compiler/lowering/tensor.h"

#define STRETCH 32

/* Of a recipe. Its first parameter is the zero point. */
enum { DIM_ROWS, DIM_COLUMNS, DIM_BLOCK_ROWS, DIM_BLOCK_COLUMNS };

static const int swapped[] = { 1, 0 };

static struct narrow transposed(struct narrow narrow)
{
	s64 rows = narrow.block[0];

	narrow.codes = tensor_permute(&narrow.codes, swapped);
	narrow.scales = tensor_permute(&narrow.scales, swapped);
	narrow.zero_points = tensor_permute(&narrow.zero_points, swapped);
	narrow.block[0] = narrow.block[1];
	narrow.block[1] = rows;
	return narrow;
}

struct narrow narrow_of(const struct value *value)
{
	const struct narrow *narrow = is_constant(value) ? value->tensor.storage->narrow : NULL;
	struct tensor turned;

	if (!narrow || rank_of(value) != 2)
		return (struct narrow){};
	if (tensor_is_whole_storage(&value->tensor) &&
	    shape_equal(shape_of(value), &narrow->codes.shape))
		return *narrow;
	turned = tensor_permute(&value->tensor, swapped);
	if (tensor_is_whole_storage(&turned) && shape_equal(&turned.shape, &narrow->codes.shape))
		return transposed(*narrow);
	return (struct narrow){};
}

static void remember(struct graph *graph, struct value *value, const struct narrow *narrow)
{
	struct narrow *copy = graph_alloc(graph, 1, sizeof(*copy));

	if (!copy)
		return;
	*copy = *narrow;
	value->tensor.storage->narrow = copy;
}

/* Quantised weights are not rounded again, on their way through a 16-bit type. */
void inherit_narrow(struct graph *graph, struct value *result, const struct value *source)
{
	struct narrow narrow = narrow_of(source);

	if (graph->err || !is_constant(source) || rank_of(source) != 2 || !is_real(result))
		return;
	if (is_quantized(&narrow))
		remember(graph, result, &narrow);
	else if (vneuron_dtype_size(dtype_of(source)) == sizeof(u16) &&
		 dtype_of(result) == VNEURON_DTYPE_FLOAT32)
		remember(graph, result,
			 &(struct narrow){ source->tensor, .block = { 1, 1 }, .bits = 16 });
}

static float real_in(const struct tensor *matrix, s64 row, s64 column)
{
	const struct value value = { .tensor = *matrix };

	return constant_real(&value, row * matrix->shape.dim[1] + column);
}

float sample_real(const struct value *constant, s64 index)
{
	struct narrow narrow = narrow_of(constant);
	s64 row, column;

	if (!narrow.bits)
		return constant_real(constant, index);
	row = index / dim_of(constant, 1);
	column = index % dim_of(constant, 1);
	if (!is_quantized(&narrow))
		return real_in(&narrow.codes, row, column);
	/* No more than the kind of number matters, and the codes might have to be unpacked. */
	return (float)(1 + index % 7) *
	       real_in(&narrow.scales, row / narrow.block[0], column / narrow.block[1]);
}

static void unpack(struct graph *graph, const struct instruction *code, u8 **operands)
{
	u8 sign = code->insn.dst.dtype == VNEURON_DTYPE_INT8 ? 8 : 0, *result = operands[0];
	const u8 *nibbles = operands[1];
	u64 size = code->storage[1]->size;

	for (u64 i = 0; i < size; i++) {
		result[2 * i] = ((nibbles[i] & 15) ^ sign) - sign;
		result[2 * i + 1] = (nibbles[i] >> 4 ^ sign) - sign;
	}
}

struct value *unpacked_nibbles(struct graph *graph, struct value *nibbles, u32 dtype,
			       struct shape shape)
{
	struct instruction code = { .insn = { RECIPE_UNPACK, .dst.dtype = dtype } };
	struct tensor packed;
	struct value *value;

	if (!graph_check_shape(graph, &shape))
		return NULL;
	packed = tensor_whole(graph, &nibbles->tensor);
	value = constant_with(graph, dtype, &shape,
			      contents_to_make(graph, 2 * shape_volume(&packed.shape)));
	if (!value)
		return NULL;
	value->tensor.storage->is_nibbles = true;
	code.storage[0] = value->tensor.storage;
	code.storage[1] = packed.storage;
	contents_defer(graph, &code, unpack);
	return value;
}

struct instruction narrow_recipe(struct graph *graph, u8 opcode, struct storage *result,
				 const struct narrow *narrow)
{
	const struct tensor *parts[] = { &narrow->codes, &narrow->scales, &narrow->zero_points };
	const s64 *dim = narrow->codes.shape.dim;
	struct instruction code = {
		.insn = { opcode, .dim = { dim[0], dim[1], narrow->block[0], narrow->block[1] },
			  .param.raw = { narrow->zero_point } },
		.storage = { result },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts) && parts[i]->storage; i++) {
		code.storage[1 + i] = parts[i]->storage;
		code.insn.src[i] = (struct vneuron_operand){
			.offset = parts[i]->offset,
			.dtype = parts[i]->dtype,
			.stride = { narrow_stride(graph, parts[i]->stride[0]),
				    narrow_stride(graph, parts[i]->stride[1]) },
		};
	}
	return code;
}

void read_narrow(const struct narrow_reader *reader, enum narrow_part part, float *values, s64 row,
		 s64 column, u32 count)
{
	const struct vneuron_operand *operand = &reader->insn->src[part];
	const u8 *first = reader->operands[1 + part];
	s64 stride = operand->stride[0];

	if (!first) {
		*values = (float)reader->insn->param.raw[0];
		return;
	}
	if (part != PART_CODES) {
		row /= reader->insn->dim[DIM_BLOCK_ROWS];
		column /= reader->insn->dim[DIM_BLOCK_COLUMNS];
	}
	first += ((s64)operand->offset + row * stride + column * operand->stride[1]) *
		 vneuron_dtype_size(operand->dtype);
	vn_load_floats(values, first, operand->dtype, stride, count);
}

static void dequantize(struct graph *graph, const struct instruction *code, u8 **operands)
{
	const struct narrow_reader reader = { &code->insn, operands };
	s64 rows = code->insn.dim[DIM_ROWS], columns = code->insn.dim[DIM_COLUMNS];
	s64 block = code->insn.dim[DIM_BLOCK_ROWS], count;
	float *result = (float *)operands[0], codes[STRETCH] = {}, scale, zero_point;

	for (s64 row = 0; row < rows; row += count) {
		count = min_t(s64, min(rows - row, block - row % block), STRETCH);
		for (s64 column = 0; column < columns; column++) {
			read_narrow(&reader, PART_CODES, codes, row, column, count);
			read_narrow(&reader, PART_SCALES, &scale, row, column, 1);
			read_narrow(&reader, PART_ZERO_POINTS, &zero_point, row, column, 1);
			for (s64 i = 0; i < count; i++)
				result[(row + i) * columns + column] = (codes[i] - zero_point) *
								       scale;
		}
	}
}

/* A decoder's scales have been widened, like all its numbers. */
static struct tensor as_stored(const struct value *scales)
{
	const struct value *source = scales;
	struct tensor tensor = scales->tensor;

	while (source->folded_from == VALUE_RESHAPE && tensor_is_whole_storage(&source->tensor))
		source = source->in[0];
	if (source->folded_from != VALUE_ELEMENTWISE || source->function != VNEURON_FN_IDENTITY ||
	    dtype_of(source) != VNEURON_DTYPE_FLOAT32 || source->tensor.storage != tensor.storage ||
	    !is_real(source->in[0]) || !tensor_is_whole_storage(&source->in[0]->tensor))
		return tensor;
	tensor.dtype = dtype_of(source->in[0]);
	tensor.storage = source->in[0]->tensor.storage;
	return tensor;
}

struct value *dequantized(struct graph *graph, const struct narrow *rest, struct value *codes,
			  struct value *scales, struct value *zero_points)
{
	const struct shape *shape = shape_of(codes);
	struct value *value =
		constant_with(graph, VNEURON_DTYPE_FLOAT32, shape,
			      contents_to_make(graph, shape_volume(shape) * sizeof(float)));
	struct narrow narrow = *rest;
	struct instruction code;

	if (!value)
		return NULL;
	narrow.codes = codes->tensor;
	narrow.scales = as_stored(scales);
	if (zero_points)
		narrow.zero_points = zero_points->tensor;
	code = narrow_recipe(graph, RECIPE_DEQUANTIZE, value->tensor.storage, &narrow);
	contents_defer(graph, &code, dequantize);
	value->tensor.storage->is_weight = true;
	if (!zero_points || !is_real(zero_points))
		remember(graph, value, &narrow);
	return value;
}
