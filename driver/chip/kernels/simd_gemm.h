/* SPDX-License-Identifier: MIT */
/*
 * The matrix kernel. It goes along a strip, keeping a tile of sums in registers.
 *
 * Each sum is one chain of fused multiply-adds in order of depth, whichever tile
 * it falls in. That is what keeps results identical for any number of threads.
 */
#ifndef VN_SIMD_GEMM_H
#define VN_SIMD_GEMM_H

#include "chip/kernels/simd.h"

#define PANEL VN_PANEL
#define TILE_WIDTH (1L * TILE_VECTORS * LANES)
/* A panel is as wide as a cache line. */
#define panels_in(vectors) DIV_ROUND_UP((vectors)*LANES, PANEL)

/* A tile's last vector may be short. */
#define lanes_in(v) ((v) == vectors - 1 ? lanes : LANES)

#define bias_of(finish, at, lanes) \
	((finish)->bias ? load_part((finish)->bias + (at), lanes, 0) : splat(0))

/* @sum is at @row and @column of a product. */
static __always_inline vec finish_vector(const struct vn_gemm_finish *finish, vec sum, vec bias,
					 long row, long column, u32 lanes)
{
	sum = vec_fma(sum, splat(finish->scale.real), bias);
	if (finish->residual)
		sum += load_part(finish->residual + row * finish->residual_stride + column, lanes,
				 0);
	return vec_clamp(sum, splat(finish->low.real), splat(finish->high.real));
}

#ifdef vec_dot_pairs
#define MAY_BE_PAIRS true
#else
#define MAY_BE_PAIRS false
#define vec_dot_pairs vec_accumulate
#endif

/*
 * @way, @rows and @vectors are constants in all that follows, up to DEFINE_TILE(). A CPU without
 * dot products of bytes takes the even ones and then the odd, as 16 bits, which cannot saturate.
 */
static __always_inline void multiply_add(vec sum[][TILE_VECTORS], enum vn_way way, long rows,
					 long vectors, const float *const *a, long k,
					 const float *b, long panel_stride)
{
	long passes = way == VN_BYTES ? 2 : 1;

	unrolled(odd, passes) {
		vec weights[TILE_VECTORS];

		/* Or GCC keeps all that the first pass loaded, on the stack. */
		if (way == VN_BYTES)
			__asm__("" ::: "memory");
		unrolled(v, vectors) {
			weights[v] = load(b + v * LANES / PANEL * panel_stride + v * LANES % PANEL);
			if (way == VN_BYTES)
				weights[v] = (vec)((shorts)((ushorts)weights[v] << (odd ? 0 : 8)) >>
						   8);
		}
		unrolled(r, rows) {
			vec factor = way ? (vec)((uvec){} + ((const u32 *)a[r])[k]) :
					   splat(a[r][k]);
			shorts half = (shorts)(odd ? (ushorts)factor >> 8 :
						     (ushorts)factor & U8_MAX);

			unrolled(v, vectors)
				sum[r][v] = way == VN_REALS ?
						    vec_accumulate(sum[r][v], factor, weights[v]) :
					    way == VN_PAIRS ?
						    vec_dot_pairs(sum[r][v], factor, weights[v]) :
					    way == VN_BYTES ?
						    (vec)vec_dot_shorts((mask)sum[r][v], half,
									(shorts)weights[v]) :
						    (vec)vec_dot((mask)sum[r][v], (uvec)factor,
								 (uvec)weights[v], 8, true);
		}
	}
}

static __always_inline void sum_tile(vec sum[][TILE_VECTORS], enum vn_way way, long rows,
				     long vectors, const struct vn_gemm *gemm, long strip,
				     long panel)
{
	long length = gemm->length, panel_stride = gemm->panel_stride, step = gemm->prefetch_step;
	const float *const *starts = gemm->a + strip * rows;
	long prefetch_stride = gemm->prefetch_stride;
	const void *prefetch = gemm->prefetch + strip * gemm->prefetch_hop +
			       panel * prefetch_stride;
	const float *b = gemm->b + panel * panel_stride;

	for (u32 left = gemm->segments; left; left--, starts += gemm->a_pitch) {
		const float *ends[VN_STRIP_ROWS];
		/* One index serves every row, and ends the loop by reaching 0. */
		long k = -length;

		unrolled(r, rows)
			ends[r] = starts[r] + length;
		for (; k % VN_PREFETCH_PERIOD; k++, b += PANEL)
			multiply_add(sum, way, rows, vectors, ends, k, b, panel_stride);
		while (k) {
			unrolled(p, panels_in(vectors))
				prefetch_far((const float *)prefetch + p * prefetch_stride);
			unrolled(i, VN_PREFETCH_PERIOD)
				multiply_add(sum, way, rows, vectors, ends, k + i, b + i * PANEL,
					     panel_stride);
			prefetch += step;
			b += 1L * VN_PREFETCH_PERIOD * PANEL;
			k += VN_PREFETCH_PERIOD;
			conceal(k);
		}
	}
}

