// SPDX-License-Identifier: MIT
/* Between strided memory and a packed array: as it is, or as int64. */
#include "chip/kernels/kernels.h"

#define LONG_RUN 64 /* which repays a few calls of memcpy() */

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

void vn_load_integers(s64 *dst, const void *src, u32 dtype, long stride, u32 count)
{
	for (long i = 0, at = 0; i < count; i++, at += stride) {
		float real;

		if (vneuron_dtype_is_float(dtype)) {
			vn_load_floats(&real, src + at * vneuron_dtype_size(dtype), dtype, 1, 1);
			vn_store_floats(&dst[i], VNEURON_DTYPE_INT64, 1, &real, 1);
		} else if (vneuron_dtype_size(dtype) > 1) {
			dst[i] = dtype == VNEURON_DTYPE_INT32 ? ((const s32 *)src)[at] :
								((const s64 *)src)[at];
		} else {
			s8 byte = ((const s8 *)src)[at];

			dst[i] = dtype == VNEURON_DTYPE_BOOL ? byte != 0 :
				 dtype == VNEURON_DTYPE_INT8 ? byte :
							       (u8)byte;
		}
	}
}

void vn_store_integers(void *dst, u32 dtype, long stride, const s64 *src, u32 count)
{
	for (long i = 0, at = 0; i < count; i++, at += stride) {
		float real = (float)src[i];

		if (vneuron_dtype_is_float(dtype))
			vn_store_floats(dst + at * vneuron_dtype_size(dtype), dtype, 1, &real, 1);
		else if (dtype == VNEURON_DTYPE_INT64)
			((s64 *)dst)[at] = src[i];
		else if (dtype == VNEURON_DTYPE_INT32)
			((u32 *)dst)[at] = (u32)src[i];
		else
			((u8 *)dst)[at] = dtype == VNEURON_DTYPE_BOOL ? src[i] != 0 : (u8)src[i];
	}
}
