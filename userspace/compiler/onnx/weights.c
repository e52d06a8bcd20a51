// SPDX-License-Identifier: MIT
#include "compiler/onnx/weights.h"

#include <string.h>

#include "compiler/graph/narrow.h"
#include "compiler/onnx/external.h"
#include "compiler/onnx/file.h"

#define LOCATION_EXTERNAL 1

/* Each of the @count numbers, of @pitch bytes, holds one element in its low bytes. */
static void *unpack(struct graph *graph, const void *numbers, u64 count, size_t pitch,
		    size_t element_size)
{
	char *data = graph_alloc_constant(graph, count, element_size);

	for (size_t i = 0; data && i < count; i++)
		memcpy(data + i * element_size, (const char *)numbers + i * pitch, element_size);
	return data;
}

/* From the field for its type, where it has no raw bytes. */
static const void *listed_elements(struct graph *graph, const Onnx__Tensor *proto, u64 element_size,
				   u64 *count)
{
	switch (proto->element_type) {
	case TYPE_FLOAT32:
		*count = proto->n_reals;
		return proto->reals;
	case TYPE_INT64:
		*count = proto->n_wide;
		return proto->wide;
	case TYPE_FLOAT64:
		*count = proto->n_doubles;
		return proto->doubles;
	case TYPE_UINT32:
	case TYPE_UINT64:
		*count = proto->n_naturals;
		return unpack(graph, proto->naturals, *count, sizeof(u64), element_size);
	default:
		*count = proto->n_narrow;
		return unpack(graph, proto->narrow, *count, sizeof(s32), element_size);
	}
}

static struct contents *find_contents(struct graph *graph, const Onnx__Tensor *proto, u32 dtype,
				      const struct shape *shape)
{
	const struct vn_blob *file = graph->onnx->bytes;
	u64 element_size = vneuron_dtype_size(dtype), size = shape_volume(shape) * element_size;
	bool mapped = false;
	const void *data;

	if (proto->location == LOCATION_EXTERNAL) {
		data = map_external(graph, proto, size);
		mapped = true;
	} else if (proto->has_raw_size && !proto->has_raw && proto->raw_offset <= file->size) {
		data = (const char *)file->data + proto->raw_offset;
		size = min(proto->raw_size, file->size - proto->raw_offset);
		mapped = graph->options->is_mapped;
	} else if (proto->has_raw) {
		data = proto->raw.data;
		size = proto->raw.len;
	} else {
		data = listed_elements(graph, proto, element_size, &size);
		size *= element_size;
	}
	if (size != shape_volume(shape) * element_size)
		return graph_invalid(graph, "weight '%s' is damaged: it has %llu bytes for %s %s",
				     text_of(proto->name), size,
				     onnx_type(proto->element_type)->name, shape_text(shape).s);
	return contents_over(graph, data, size, mapped);
}

static struct value *stored_weight(struct graph *graph, const Onnx__Tensor *proto, u32 dtype,
				   const struct shape *shape)
{
	struct contents **known = onnx_contents_of(graph, proto), *contents;
	struct value *value;

	if (!known)
		return NULL;
	contents = *known ?: find_contents(graph, proto, dtype, shape);
	/* The others last as long as the file does. */
	if (!graph->is_passing)
		*known = contents;
	value = contents ? constant_with(graph, dtype, shape, contents) : NULL;
	if (!value)
		return NULL;
	if (proto->location == LOCATION_EXTERNAL)
		graph->weight_bytes += contents->size;
	value->tensor.storage->is_weight = true;
	return value;
}

static struct value *narrowed_doubles(struct graph *graph, const Onnx__Tensor *proto,
				      const struct shape *shape)
{
	const struct value *bits = stored_weight(graph, proto, VNEURON_DTYPE_INT64, shape);
	const char *doubles = bits ? contents_bytes(bits->tensor.storage->contents) : NULL;
	float *reals = graph_alloc_constant(graph, shape_volume(shape), sizeof(*reals));
	bool rounded = false;
	struct value *value;

	for (s64 i = 0; doubles && reals && i < shape_volume(shape); i++) {
		double real;

		memcpy(&real, doubles + i * sizeof(real), sizeof(real));
		reals[i] = (float)real;
		rounded |= reals[i] != real;
	}
	value = constant_over(graph, VNEURON_DTYPE_FLOAT32, shape, reals);
	if (value)
		value->tensor.storage->is_weight = true;
	return typed_as(graph, value, TYPE_FLOAT64, rounded);
}

