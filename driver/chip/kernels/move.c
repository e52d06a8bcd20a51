// SPDX-License-Identifier: MIT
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
	if (dst_stride == 1 && src_stride == 1 && count)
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
