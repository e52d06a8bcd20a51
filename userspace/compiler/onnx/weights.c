// SPDX-License-Identifier: MIT
#include "compiler/onnx/weights.h"

#include <string.h>

#include "compiler/constant.h"
#include "compiler/onnx/external.h"

#define LOCATION_EXTERNAL 1

static const struct {
	u32 dtype;
	const char *otherwise;
} types[] = {
	[1] = { VNEURON_DTYPE_FLOAT32 },   [2] = { VNEURON_DTYPE_UINT8 },
	[3] = { VNEURON_DTYPE_INT8 },	   [4] = { .otherwise = "uint16" },
	[5] = { .otherwise = "int16" },	   [6] = { VNEURON_DTYPE_INT32 },
	[7] = { VNEURON_DTYPE_INT64 },	   [8] = { .otherwise = "string" },
	[9] = { VNEURON_DTYPE_BOOL },	   [10] = { VNEURON_DTYPE_FLOAT16 },
	[11] = { .otherwise = "float64" }, [12] = { .otherwise = "uint32" },
	[13] = { .otherwise = "uint64" },  [16] = { VNEURON_DTYPE_BFLOAT16 },
};

static bool is_listed(s64 element_type)
{
	return element_type >= 0 && element_type < (s64)ARRAY_SIZE(types);
}

u32 dtype_if_supported(s64 element_type)
{
	return is_listed(element_type) ? types[element_type].dtype : VNEURON_DTYPE_NONE;
}

u32 import_dtype(struct graph *graph, s64 element_type)
{
	if (dtype_if_supported(element_type))
		return dtype_if_supported(element_type);
	graph_unsupported(
		graph,
		"the type %s (ONNX's number %lld) is not supported; export with float32 and int64",
		is_listed(element_type) && types[element_type].otherwise ?
			types[element_type].otherwise :
			"used here",
		element_type);
	return VNEURON_DTYPE_NONE;
}

/* Each int32 holds one element in its low bytes. */
static void *unpack_narrow(struct graph *graph, const Onnx__Tensor *proto, size_t element_size)
{
	char *data = graph_alloc_constant(graph, proto->n_narrow, element_size);

	for (size_t i = 0; data && i < proto->n_narrow; i++)
		memcpy(data + i * element_size, &proto->narrow[i], element_size);
	return data;
}

struct value *import_weight(struct graph *graph, const Onnx__Tensor *proto)
{
	u32 dtype = import_dtype(graph, proto->element_type);
	size_t element_size = vneuron_dtype_size(dtype), size;
	struct shape shape = {};
	void *data;

	for (size_t axis = 0; axis < proto->n_dims; axis++)
		shape_append(&shape, proto->dims[axis]);
	if (!graph_check_shape(graph, &shape))
		return NULL;

	if (proto->location == LOCATION_EXTERNAL) {
		size = shape_volume(&shape) * element_size;
		data = read_external(graph, proto, size);
	} else if (proto->has_raw) {
		data = proto->raw.data;
		size = proto->raw.len;
	} else if (dtype == VNEURON_DTYPE_FLOAT32) {
		data = proto->reals;
		size = proto->n_reals * element_size;
	} else if (dtype == VNEURON_DTYPE_INT64) {
		data = proto->wide;
		size = proto->n_wide * element_size;
	} else {
		data = unpack_narrow(graph, proto, element_size);
		size = proto->n_narrow * element_size;
	}
	if (size != shape_volume(&shape) * element_size)
		return graph_invalid(graph, "weight '%s' is damaged: it has %zu bytes for %s %s",
				     text_of(proto->name), size, vn_dtype_name(dtype),
				     shape_text(&shape).s);
	return constant_over(graph, dtype, &shape, data);
}
