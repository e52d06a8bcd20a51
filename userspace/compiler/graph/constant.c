// SPDX-License-Identifier: MIT
#include "compiler/graph/constant.h"

#include "chip/kernels/kernels.h"
#include "compiler/lowering/tensor.h"

struct value *constant_over(struct graph *graph, u32 dtype, const struct shape *shape, void *data)
{
	struct value *value = value_new(graph, VALUE_CONSTANT, dtype, shape, NULL, 0);

	if (!value)
		return NULL;
	value->tensor = tensor_new(graph, dtype, shape, NULL, STORAGE_SCRATCH);
	if (graph->err)
		return NULL;
	value->tensor.storage->kind = STORAGE_CONSTANT;
	value->tensor.storage->data = data;
	return value;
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

static const void *element_at(const struct tensor *tensor, s64 index)
{
	s64 at = tensor->offset;

	for (int axis = tensor->shape.rank; axis--;) {
		at += index % tensor->shape.dim[axis] * tensor->stride[axis];
		index /= tensor->shape.dim[axis];
	}
	return (const char *)tensor->storage->data + at * vneuron_dtype_size(tensor->dtype);
}

s64 constant_integer(const struct value *value, s64 index)
{
	s64 integer;

	vn_load_integers(&integer, element_at(&value->tensor, index), dtype_of(value), 1, 1);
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
	return vn_real_of(element_at(&value->tensor, index), dtype_of(value));
}

bool is_scalar_constant(const struct value *value, float *real)
{
	if (!is_constant(value) || shape_volume(shape_of(value)) != 1)
		return false;
	*real = constant_real(value, 0);
	return true;
}

struct magnitudes magnitudes_of(const struct value *value)
{
	struct storage *storage = value->tensor.storage;
	struct magnitudes found = { INFINITY, 0 };
	const float *reals = storage->data;

	if (storage->magnitudes.least > 0)
		return storage->magnitudes;
	for (u64 i = 0; i < storage->size / sizeof(*reals); i++) {
		float magnitude = isnan(reals[i]) ? INFINITY : fabsf(reals[i]);

		if (magnitude < found.least && magnitude > 0)
			found.least = magnitude;
		if (magnitude > found.greatest)
			found.greatest = magnitude;
	}
	storage->magnitudes = found;
	return found;
}