static __always_inline void prefetch_rows(long rows, long vectors, const float *src, long stride)
{
	unrolled(r, rows)
		unrolled(p, panels_in(vectors))
			__builtin_prefetch(src + r * stride + p * PANEL);
}

static __always_inline void run_tile(enum vn_way way, long rows, long vectors,
				     const struct vn_gemm *gemm, long strip, long column)
{
	bool integers = way == VN_BYTES || way == VN_NATIVE_BYTES;
	const struct vn_gemm_finish *pending = integers ? NULL : gemm->finish;
	u32 lanes = min_t(long, gemm->columns - column - (vectors - 1) * LANES, LANES);
	long stride = gemm->c_stride, top = strip * rows;
	float *c = gemm->c + top * stride + column;
	vec sum[VN_STRIP_ROWS][TILE_VECTORS];

	unrolled(r, rows)
		unrolled(v, vectors)
			sum[r][v] = integers && gemm->accumulate ?
					    load(c + r * stride + v * LANES) :
					    splat(0);
	if (!integers)
		prefetch_rows(rows, vectors, c, stride);
	if (pending && pending->residual)
		prefetch_rows(rows, vectors,
			      pending->residual + top * pending->residual_stride + column,
			      pending->residual_stride);

	sum_tile(sum, way, rows, vectors, gemm, strip, column / PANEL);
	if (!integers && gemm->accumulate)
		unrolled(r, rows)
			unrolled(v, vectors)
				sum[r][v] += load_part(c + r * stride + v * LANES, lanes_in(v), 0);
	if (pending)
		unrolled(v, vectors) {
			long at = column + v * LANES;
			vec bias = bias_of(pending, at, lanes_in(v));

			unrolled(r, rows)
				sum[r][v] = finish_vector(pending, sum[r][v], bias, top + r, at,
							  lanes_in(v));
		}
	unrolled(r, rows)
		unrolled(v, vectors)
			store_part(c + r * stride + v * LANES, sum[r][v], lanes_in(v));
}

static __always_inline void run_tile_its_way(long rows, long vectors, const struct vn_gemm *gemm,
					     long strip, long column)
{
	if (gemm->way == VN_REALS)
		run_tile(VN_REALS, rows, vectors, gemm, strip, column);
	else if (MAY_BE_PAIRS && gemm->way == VN_PAIRS)
		run_tile(VN_PAIRS, rows, vectors, gemm, strip, column);
	else if (MAY_BE_NATIVE && gemm->way == VN_NATIVE_BYTES)
		run_tile(VN_NATIVE_BYTES, rows, vectors, gemm, strip, column);
	else
		run_tile(VN_BYTES, rows, vectors, gemm, strip, column);
}

/* Each is a function of its own, for the register allocator's sake. */
#define DEFINE_TILE(rows, vectors)                                                                \
	static noinline void tile_##rows##x##vectors(const struct vn_gemm *gemm, long y, long x)  \
	{                                                                                         \
		run_tile_its_way(rows, (vectors) < TILE_VECTORS ? (vectors) : TILE_VECTORS, gemm, \
				 y, x);                                                           \
	}
#define DEFINE_TILES(rows) \
	DEFINE_TILE(rows, 1) DEFINE_TILE(rows, 2) DEFINE_TILE(rows, 3) DEFINE_TILE(rows, 4)

/* Branches, as an indirect call is dear in the kernel. */
#define CALL_TILE(rows)                                                         \
	case rows:                                                              \
		if (TILE_VECTORS == 4 && left > 2 * LANES)                      \
			return left > 3 * LANES ? tile_##rows##x4(gemm, y, x) : \
						  tile_##rows##x3(gemm, y, x);  \
		return left > LANES ? tile_##rows##x2(gemm, y, x) : tile_##rows##x1(gemm, y, x);
#define FOR_EACH_HEIGHT(macro) macro(1) macro(2) macro(3) macro(4) macro(5) macro(6)

FOR_EACH_HEIGHT(DEFINE_TILES)

static void dispatch_tile(const struct vn_gemm *gemm, long y, long x, long left)
{
	switch (gemm->rows) {
		FOR_EACH_HEIGHT(CALL_TILE)
	}
}

static void simd_gemm(const struct vn_gemm *gemm)
{
	for (long strip = 0; strip < gemm->strips; strip++)
		for (long column = 0; column < gemm->columns; column += TILE_WIDTH)
			dispatch_tile(gemm, strip, column, gemm->columns - column);
}

#endif
