// SPDX-License-Identifier: MIT
#include "collectives/elements.h"

#include <string.h>

#include "chip/kernels/kernels.h"
#include "common/text.h"
#include "vneuron_collective.h"

/* Elements whose partial results stay in the first cache. */
#define STRETCH 1024

typedef void combiner(u32 function, void *result, const void *left, const void *right,
		      size_t count);

/* @wrapping is the type to add in. The caller's memory may be unaligned. */
#define DEFINE_COMBINER(type, wrapping)                                          \
	static void combine_##type(u32 function, void *result, const void *left, \
				   const void *right, size_t count)              \
	{                                                                        \
		typedef type element __attribute__((aligned(1)));                \
		const element *a = left, *b = right;                             \
		element *c = result;                                             \
                                                                                 \
		for (size_t i = 0; function == VNEURON_FN_ADD && i < count; i++) \
			c[i] = (type)((wrapping)a[i] + (wrapping)b[i]);          \
		for (size_t i = 0; function == VNEURON_FN_MIN && i < count; i++) \
			c[i] = b[i] < a[i] || is_nan(b[i]) ? b[i] : a[i];        \
		for (size_t i = 0; function == VNEURON_FN_MAX && i < count; i++) \
			c[i] = b[i] > a[i] || is_nan(b[i]) ? b[i] : a[i];        \
	}
#define is_nan(x) _Generic(x, float : __builtin_isnan((float)(x)), default : false)

DEFINE_COMBINER(float, float)
DEFINE_COMBINER(s8, u8)
DEFINE_COMBINER(u8, u8)
DEFINE_COMBINER(s16, u16)
DEFINE_COMBINER(u16, u16)
DEFINE_COMBINER(s32, u32)
DEFINE_COMBINER(u32, u32)
DEFINE_COMBINER(s64, u64)
DEFINE_COMBINER(u64, u64)

static void combine_truths(u32 function, void *result, const void *left, const void *right,
			   size_t count)
{
	const u8 *a = left, *b = right;
	u8 *c = result;

	for (size_t i = 0; i < count; i++)
		c[i] = function == VNEURON_FN_MIN ? a[i] && b[i] : a[i] || b[i];
}

static const struct {
	combiner *combine;
	u32 size; /* these two, of those that the chip lacks */
	const char *name;
} types[] = {
	[VNEURON_DTYPE_FLOAT32] = { combine_float },
	[VNEURON_DTYPE_INT8] = { combine_s8 },
	[VNEURON_DTYPE_UINT8] = { combine_u8 },
	[VNEURON_DTYPE_INT32] = { combine_s32 },
	[VNEURON_DTYPE_INT64] = { combine_s64 },
	[VNEURON_DTYPE_BOOL] = { combine_truths },
	[VNEURON_HOST_INT16] = { combine_s16, 2, "int16" },
	[VNEURON_HOST_UINT16] = { combine_u16, 2, "uint16" },
	[VNEURON_HOST_UINT32] = { combine_u32, 4, "uint32" },
	[VNEURON_HOST_UINT64] = { combine_u64, 8, "uint64" },
	[VNEURON_HOST_FLOAT8] = { NULL, 1, "float8" },
};

u32 cc_dtype_size(u32 dtype)
{
	return dtype < ARRAY_SIZE(types) ? types[dtype].size ?: vneuron_dtype_size(dtype) : 0;
}

const char *cc_dtype_name(u32 dtype)
{
	return cc_dtype_size(dtype) ? types[dtype].name ?: vn_dtype_name(dtype) : "unknown";
}

const char *cc_function_name(u32 function)
{
	switch (function) {
	case VNEURON_FN_ADD:
		return "sum";
	case VNEURON_FN_MIN:
		return "minimum";
	case VNEURON_FN_MAX:
		return "maximum";
	default:
		return NULL;
	}
}

static void reduce_halves(u32 dtype, u32 function, void *result, const void *const *terms,
			  u32 term_count, size_t at, size_t count)
{
	float total[STRETCH], term[STRETCH];
	u16 halves[STRETCH];

	for (u32 i = 0; i < term_count; i++) {
		memcpy(halves, (const char *)terms[i] + at, count * sizeof(*halves));
		vn_load_floats(i ? term : total, halves, dtype, 1, count);
		if (i)
			combine_float(function, total, total, term, count);
	}
	vn_store_floats(halves, dtype, 1, total, count);
	memcpy(result, halves, count * sizeof(*halves));
}

void cc_reduce(u32 dtype, u32 function, void *result, const void *const *terms, u32 term_count,
	       size_t count)
{
	size_t size = cc_dtype_size(dtype);
	u64 partial[STRETCH];
	struct vn_fpu fpu;

	/* In the chip's mode, as each rank may reduce for itself, and their callers' may differ. */
	vn_fpu_begin(&fpu);
	for (size_t done = 0; done < count; done += STRETCH) {
		size_t length = min_t(size_t, count - done, STRETCH), at = done * size;
		const void *total = (const char *)terms[0] + at;
		void *place = (char *)result + at;

		if (term_count == 1)
			memmove(place, total, length * size);
		else if (!types[dtype].combine)
			reduce_halves(dtype, function, place, terms, term_count, at, length);
		for (u32 i = 1; types[dtype].combine && i < term_count; i++, total = partial)
			types[dtype].combine(function, i + 1 < term_count ? partial : place, total,
					     (const char *)terms[i] + at, length);
	}
	vn_fpu_end(&fpu);
}