static struct value *widened_shorts(struct graph *graph, const Onnx__Tensor *proto,
				    const struct shape *shape)
{
	const struct value *bits = stored_weight(graph, proto, VNEURON_DTYPE_FLOAT16, shape);
	const char *shorts = bits ? contents_bytes(bits->tensor.storage->contents) : NULL;
	s32 *integers = graph_alloc_constant(graph, shape_volume(shape), sizeof(*integers));

	for (s64 i = 0; shorts && integers && i < shape_volume(shape); i++) {
		s16 element;

		memcpy(&element, shorts + i * sizeof(element), sizeof(element));
		integers[i] = onnx_type(proto->element_type)->is_signed ? element : (u16)element;
	}
	return constant_over(graph, VNEURON_DTYPE_INT32, shape, integers);
}

static struct shape shape_with(size_t rank, const int64_t *dims)
{
	struct shape shape = {};

	for (size_t axis = 0; axis < rank; axis++)
		shape_append(&shape, dims[axis]);
	return shape;
}

struct value *import_weight(struct graph *graph, const Onnx__Tensor *proto)
{
	struct shape shape = shape_with(proto->n_dims, proto->dims);
	s64 type = proto->element_type;
	u32 dtype = stored_dtype(graph, type), bits = onnx_type(type)->bits;
	struct value *value;

	if (!graph_check_shape(graph, &shape))
		return NULL;
	if (type == TYPE_FLOAT64)
		return narrowed_doubles(graph, proto, &shape);
	if (bits == 4) {
		value = stored_weight(graph, proto, VNEURON_DTYPE_UINT8,
				      &SHAPE(DIV_ROUND_UP(shape_volume(&shape), 2)));
		value = unpacked_nibbles(graph, value, dtype, shape);
	} else if (bits == 16) {
		value = widened_shorts(graph, proto, &shape);
	} else if (bits == 32) {
		value = wrapped_to(graph,
				   as_int64(graph, stored_weight(graph, proto, VNEURON_DTYPE_INT32,
								 &shape)),
				   type);
	} else {
		value = build_cast(graph, stored_weight(graph, proto, dtype, &shape),
				   import_dtype(graph, type));
	}
	return typed_as(graph, value, type, false);
}

/* A row of coordinates for each value, which may be turned into one position. */
static struct value *sparse_positions(struct graph *g, struct value *indices,
				      const struct shape *shape)
{
	struct value *sum = integer(g, 0);

	if (rank_of(indices) != 2)
		return indices;
	if (dim_of(indices, 1) != shape->rank)
		return graph_invalid(g, "a sparse weight of %d axes has %lld coordinates",
				     shape->rank, dim_of(indices, 1));
	for (int axis = 0; axis < shape->rank; axis++)
		sum = add(g, sum,
			  build_gather(g,
				       counting(g, shape->dim[axis], 0,
						shape_span(shape, axis + 1, shape->rank)),
				       item_of(g, indices, 1, axis), 0));
	return sum;
}

struct value *import_sparse_weight(struct graph *graph, const Onnx__Sparse *proto)
{
	struct shape shape = shape_with(proto->n_dims, proto->dims);
	struct value *values, *dense;

	if (!proto->values || !proto->indices)
		return graph_invalid(graph, "a sparse weight lacks its values or its indices");
	values = import_weight(graph, proto->values);
	if (!graph_check_shape(graph, &shape))
		return NULL;
	dense = build_filled(graph, dtype_of(values), SHAPE(shape_volume(&shape)), 0);
	dense = build_scatter(graph, VNEURON_FN_IDENTITY, dense,
			      sparse_positions(graph, import_weight(graph, proto->indices), &shape),
			      values, 0);
	return typed_as(graph, build_reshape(graph, dense, shape), type_of(values),
			values->rounded);
}
