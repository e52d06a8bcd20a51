// SPDX-License-Identifier: MIT
#include "compiler/onnx/weights.h"

#include <string.h>

#include "compiler/graph/compose.h"
#include "compiler/graph/narrow.h"
#include "compiler/onnx/external.h"
#include "compiler/onnx/file.h"

#define LOCATION_EXTERNAL 1
#define TYPE_UINT4 21
#define TYPE_INT4 22

#define WIDEN_REALS "export with float16, or quantise to int8"

/* By ONNX's numbers. A type that the chip lacks has a name, and a remedy. */
static const struct {
	u32 dtype;
	const char *name;
	const char *remedy;
} types[] = {
	[1] = { VNEURON_DTYPE_FLOAT32 },
	[2] = { VNEURON_DTYPE_UINT8 },
	[3] = { VNEURON_DTYPE_INT8 },
	[4] = { .name = "uint16", "export with int32, or quantise to 8 bits" },
	[5] = { .name = "int16", "export with int32, or quantise to 8 bits" },
	[6] = { VNEURON_DTYPE_INT32 },
	[7] = { VNEURON_DTYPE_INT64 },
	[8] = { .name = "string", "turn the text into numbers outside the model" },
	[9] = { VNEURON_DTYPE_BOOL },
	[10] = { VNEURON_DTYPE_FLOAT16 },
	[11] = { .name = "float64", "export with float32" },
	[12] = { .name = "uint32", "export with int64" },
	[13] = { .name = "uint64", "export with int64" },
	[14] = { .name = "complex64", "export with float32, each part by itself" },
	[15] = { .name = "complex128", "export with float32, each part by itself" },
	[16] = { VNEURON_DTYPE_BFLOAT16 },
	[17] = { .name = "float8e4m3fn", WIDEN_REALS },
	[18] = { .name = "float8e4m3fnuz", WIDEN_REALS },
	[19] = { .name = "float8e5m2", WIDEN_REALS },
	[20] = { .name = "float8e5m2fnuz", WIDEN_REALS },
	[21] = { .name = "uint4", "export with uint8" },
	[22] = { .name = "int4", "export with int8" },
	[23] = { .name = "float4e2m1", WIDEN_REALS },
	[24] = { .name = "float8e8m0", "export with float32" },
	[25] = { .name = "uint2", "export with uint8" },
	[26] = { .name = "int2", "export with int8" },
};

static bool is_listed(s64 element_type)
{
	return element_type >= 0 && element_type < (s64)ARRAY_SIZE(types);
}

u32 dtype_if_supported(s64 element_type)
{
	return is_listed(element_type) ? types[element_type].dtype : VNEURON_DTYPE_NONE;
}

static u32 stored_dtype(struct graph *graph, s64 element_type)
{
	if (dtype_if_supported(element_type))
		return dtype_if_supported(element_type);
	if (is_listed(element_type) && types[element_type].name)
		graph_unsupported(graph, "the type %s is not supported; %s",
				  types[element_type].name, types[element_type].remedy);
	else
		graph_unsupported(graph,
				  "the type with ONNX's number %lld is not supported; export with "
				  "float32 and int64",
				  element_type);
	return VNEURON_DTYPE_NONE;
}

/* A decoder computes in float32 throughout, where rounding each step would only cost time. */
static u32 computed_dtype(const struct graph *graph, u32 dtype)
{
	return graph->decoder && vneuron_dtype_is_float(dtype) ? VNEURON_DTYPE_FLOAT32 : dtype;
}

u32 import_dtype(struct graph *graph, s64 element_type)
{
	return computed_dtype(graph, stored_dtype(graph, element_type));
}

/* Each int32 holds one element in its low bytes. */
static void *unpack_narrow(struct graph *graph, const Onnx__Tensor *proto, size_t element_size)
{
	char *data = graph_alloc_constant(graph, proto->n_narrow, element_size);

	for (size_t i = 0; data && i < proto->n_narrow; i++)
		memcpy(data + i * element_size, &proto->narrow[i], element_size);
	return data;
}

static struct contents *refuse_size(struct graph *graph, const Onnx__Tensor *proto, u64 size,
				    u32 dtype, const struct shape *shape)
{
	return graph_invalid(graph, "weight '%s' is damaged: it has %llu bytes for %s %s",
			     text_of(proto->name), size, vn_dtype_name(dtype), shape_text(shape).s);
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
	if (size != shape_volume(shape) * element_size)
		return refuse_size(graph, proto, size, dtype, shape);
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

struct value *import_weight(struct graph *graph, const Onnx__Tensor *proto)
{
	bool nibbles = proto->element_type == TYPE_UINT4 || proto->element_type == TYPE_INT4;
	u32 dtype = nibbles ? VNEURON_DTYPE_UINT8 : stored_dtype(graph, proto->element_type);
	struct shape shape = {};
	struct value *value;

	for (size_t axis = 0; axis < proto->n_dims; axis++)
		shape_append(&shape, proto->dims[axis]);
	if (!graph_check_shape(graph, &shape))
		return NULL;
	if (!nibbles)
		return build_cast(graph, stored_weight(graph, proto, dtype, &shape),
				  computed_dtype(graph, dtype));
	value = stored_weight(graph, proto, dtype, &SHAPE(DIV_ROUND_UP(shape_volume(&shape), 2)));
	return unpacked_nibbles(graph, value,
				proto->element_type == TYPE_INT4 ? VNEURON_DTYPE_INT8 : dtype,
				shape);
}
