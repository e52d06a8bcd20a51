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
	long prefetch_stride = gemm->prefetch_stride;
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
				prefetch_far((const float *)prefetch + p * prefetch_stride);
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
#define DEFINE_TILES(rows) \
	DEFINE_TILE(rows, 1) DEFINE_TILE(rows, 2) DEFINE_TILE(rows, 3) DEFINE_TILE(rows, 4)

/* Branches, as an indirect call is dear in the kernel. */
#define CALL_TILE(rows)                                               \
	case rows:                                                    \
		if (TILE_VECTORS == 4 && vectors > 2)                 \
			(vectors == 4 ? tile_##rows##x4(gemm, tile) : \
					tile_##rows##x3(gemm, tile)); \
		else                                                  \
			(vectors == 2 ? tile_##rows##x2(gemm, tile) : \
					tile_##rows##x1(gemm, tile)); \
		break;
#define FOR_EACH_HEIGHT(macro) macro(1) macro(2) macro(3) macro(4) macro(5) macro(6)

FOR_EACH_HEIGHT(DEFINE_TILES)

static void dispatch_tile(const struct vn_gemm *gemm, const struct tile *tile, long vectors)
{
	switch (gemm->rows) {
		FOR_EACH_HEIGHT(CALL_TILE)
	}
}

/* The end of run_tile(), for @columns from @column on, whose @sums are in memory. */
static void store_sums(const struct vn_gemm *gemm, const vec *sums, long pitch, long column,
		       u32 columns)
{
	const struct vn_gemm_finish *finish = gemm->finish;

	for (long r = 0; r < gemm->rows; r++) {
		float *c = gemm->c + r * gemm->c_stride + column;

		FOR_VECTORS(at, lanes, columns, {
			vec sum = sums[r * pitch + at / LANES];

			if (gemm->accumulate)
				sum += load_part(c + at, lanes, 0);
			store_part(c + at,
				   finish ? finish_vector(finish, sum, r, column + at, lanes) : sum,
				   lanes);
		});
	}
}

/* The ragged end of a strip goes through a wider copy, to stay inside its operands. */
static noinline void run_ragged_tile(const struct vn_gemm *gemm, struct tile tile, long column)
{
	struct vn_gemm bare = *gemm;
	vec sums[VN_STRIP_ROWS][TILE_VECTORS];

	bare.accumulate = false;
	bare.finish = NULL;
	tile.c = (float *)sums;
	tile.c_stride = TILE_WIDTH;
	dispatch_tile(&bare, &tile, DIV_ROUND_UP(gemm->columns - column, LANES));
	store_sums(gemm, sums[0], TILE_VECTORS, column, gemm->columns - column);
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

		tile.b = gemm->b + column / PANEL * gemm->panel_stride;
		tile.prefetch =
			(const char *)(gemm->prefetch + column / PANEL * gemm->prefetch_stride);
		tile.c = gemm->c + column;
		if (finish && finish->bias)
			tile.bias = finish->bias + column;
		if (finish && finish->residual)
			tile.residual = finish->residual + column;
		if (columns % LANES)
			run_ragged_tile(gemm, tile, column);
		else
			dispatch_tile(gemm, &tile, columns / LANES);
	}
}

#endif
