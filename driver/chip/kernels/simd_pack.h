/* SPDX-License-Identifier: MIT */
/* Making a panel from a matrix that lies by rows or by columns, as attention's do. */
#ifndef VN_SIMD_PACK_H
#define VN_SIMD_PACK_H

#include "chip/kernels/simd.h"

/* Four lanes shuffle cheaply on every instruction set. */
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

static __always_inline void transpose_square(float *panel, const float *src, long across)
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

		*(quad *)(panel + k * VNEURON_PANEL_WIDTH) = (quad){ from[0][at], from[0][at + 1],
								     from[1][at], from[1][at + 1] };
	}
}

static void simd_pack(const struct vn_pack *pack)
{
	struct vn_pack rest = *pack;
	long done = 0;

	if (rest.columns == VNEURON_PANEL_WIDTH && rest.across == 1) {
		for (; done < rest.depth; done++)
			unrolled(v, VNEURON_PANEL_WIDTH / LANES)
				store(rest.panel + done * VNEURON_PANEL_WIDTH + v * LANES,
				      load(rest.src + done * rest.down + v * LANES));
	} else if (rest.columns == VNEURON_PANEL_WIDTH && rest.down == 1) {
		done = round_down(rest.depth, 4);
		for (long n = 0; n < VNEURON_PANEL_WIDTH; n += 4)
			for (long k = 0; k < done; k += 4)
				transpose_square(rest.panel + k * VNEURON_PANEL_WIDTH + n,
						 rest.src + n * rest.across + k, rest.across);
	}
	rest.panel += done * VNEURON_PANEL_WIDTH;
	rest.src += done * rest.down;
	rest.depth -= done;
	vn_plain_kernels.pack(&rest);
}

#endif
