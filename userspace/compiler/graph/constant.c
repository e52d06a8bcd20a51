// SPDX-License-Identifier: MIT
#include "compiler/graph/constant.h"

#include <string.h>

#include "chip/kernels/kernels.h"
#include "compiler/lowering/tensor.h"

struct value *constant_with(struct graph *graph, u32 dtype, const struct shape *shape,
			    struct contents *contents)
{
	struct value *value = value_new(graph, VALUE_CONSTANT, dtype, shape, NULL, 0);

	if (!value)
		return NULL;
	value->tensor = tensor_new(graph, dtype, shape, NULL, STORAGE_SCRATCH);
	if (graph->err)
		return NULL;
	value->tensor.storage->kind = STORAGE_CONSTANT;
	value->tensor.storage->contents = contents;
	return value;
}

struct value *constant_over(struct graph *graph, u32 dtype, const struct shape *shape,
			    const void *data)
{
	if (!graph_check_shape(graph, shape))
		return NULL;
	return constant_with(graph, dtype, shape,
			     contents_over(graph, data,
					   shape_volume(shape) * vneuron_dtype_size(dtype), false));
}

struct value *constant_viewing(struct graph *graph, const struct tensor *tensor)
{
	struct value *value = value_new(graph, VALUE_CONSTANT, tensor->dtype, &tensor->shape, NULL,
					0);

	if (value)
		value->tensor = *tensor;
	return value;
}

struct value *halves_of(const struct value *value)
{
	return is_constant(value) && value->folded_from == VALUE_ELEMENTWISE &&
			       value->function == VNEURON_FN_IDENTITY &&
			       dtype_of(value) == VNEURON_DTYPE_FLOAT32 &&
			       has_halves(value->in[0]) ?
		       value->in[0] :
		       NULL;
}

static void *allocate_elements(struct graph *graph, u32 dtype, const struct shape *shape)
{
	if (!graph_check_shape(graph, shape))
		return NULL;
	return graph_alloc_constant(graph, shape_volume(shape), vneuron_dtype_size(dtype));
}

struct value *constant_of_integers(struct graph *graph, u32 dtype, const struct shape *shape,
				   const s64 *integers)
{
	void *data = allocate_elements(graph, dtype, shape);

	if (data)
		vn_store_integers(data, dtype, 1, integers, shape_volume(shape));
	return constant_over(graph, dtype, shape, data);
}

struct value *constant_of_reals(struct graph *graph, u32 dtype, const struct shape *shape,
				const float *reals)
{
	void *data = allocate_elements(graph, dtype, shape);

	if (data)
		vn_store_floats(data, dtype, 1, reals, shape_volume(shape));
	return constant_over(graph, dtype, shape, data);
}

struct value *constant_scalar(struct graph *graph, u32 dtype, float real)
{
	return constant_of_reals(graph, dtype, &(struct shape){}, &real);
}

/* A copy, since a weight lies in its file at any alignment. */
static u64 element_at(const struct tensor *tensor, s64 index)
{
	const char *bytes = contents_bytes(tensor->storage->contents);
	size_t size = vneuron_dtype_size(tensor->dtype);
	s64 at = tensor->offset;
	u64 element = 0;

	for (int axis = tensor->shape.rank; axis--;) {
		at += index % tensor->shape.dim[axis] * tensor->stride[axis];
		index /= tensor->shape.dim[axis];
	}
	if (bytes)
		memcpy(&element, bytes + at * size, size);
	return element;
}

u64 constant_bits(const struct value *value, s64 index)
{
	return element_at(&value->tensor, index);
}

s64 constant_integer(const struct value *value, s64 index)
{
	u64 element = element_at(&value->tensor, index);
	s64 integer;

	vn_load_integers(&integer, &element, dtype_of(value), 1, 1);
	return integer;
}

float vn_real_of(const void *element, u32 dtype)
{
	float real;

	vn_load_floats(&real, element, dtype, 1, 1);
	return real;
}

void vn_set_real(void *element, u32 dtype, float real)
{
	vn_store_floats(element, dtype, 1, &real, 1);
}

float constant_real(const struct value *value, s64 index)
{
	u64 element = element_at(&value->tensor, index);

	return vn_real_of(&element, dtype_of(value));
}

bool is_scalar_constant(const struct value *value, float *real)
{
	if (!is_constant(value) || shape_volume(shape_of(value)) != 1)
		return false;
	*real = constant_real(value, 0);
	return true;
}

bool is_same_constant(const struct value *a, const struct value *b)
{
	const struct tensor *first = &a->tensor, *second = &b->tensor;
	struct key keys[2];

	if (first->dtype != second->dtype || !shape_equal(&first->shape, &second->shape) ||
	    first->offset != second->offset)
		return false;
	for (int axis = 0; axis < first->shape.rank; axis++)
		if (first->shape.dim[axis] > 1 && first->stride[axis] != second->stride[axis])
			return false;
	keys[0] = contents_key(first->storage->contents);
	keys[1] = contents_key(second->storage->contents);
	return !memcmp(&keys[0], &keys[1], sizeof(*keys));
}

bool is_all_zeroes(const struct value *value)
{
	const char *bytes = is_constant(value) ? contents_bytes(value->tensor.storage->contents) :
						 NULL;

	return bytes && !memchr_inv(bytes, 0, value->tensor.storage->size);
}

/* By the bits, which order as the magnitudes do. Less one, a zero is the largest of all. */
struct magnitudes magnitudes_of(const struct value *value)
{
	const u32 infinity = 0x7f800000;
	struct contents *contents = value->tensor.storage->contents;
	u32 below_least = infinity - 1, greatest = 0, bits;
	const char *bytes;

	if (contents->magnitudes.least > 0)
		return contents->magnitudes;
	bytes = contents_bytes(contents);
	for (u64 at = 0; bytes && at + sizeof(bits) <= contents->size; at += sizeof(bits)) {
		memcpy(&bits, bytes + at, sizeof(bits));
		bits &= INT32_MAX;
		below_least = min(below_least, bits - 1);
		greatest = max(greatest, bits);
	}
	memcpy(&contents->magnitudes, (u32[]){ below_least + 1, min(greatest, infinity) },
	       sizeof(contents->magnitudes));
	contents_forget(contents);
	return contents->magnitudes;
}
