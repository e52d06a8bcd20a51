/* SPDX-License-Identifier: MIT */
/*
 * The matrix kernel. It keeps a tile of TILE_ROWS rows by one panel in registers.
 *
 * Each result is one chain of fused multiply-adds in order of depth, however the
 * product is cut into tiles and blocks. That is what keeps results identical
 * for any number of threads.
 */
#ifndef VN_SIMD_GEMM_H
#define VN_SIMD_GEMM_H

#include "chip/kernels/simd.h"

#define TILE_ROWS 6
#define PANEL VNEURON_PANEL_WIDTH
#define PANEL_VECTORS (PANEL / LANES)
/* Steps of depth in one turn of the inner loop, which prefetches one cache line. */
#define UNROLL 4

/* Unrolled in full, so that the sums stay in registers. */
#define for_each_row(r, rows) _Pragma("GCC unroll 8") for (long r = 0; r < (rows); r++)
#define for_each_vector(v) _Pragma("GCC unroll 4") for (long v = 0; v < PANEL_VECTORS; v++)

struct tile {
	const float *a;
	float *c;
	const float *bias;
	const float *residual;
	const float *prefetch;
	long c_stride;
	long residual_stride;
};

/*
 * Hides a pointer's value from the optimiser. Knowing how the rows relate, it
 * gives every load of the unrolled loop an offset of its own, and spills them.
 */
#define conceal(pointer) __asm__("" : "+r"(pointer))

static __always_inline void multiply_add(vec sum[][PANEL_VECTORS], long rows, const float *const *a,
					 long k, const float *panel)
{
	vec b[PANEL_VECTORS];

	for_each_vector(v)
		b[v] = load(panel + v * LANES);
	for_each_row(r, rows) {
		vec factor = splat(a[r][k]);

		for_each_vector(v)
			sum[r][v] = vec_accumulate(sum[r][v], factor, b[v]);
	}
}

static __always_inline void finish_tile(vec sum[][PANEL_VECTORS], long rows,
					const struct vn_gemm_finish *finish,
					const struct tile *tile)
{
	for_each_vector(v) {
		vec bias = tile->bias ? load(tile->bias + v * LANES) : splat(0);

		for_each_row(r, rows)
			sum[r][v] = vec_fma(sum[r][v], splat(finish->scale.real), bias);
	}
	if (tile->residual) {
		for_each_row(r, rows)
			for_each_vector(v)
				sum[r][v] += load(tile->residual + r * tile->residual_stride +
						  v * LANES);
	}
	for_each_row(r, rows)
		for_each_vector(v)
			sum[r][v] = vec_clamp(sum[r][v], splat(finish->low.real),
					      splat(finish->high.real));
}

static __always_inline void tile_of(long rows, const struct vn_gemm *gemm, const struct tile *tile)
{
	const float *a[TILE_ROWS], *panel = gemm->panel, *prefetch = tile->prefetch;
	const float *unrolled_end = panel + (long)round_down(gemm->depth, UNROLL) * PANEL;
	vec sum[TILE_ROWS][PANEL_VECTORS];
	long c_stride = tile->c_stride;
	float *c = tile->c;

	for_each_row(r, rows) {
		a[r] = tile->a + r * gemm->a_stride;
		for_each_vector(v)
			sum[r][v] = gemm->accumulate ? load(c + r * c_stride + v * LANES) :
						       splat(0);
		__builtin_prefetch(c + r * c_stride, 1);
		if (tile->residual)
			__builtin_prefetch(tile->residual + r * tile->residual_stride);
	}

	for (; panel < unrolled_end; panel += (long)UNROLL * PANEL, prefetch += PANEL) {
		__builtin_prefetch(prefetch, 0, 2);
#pragma GCC unroll 4
		for (long k = 0; k < UNROLL; k++)
			multiply_add(sum, rows, a, k, panel + k * PANEL);
		for_each_row(r, rows) {
			a[r] += UNROLL;
			conceal(a[r]);
		}
	}
	for (long k = 0; k < gemm->depth % UNROLL; k++)
		multiply_add(sum, rows, a, k, panel + k * PANEL);

	if (gemm->finish)
		finish_tile(sum, rows, gemm->finish, tile);
	for_each_row(r, rows)
		for_each_vector(v)
			store(c + r * c_stride + v * LANES, sum[r][v]);
}

static noinline void run_tile(u32 rows, const struct vn_gemm *gemm, const struct tile *tile)
{
	if (rows == 6)
		tile_of(6, gemm, tile);
	else if (rows == 5)
		tile_of(5, gemm, tile);
	else if (rows == 4)
		tile_of(4, gemm, tile);
	else if (rows == 3)
		tile_of(3, gemm, tile);
	else if (rows == 2)
		tile_of(2, gemm, tile);
	else
		tile_of(1, gemm, tile);
}

static void copy_rows(float *dst, long dst_stride, const float *src, long src_stride, u32 rows,
		      u32 columns)
{
	for (long r = 0; r < rows; r++)
		for (long column = 0; column < columns; column++)
			dst[r * dst_stride + column] = src[r * src_stride + column];
}

/* The last panel of a matrix goes through full-width copies, to stay inside its operands. */
static noinline void run_narrow_tile(u32 rows, const struct vn_gemm *gemm, const struct tile *tile)
{
	float c[TILE_ROWS * PANEL] = {}, residual[TILE_ROWS * PANEL] = {}, bias[PANEL] = {};
	struct tile wide = *tile;

	wide.c = c;
	wide.c_stride = PANEL;
	if (gemm->accumulate)
		copy_rows(c, PANEL, tile->c, tile->c_stride, rows, gemm->columns);
	if (tile->bias) {
		copy_rows(bias, 0, tile->bias, 0, 1, gemm->columns);
		wide.bias = bias;
	}
	if (tile->residual) {
		copy_rows(residual, PANEL, tile->residual, tile->residual_stride, rows,
			  gemm->columns);
		wide.residual = residual;
		wide.residual_stride = PANEL;
	}
	run_tile(rows, gemm, &wide);
	copy_rows(tile->c, tile->c_stride, c, PANEL, rows, gemm->columns);
}

static void simd_gemm(const struct vn_gemm *gemm)
{
	const struct vn_gemm_finish *finish = gemm->finish;
	struct tile tile = { .c_stride = gemm->c_stride };

	for (long row = 0, count = 0, rows; row < gemm->rows; row += rows, count++) {
		long left = gemm->rows - row;

		/* A tile of under four rows cannot hide the FMA latency: share out the last two. */
		rows = left > TILE_ROWS && left < TILE_ROWS + 4 ? (left + 1) / 2 :
								  min_t(long, left, TILE_ROWS);
		tile.a = gemm->a + row * gemm->a_stride;
		tile.c = gemm->c + row * gemm->c_stride;
		/* Each of the first UNROLL tiles fetches its share of the next panel. */
		tile.prefetch = gemm->next_panel + count % UNROLL * (gemm->depth / UNROLL) * PANEL;
		if (finish)
			tile.bias = finish->bias;
		if (finish && finish->residual) {
			tile.residual = finish->residual + row * finish->residual_stride;
			tile.residual_stride = finish->residual_stride;
		}
		if (gemm->columns == PANEL)
			run_tile(rows, gemm, &tile);
		else
			run_narrow_tile(rows, gemm, &tile);
	}
}

#endif
