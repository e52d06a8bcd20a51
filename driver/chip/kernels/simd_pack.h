/* SPDX-License-Identifier: MIT */
/* Making a panel from a matrix that lies by rows or by columns, as attention's do. */
#ifndef VN_SIMD_PACK_H
#define VN_SIMD_PACK_H

#include "chip/kernels/simd.h"

/* Four lanes shuffle cheaply on every instruction set. */
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

static __always_inline void transpose_square(float *panel, long pitch, const float *src,
					     long across)
{
	quad in[4], low[2], high[2];

	unrolled(n, 4)
		in[n] = *(const quad *)(src + n * across);
	unrolled(pair, 2) {
		quad a = in[2 * pair], b = in[2 * pair + 1];

		low[pair] = (quad){ a[0], b[0], a[1], b[1] };
		high[pair] = (quad){ a[2], b[2], a[3], b[3] };
	}
	unrolled(k, 4) {
		const quad *from = k < 2 ? low : high;
		long at = k % 2 * 2;

		*(quad *)(panel + k * pitch) = (quad){ from[0][at], from[0][at + 1], from[1][at],
						       from[1][at + 1] };
	}
}

static void simd_pack(const struct vn_pack *pack)
{
	struct vn_pack own = *pack;
	long k = 0, squared = 0;

	if (own.columns == VN_PANEL && own.across == 1) {
		for (; k < own.depth; k++)
			unrolled(v, VN_PANEL / LANES)
				store(own.panel + k * own.pitch + v * LANES,
				      load(own.src + k * own.down + v * LANES));
		return;
	}
	/* A line of the panel at a time, as its pitch may put them all in one set of the cache. */
	for (; own.down == 1 && k + 4 <= own.depth; k += 4)
		for (squared = 0; squared + 4 <= own.columns; squared += 4)
			transpose_square(own.panel + k * own.pitch + squared, own.pitch,
					 own.src + squared * own.across + k, own.across);
	/* What is left lies below, or to the right. */
	for (long n = 0; n < (own.bare ? own.columns : VN_PANEL); n++)
		for (long at = n < squared ? k : 0; at < own.depth; at++)
			own.panel[at * own.pitch + n] =
				n < own.columns ? own.src[at * own.down + n * own.across] : 0;
}

#endif
