// SPDX-License-Identifier: MIT
#include "chip/ops/chunk.h"

#define CONVERT_NS 2L
#define SCALAR_NS 100L /* a function that has no vector form */
#define INTEGER_NS 8L  /* a division */
#define INTEGER_POWER_NS 96L

const void *vn_chunk_read(struct vn_worker *worker, bool floats, const struct vn_span *span,
			  void *staging)
{
	long rows = span->pitch ? span->last_row + 1 : 1;

	if (vn_span_is_native(span, floats))
		return vn_spend(worker, vn_span_ns(span)) ? span->start : NULL;
	if (!vn_spend(worker, vn_span_ns(span) + rows * span->count * CONVERT_NS))
		return NULL;

	for (long row = 0; row < rows; row++) {
		float *dst = (float *)staging + row * span->count;
		const void *src = vn_span_row(span, row);

		if (!floats)
			vn_load_integers(staging, src, span->dtype, span->stride, span->count);
		else
			worker->kernels->load(dst, src, span->dtype, span->stride, span->count);
	}
	return staging;
}

bool vn_chunk_write(struct vn_worker *worker, bool floats, const struct vn_span *span,
		    const void *values)
{
	if (!vn_spend(worker, vn_span_ns(span) + (span->last_row + 1) * CONVERT_NS * span->count))
		return false;

	for (long row = 0; row <= span->last_row; row++) {
		const float *src = (const float *)values + row * span->count;
		void *dst = vn_span_row(span, row);

		if (!floats)
			vn_store_integers(dst, span->dtype, span->stride, values, span->count);
		else
			worker->kernels->store(dst, span->dtype, span->stride, src, span->count);
	}
	return true;
}

static long float_function_ns(const struct vn_kernels *kernels, u32 function)
{
	if (function == VNEURON_FN_LOG || function == VNEURON_FN_POW ||
	    function == VNEURON_FN_REMAINDER ||
	    (function >= VNEURON_FN_SIN && function <= VNEURON_FN_LOG1P))
		return SCALAR_NS;
	if (function >= VNEURON_FN_EXP && function <= VNEURON_FN_TO_BFLOAT16)
		return kernels->transcendental_ns;
	return kernels->simple_ns;
}

bool vn_chunk_map(struct vn_worker *worker, bool floats, const struct vn_map *map)
{
	long ns = floats ? float_function_ns(worker->kernels, map->function) :
		  map->function == VNEURON_FN_POW ? INTEGER_POWER_NS :
						    INTEGER_NS;
	long row_ns = VN_MISS_NS + map->count * ns, rows = map->last_row + 1;
	long step = rows * row_ns > VN_SECTION_NS ? 1 : rows;

	for (long row = 0; row < rows; row += step) {
		if (!vn_spend(worker, step * row_ns))
			return false;
		if (floats)
			worker->kernels->map(map, row, row + step);
		else
			vn_integer_map(map);
	}
	return true;
}
