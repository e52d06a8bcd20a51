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

#define PANEL VNEURON_PANEL_WIDTH
#define TILE_WIDTH (1L * TILE_VECTORS * LANES)
/* A panel is as wide as a cache line. */
#define panels_in(vectors) DIV_ROUND_UP((vectors)*LANES, PANEL)

struct tile {
	const float *b;
	const char *prefetch;
	float *c;
	const float *bias;
	const float *residual;
	long c_stride;
	long residual_stride;
};

/* @rows and @vectors are constants in all that follows, up to DEFINE_TILE(). */
static __always_inline void multiply_add(vec sum[][TILE_VECTORS], long rows, long vectors,
					 const float *const *a, long k, const float *b,
					 long panel_stride)
{
	vec weights[TILE_VECTORS];

	unrolled(v, vectors)
		weights[v] = load(b + v * LANES / PANEL * panel_stride + v * LANES % PANEL);
	unrolled(r, rows) {
		vec factor = splat(a[r][k]);

		unrolled(v, vectors)
			sum[r][v] = vec_accumulate(sum[r][v], factor, weights[v]);
	}
}

static __always_inline void sum_tile(vec sum[][TILE_VECTORS], long rows, long vectors,
				     const struct vn_gemm *gemm, const struct tile *tile)
{
	long length = gemm->length, panel_stride = gemm->panel_stride, step = gemm->prefetch_step;
	const float *const *starts = gemm->a;
	const char *prefetch = tile->prefetch;
	const float *b = tile->b;

	for (u32 left = gemm->segments; left; left--, starts += gemm->a_pitch) {
		const float *ends[VN_STRIP_ROWS];
		/* One index serves every row, and ends the loop by reaching 0. */
		long k = -length;

		unrolled(r, rows)
			ends[r] = starts[r] + length;
		for (; k % VN_PREFETCH_PERIOD; k++, b += PANEL)
			multiply_add(sum, rows, vectors, ends, k, b, panel_stride);
		while (k) {
			unrolled(p, panels_in(vectors))
				__builtin_prefetch((const float *)prefetch + p * panel_stride, 0,
						   2);
			unrolled(i, VN_PREFETCH_PERIOD)
				multiply_add(sum, rows, vectors, ends, k + i, b + i * PANEL,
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

static __always_inline void add_rows(vec sum[][TILE_VECTORS], long rows, long vectors,
				     const float *src, long stride)
{
	unrolled(r, rows)
		unrolled(v, vectors)
			sum[r][v] += load(src + r * stride + v * LANES);
}

static __always_inline void finish_tile(vec sum[][TILE_VECTORS], long rows, long vectors,
					const struct vn_gemm_finish *finish,
					const struct tile *tile)
{
	unrolled(v, vectors) {
		vec bias = tile->bias ? load(tile->bias + v * LANES) : splat(0);

		unrolled(r, rows)
			sum[r][v] = vec_fma(sum[r][v], splat(finish->scale.real), bias);
	}
	if (tile->residual)
		add_rows(sum, rows, vectors, tile->residual, tile->residual_stride);
	unrolled(r, rows)
		unrolled(v, vectors)
			sum[r][v] = vec_clamp(sum[r][v], splat(finish->low.real),
					      splat(finish->high.real));
}

static __always_inline void run_tile(long rows, long vectors, const struct vn_gemm *gemm,
				     const struct tile *tile)
{
	vec sum[VN_STRIP_ROWS][TILE_VECTORS];
	long c_stride = tile->c_stride;
	float *c = tile->c;

	unrolled(r, rows)
		unrolled(v, vectors)
			sum[r][v] = splat(0);
	prefetch_rows(rows, vectors, c, c_stride);
	if (tile->residual)
		prefetch_rows(rows, vectors, tile->residual, tile->residual_stride);

	sum_tile(sum, rows, vectors, gemm, tile);
	if (gemm->accumulate)
		add_rows(sum, rows, vectors, c, c_stride);
	if (gemm->finish)
		finish_tile(sum, rows, vectors, gemm->finish, tile);
	unrolled(r, rows)
		unrolled(v, vectors)
			store(c + r * c_stride + v * LANES, sum[r][v]);
}

/* Each is a function of its own, for the register allocator's sake. */
#define DEFINE_TILE(rows, vectors)                                                               \
	static noinline void tile_##rows##x##vectors(const struct vn_gemm *gemm,                 \
						     const struct tile *tile)                    \
	{                                                                                        \
		run_tile(rows, (vectors) < TILE_VECTORS ? (vectors) : TILE_VECTORS, gemm, tile); \
	}

/* Branches, as an indirect call is dear in the kernel. */
#define DEFINE_TILES(rows)                                                             \
	DEFINE_TILE(rows, 1)                                                           \
	DEFINE_TILE(rows, 2)                                                           \
	DEFINE_TILE(rows, 3)                                                           \
	DEFINE_TILE(rows, 4)                                                           \
	static __always_inline void tile_##rows(const struct vn_gemm *gemm,            \
						const struct tile *tile, long vectors) \
	{                                                                              \
		if (TILE_VECTORS == 4 && vectors == 4)                                 \
			tile_##rows##x4(gemm, tile);                                   \
		else if (TILE_VECTORS == 4 && vectors == 3)                            \
			tile_##rows##x3(gemm, tile);                                   \
		else if (vectors == 2)                                                 \
			tile_##rows##x2(gemm, tile);                                   \
		else                                                                   \
			tile_##rows##x1(gemm, tile);                                   \
	}

DEFINE_TILES(1)
DEFINE_TILES(2)
DEFINE_TILES(3)
DEFINE_TILES(4)
DEFINE_TILES(5)
DEFINE_TILES(6)

static void dispatch_tile(const struct vn_gemm *gemm, const struct tile *tile, long vectors)
{
	if (gemm->rows == 6)
		tile_6(gemm, tile, vectors);
	else if (gemm->rows == 5)
		tile_5(gemm, tile, vectors);
	else if (gemm->rows == 4)
		tile_4(gemm, tile, vectors);
	else if (gemm->rows == 3)
		tile_3(gemm, tile, vectors);
	else if (gemm->rows == 2)
		tile_2(gemm, tile, vectors);
	else
		tile_1(gemm, tile, vectors);
}

static void widen_rows(float (*dst)[TILE_WIDTH], const float *src, long stride, u32 rows,
		       u32 columns)
{
	for (long r = 0; r < rows; r++)
		FOR_VECTORS(at, lanes, columns,
			    store(dst[r] + at, load_part(src + r * stride + at, lanes, 0)));
}

/* The ragged end of a strip goes through wider copies, to stay inside its operands. */
static noinline void run_ragged_tile(const struct vn_gemm *gemm, const struct tile *tile,
				     u32 columns)
{
	float c[VN_STRIP_ROWS][TILE_WIDTH], bias[1][TILE_WIDTH];
	float residual[VN_STRIP_ROWS][TILE_WIDTH];
	struct tile wide = *tile;

	wide.c = c[0];
	wide.c_stride = TILE_WIDTH;
	if (gemm->accumulate)
		widen_rows(c, tile->c, tile->c_stride, gemm->rows, columns);
	if (tile->bias) {
		widen_rows(bias, tile->bias, 0, 1, columns);
		wide.bias = bias[0];
	}
	if (tile->residual) {
		widen_rows(residual, tile->residual, tile->residual_stride, gemm->rows, columns);
		wide.residual = residual[0];
		wide.residual_stride = TILE_WIDTH;
	}
	dispatch_tile(gemm, &wide, DIV_ROUND_UP(columns, LANES));
	for (long r = 0; r < gemm->rows; r++)
		FOR_VECTORS(at, lanes, columns,
			    store_part(tile->c + r * tile->c_stride + at, load(c[r] + at), lanes));
}

static void simd_gemm(const struct vn_gemm *gemm)
{
	const struct vn_gemm_finish *finish = gemm->finish;
	struct tile tile = {
		.c_stride = gemm->c_stride,
		.residual_stride = finish ? finish->residual_stride : 0,
	};

	for (long column = 0; column < gemm->columns; column += TILE_WIDTH) {
		long columns = min_t(long, gemm->columns - column, TILE_WIDTH);
		long offset = column / PANEL * gemm->panel_stride;

		tile.b = gemm->b + offset;
		tile.prefetch = (const char *)gemm->prefetch + offset * sizeof(float);
		tile.c = gemm->c + column;
		if (finish && finish->bias)
			tile.bias = finish->bias + column;
		if (finish && finish->residual)
			tile.residual = finish->residual + column;
		if (columns % LANES)
			run_ragged_tile(gemm, &tile, columns);
		else
			dispatch_tile(gemm, &tile, columns / LANES);
	}
}

#endif
