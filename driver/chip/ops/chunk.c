// SPDX-License-Identifier: MIT
#include "chip/ops/chunk.h"

#define CONVERT_NS 2L
#define SCALAR_NS 100L /* a function that has no vector form */
#define INTEGER_NS 8L  /* a division */
#define INTEGER_POWER_NS 96L

struct vn_span vn_span_of_run(const struct vn_walk *walk, const struct vn_worker *worker,
			      const struct vneuron_operand *operand)
{
	return (struct vn_span){
		.start = vn_walk_element(walk, worker, operand),
		.stride = vn_walk_stride(walk, operand),
		.count = walk->run,
		.dtype = operand->dtype,
	};
}

const void *vn_chunk_read(struct vn_worker *worker, bool floats, const struct vn_span *span,
			  void *staging)
{
	long ns = vn_access_ns(span->stride, span->count);

	if (vn_span_is_native(span, floats))
		return vn_spend(worker, ns) ? span->start : NULL;
	if (!vn_spend(worker, ns + span->count * CONVERT_NS))
		return NULL;

	if (floats)
		vn_load_floats(staging, span->start, span->dtype, span->stride, span->count);
	else
		vn_load_integers(staging, span->start, span->dtype, span->stride, span->count);
	return staging;
}

bool vn_chunk_write(struct vn_worker *worker, bool floats, const struct vn_span *span,
		    const void *values)
{
	if (!vn_spend(worker, vn_access_ns(span->stride, span->count) + span->count * CONVERT_NS))
		return false;

	if (floats)
		vn_store_floats(span->start, span->dtype, span->stride, values, span->count);
	else
		vn_store_integers(span->start, span->dtype, span->stride, values, span->count);
	return true;
}

static long float_function_ns(const struct vn_kernels *kernels, u32 function)
{
	switch (function) {
	case VNEURON_FN_LOG:
	case VNEURON_FN_POW:
	case VNEURON_FN_SIN:
	case VNEURON_FN_COS:
	case VNEURON_FN_ATAN:
	case VNEURON_FN_EXPM1:
	case VNEURON_FN_LOG1P:
	case VNEURON_FN_REMAINDER:
		return SCALAR_NS;
	case VNEURON_FN_EXP:
	case VNEURON_FN_TANH:
	case VNEURON_FN_SIGMOID:
	case VNEURON_FN_ERF:
	case VNEURON_FN_GELU:
	case VNEURON_FN_SILU:
	case VNEURON_FN_GELU_TANH:
	case VNEURON_FN_FLOOR:
	case VNEURON_FN_ROUND:
		return kernels->transcendental_ns;
	default:
		return kernels->simple_ns;
	}
}

bool vn_chunk_map(struct vn_worker *worker, bool floats, const struct vn_map *map)
{
	long ns = floats ? float_function_ns(worker->kernels, map->function) :
		  map->function == VNEURON_FN_POW ? INTEGER_POWER_NS :
						    INTEGER_NS;

	if (!vn_spend(worker, VN_MISS_NS + map->count * ns))
		return false;

	if (floats)
		worker->kernels->map(map);
	else
		vn_integer_map(map);
	return true;
}

union vn_value vn_neutral(u32 function, bool floats)
{
	union vn_value value = { .integer = 0 };

	if (floats && function == VNEURON_FN_MUL)
		value.bits = VN_FLOAT_ONE;
	else if (floats && function == VNEURON_FN_MIN)
		value.bits = VN_FLOAT_INFINITY;
	else if (floats && function == VNEURON_FN_MAX)
		value.bits = VN_FLOAT_MINUS_INFINITY;
	else if (function == VNEURON_FN_MUL)
		value.integer = 1;
	else if (function == VNEURON_FN_MIN)
		value.integer = S64_MAX;
	else if (function == VNEURON_FN_MAX)
		value.integer = S64_MIN;
	return value;
}

void vn_chunk_fill(void *values, bool floats, union vn_value value, u32 count)
{
	vn_move(values, 1, &value, 0, floats ? sizeof(value.bits) : sizeof(value.integer), count);
}

#define MOVE(type)                       \
	for (long i = 0; i < count; i++) \
	((type *)dst)[i * dst_stride] = ((const type *)src)[i * src_stride]

void vn_move(void *dst, long dst_stride, const void *src, long src_stride, u32 size, u32 count)
{
	if (dst_stride == 1 && src_stride == 1)
		memmove(dst, src, (size_t)count * size);
	else if (size == sizeof(u32))
		MOVE(u32);
	else if (size == sizeof(u64))
		MOVE(u64);
	else if (size == sizeof(u16))
		MOVE(u16);
	else
		MOVE(u8);
}
