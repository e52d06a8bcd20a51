// SPDX-License-Identifier: MIT
#include "chip/ops/chunk.h"

#define CONVERT_NS 2L
#define SCALAR_NS 100L /* a function that has no vector form */
#define INTEGER_NS 8L  /* a division */
#define INTEGER_POWER_NS 96L
#define LONG_RUN 64 /* which repays a few calls of memcpy() */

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

	if (floats && span->dtype == VNEURON_DTYPE_FLOAT32)
		vn_move(staging, 1, span->start, span->stride, sizeof(u32), span->count);
	else if (floats)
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
	if (function == VNEURON_FN_LOG || function == VNEURON_FN_POW ||
	    function == VNEURON_FN_REMAINDER ||
	    (function >= VNEURON_FN_SIN && function <= VNEURON_FN_LOG1P))
		return SCALAR_NS;
	if (function >= VNEURON_FN_EXP && function <= VNEURON_FN_GELU_TANH)
		return kernels->transcendental_ns;
	return kernels->simple_ns;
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

	if (function == VNEURON_FN_MUL)
		value.integer = floats ? VN_FLOAT_ONE : 1;
	else if (function == VNEURON_FN_MIN)
		value.integer = floats ? VN_FLOAT_INFINITY : S64_MAX;
	else if (function == VNEURON_FN_MAX)
		value.integer = floats ? VN_FLOAT_MINUS_INFINITY : S64_MIN;
	return floats ? (union vn_value){ .bits = value.integer } : value;
}

void vn_chunk_fill(void *values, bool floats, union vn_value value, u32 count)
{
	vn_move(values, 1, &value, 0, floats ? sizeof(value.bits) : sizeof(value.integer), count);
}

#define MOVE(type)                       \
	for (long i = 0; i < count; i++) \
	((type *)dst)[i * dst_stride] = ((const type *)src)[i * src_stride]

static void repeat(u8 *dst, const void *element, size_t size, size_t total)
{
	memmove(dst, element, size);
	for (; size < total; size *= 2)
		memcpy(dst + size, dst, min(size, total - size));
}

void vn_move(void *dst, long dst_stride, const void *src, long src_stride, u32 size, u32 count)
{
	if (dst_stride == 1 && src_stride == 1)
		memmove(dst, src, (size_t)count * size);
	else if (dst_stride == 1 && !src_stride && count >= LONG_RUN)
		repeat(dst, src, size, (size_t)count * size);
	else if (size == sizeof(u32))
		MOVE(u32);
	else if (size == sizeof(u64))
		MOVE(u64);
	else if (size == sizeof(u16))
		MOVE(u16);
	else
		MOVE(u8);
}
