/* SPDX-License-Identifier: MIT */
/*
 * Products of narrow weights, or of one row, that read the panels as they are stored. With
 * blocks, a unit's codes are multiplied first, and its zero point and scale come last.
 */
#ifndef VN_SIMD_NARROW_H
#define VN_SIMD_NARROW_H

#include "chip/kernels/simd_gemm.h"
#include "chip/kernels/simd_rows.h"

/* Unrolled, these loops would take minutes to instrument, and without SIMD overrun the stack. */
#if defined(__SANITIZE_ADDRESS__) || defined(WITHOUT_SIMD)
#undef unrolled
#define unrolled(i, count) for (long i = 0; i < (count); i++)
#endif

#define PANEL_VECTORS (PANEL / LANES)
#define UNIT_VECTORS (VN_UNIT / LANES)
#define LINE (4 * PANEL)

typedef vec panel_sums[VN_STRIP_ROWS][PANEL_VECTORS];

/* A unit of a row, as simd_quantize() leaves it. */
struct bytes {
	u32 fours[VN_UNIT / 4];
	float step;
	float minus_sum;
};

/* A panel, and how far its twin is, if a single row reads two at once. */
struct place {
	const u8 *b, *prefetch;
	long apart;
};

struct cursor {
	const struct vneuron_operand *format;
	long header_size;
	const u8 *header;
	const u8 *codes;
	u32 depth_left; /* in this block */
};

#define codes_at(cursor, line, v) \
	(uvec) load((const float *)((cursor)->codes + (line)*LINE) + (v)*LANES)
#define scales_at(cursor, v)                                                    \
	load_reals(clamp_t(u32, (cursor)->format->dtype, VNEURON_DTYPE_FLOAT32, \
			   VNEURON_DTYPE_BFLOAT16),                             \
		   (cursor)->header, v)

static __always_inline vec zero_points_at(const struct cursor *cursor, u32 bits, long v)
{
	if (!cursor->format->blocks.has_zero_points)
		return splat((float)(1 << (bits - 1)));
	return load_reals(VNEURON_DTYPE_UINT8, cursor->header + cursor->header_size - PANEL, v);
}

static __always_inline void begin_unit(struct cursor *cursor)
{
	if (!cursor->depth_left) {
		cursor->header = cursor->codes;
		cursor->codes += cursor->header_size;
		cursor->depth_left = cursor->format->blocks.depth;
	}
	cursor->depth_left -= VN_UNIT;
}

static void simd_widen(float *panel, const void *src, const struct vneuron_operand *format,
		       u32 depth)
{
	struct cursor cursor = { format, vn_header_size(format), .codes = src };
	u32 bits = format->blocks.bits;

	if (!bits)
		simd_load(panel, src, format->dtype, 1, depth * PANEL);
	for (; bits && depth; depth -= VN_UNIT, panel += VN_UNIT * PANEL) {
		begin_unit(&cursor);
		unrolled(v, PANEL_VECTORS) {
			vec zero = zero_points_at(&cursor, bits, v), scale = scales_at(&cursor, v);

			for (long k = 0; k < VN_UNIT; k += 4) {
				uvec four = codes_at(&cursor, k * bits / 32, v) >>
					    (k * bits / 4 % 8);

				unrolled(i, 4)
					store(panel + (k + i) * PANEL + v * LANES,
					      (as_reals(four >> 8 * i & ((1 << bits) - 1)) - zero) *
						      scale);
			}
		}
		cursor.codes += bits * LINE;
	}
}

/* In two loops, since one would be a chain too long for a CPU to overlap with the next. */
static void simd_quantize(float *dst, const float *src, u32 count)
{
	struct bytes *unit = (struct bytes *)dst;

	for (const float *at = src; at < src + count; at += VN_UNIT, unit++) {
		vec peaks[PARTIAL_VECTORS];
		float peak;

		unrolled(v, PARTIAL_VECTORS)
			peaks[v] = apply(VNEURON_FN_MAX, vec_abs(load(at + v * LANES)),
					 vec_abs(load(at + PARTIALS + v * LANES)), splat(0));
		peak = fold_partials(VNEURON_FN_MAX, peaks);
		unit->step = peak < 0x1p-119f ? 1 : peak / S8_MAX;
	}
	for (unit = (struct bytes *)dst; count; count -= VN_UNIT, src += VN_UNIT, unit++) {
		vec sums[PARTIAL_VECTORS] = {}, factor = splat(1 / unit->step);

		unrolled(v, UNIT_VECTORS) {
			uvec rounded = (uvec)(load(src + v * LANES) * factor + ROUNDER);

			((byte_vec *)unit->fours)[v] = low_bytes_of((mask)rounded);
			sums[v % PARTIAL_VECTORS] -= as_reals((mask)(rounded << 24) >> 24);
		}
		unit->minus_sum = fold_partials(VNEURON_FN_ADD, sums);
	}
}

/* With few rows of halves, odd and even depths have sums of their own, to hide an FMA's latency. */
static __always_inline void sum_reals(panel_sums sums, long rows, u32 dtype,
				      const struct vn_gemm *gemm, struct place place)
{
	long lines = dtype == VNEURON_DTYPE_FLOAT32 ? 2 : 1, twins = rows == 1;
	long odd = rows <= 2 && lines == 1 ? 2 : 0, apart = twins * place.apart;
	panel_sums sum = {};

	for (long k = 0; k < gemm->length; k += 2, place.b += lines * LINE) {
		unrolled(r, 1 + twins)
			prefetch_far(place.prefetch + k / 2 * gemm->prefetch_step + r * apart);
		unrolled(n, 2 * PANEL_VECTORS) {
			long i = n / PANEL_VECTORS, v = n % PANEL_VECTORS;

			unrolled(r, rows + twins)
				if ((!i || k + 1 < gemm->length) && (r < rows || apart))
					sum[r + i * odd][v] = vec_accumulate(
						sum[r + i * odd][v],
						splat(gemm->a[twins ? 0 : r][k + i]),
						load_reals(dtype, place.b + r * apart, n));
		}
	}
	unrolled(r, rows + twins)
		unrolled(v, PANEL_VECTORS)
			sums[r][v] = odd ? sum[r][v] + sum[r + odd][v] : sum[r][v];
}

/* A code is converted where it lies in its 16 bits, and the sum for each such place scaled back. */
static __always_inline void add_reals(vec *sums, u32 bits, const float *a,
				      const struct cursor *cursor)
{
	vec places[4][PANEL_VECTORS] = {};
	union vn_value sum = {};

	unrolled(line, bits)
		unrolled(i, 32 / bits) {
			vec factor =
				splat(a[line * 32 / bits + (bits == 4 ? i / 2 + i % 2 * 4 : i)]);

			unrolled(v, PANEL_VECTORS) {
				uvec half = codes_at(cursor, line, v) >> (i * bits / 16 * 16);

				places[i % 4][v] = vec_accumulate(
					places[i % 4][v], factor,
					as_reals(half & ((1U << bits) - 1) << (i * bits % 16)));
			}
		}
	fold_with(VNEURON_FN_ADD, 0, &sum, a, VN_UNIT);
	unrolled(v, PANEL_VECTORS) {
		vec total = vec_fma(zero_points_at(cursor, bits, v), splat(-sum.real),
				    places[0][v]);

		unrolled(i, 3)
			total = vec_fma(places[i + 1][v],
					splat(1.0f / (float)(1 << (i + 1) * bits % 16)), total);
		sums[v] = vec_fma(total, scales_at(cursor, v), sums[v]);
	}
}

/* The sums are exact, and so the same however they were made: perhaps by halves of 8-bit codes. */
static __always_inline void add_bytes(panel_sums sums, long rows, u32 bits, bool native,
				      const float *const *a, long unit, const struct cursor *cursor)
{
	long passes = bits == 8 && !native ? 2 : 1;
	u32 field = bits / passes == 4 ? 0x0f0f0f0f : ~0U;
	mask totals[VN_STRIP_ROWS][PANEL_VECTORS] = {};

	unrolled(pass, passes) {
		mask dots[VN_STRIP_ROWS][PANEL_VECTORS] = {};

		/* Or GCC keeps all that the first pass loaded, on the stack. */
		__asm__("" ::: "memory");
		unrolled(four, VN_UNIT / 4) {
			uvec codes[PANEL_VECTORS];

			unrolled(v, PANEL_VECTORS)
				codes[v] = codes_at(cursor, four * bits / 8, v) >>
						   4 * (bits == 4 ? four % 2 : pass) &
					   field;
			unrolled(r, rows)
				unrolled(v, PANEL_VECTORS)
					dots[r][v] = vec_dot(
						dots[r][v], codes[v],
						(uvec){} + ((const struct bytes *)a[r])[unit]
								   .fours[four],
						bits, native);
		}
		unrolled(r, rows)
			unrolled(v, PANEL_VECTORS)
				totals[r][v] += vec_dot_total(dots[r][v], native) * (pass ? 16 : 1);
	}
	unrolled(v, PANEL_VECTORS) {
		vec zero = zero_points_at(cursor, bits, v), scale = scales_at(cursor, v);

		unrolled(r, rows) {
			const struct bytes *bytes = (const struct bytes *)a[r] + unit;
			vec total = vec_fma(zero, splat(bytes->minus_sum), as_reals(totals[r][v]));

			sums[r][v] = vec_fma(total, scale * bytes->step, sums[r][v]);
		}
	}
}

/* No @rows stands for rows of reals, which go one by one. */
static __always_inline void sum_blocks(panel_sums sums, long rows, u32 bits, bool native,
				       const struct vn_gemm *gemm, struct place place)
{
	struct vneuron_operand format = *gemm->format;
	struct cursor cursor = { &format, vn_header_size(&format), .codes = place.b };

	for (long unit = 0; unit < gemm->length / VN_UNIT; unit++, cursor.codes += bits * LINE) {
		begin_unit(&cursor);
		for (long t = 0, by = 0; t <= (rows < 2 && place.apart); t++, by += place.apart) {
			struct cursor own = cursor;

			own.header += by;
			own.codes += by;
			for (long at = 0; at < gemm->prefetch_step; at += LINE)
				prefetch_far(place.prefetch + by + unit * gemm->prefetch_step + at);
			if (rows)
				add_bytes(sums + t, rows, bits, native, gemm->a, unit, &own);
			for (long r = 0; !rows && r < gemm->rows; r++)
				add_reals(sums[r + t], bits, gemm->a[r] + unit * VN_UNIT, &own);
		}
	}
}

#define SUM_BLOCKS(rows, bits)                                     \
	((rows) && MAY_BE_NATIVE && gemm->way == VN_NATIVE_BYTES ? \
		 sum_blocks(sums, rows, bits, true, gemm, place) : \
		 sum_blocks(sums, rows, bits, false, gemm, place))
/* Each is a function of its own, or their spills would add up to more stack than a kernel has. */
#define DEFINE_SUM(rows)                                                              \
	static noinline void sum_##rows(panel_sums sums, const struct vn_gemm *gemm,  \
					struct place place)                           \
	{                                                                             \
		if (gemm->format->blocks.bits)                                        \
			(gemm->format->blocks.bits == 4 ? SUM_BLOCKS(rows, 4) :       \
							  SUM_BLOCKS(rows, 8));       \
		else if ((rows) == 1 && gemm->format->dtype == VNEURON_DTYPE_FLOAT32) \
			sum_reals(sums, rows, VNEURON_DTYPE_FLOAT32, gemm, place);    \
		else if (gemm->format->dtype == VNEURON_DTYPE_FLOAT16)                \
			sum_reals(sums, rows, VNEURON_DTYPE_FLOAT16, gemm, place);    \
		else                                                                  \
			sum_reals(sums, rows, VNEURON_DTYPE_BFLOAT16, gemm, place);   \
	}
#define CALL_SUM(rows)                         \
	case rows:                             \
		sum_##rows(sums, gemm, place); \
		break;

DEFINE_SUM(0)
FOR_EACH_HEIGHT(DEFINE_SUM)

/* The end of run_tile(), for the panel at @column. */
static void store_sums(const struct vn_gemm *gemm, panel_sums sums, long column)
{
	const struct vn_gemm_finish *finish = gemm->finish;

	for (long r = 0; r < gemm->rows; r++) {
		FOR_VECTORS(at, lanes, min_t(long, gemm->columns - column, PANEL), {
			float *c = gemm->c + r * gemm->c_stride + column + at;
			vec sum = sums[r][at / LANES];

			if (gemm->accumulate)
				sum += load_part(c, lanes, 0);
			if (finish)
				sum = finish_vector(finish, sum,
						    bias_of(finish, column + at, lanes), r,
						    column + at, lanes);
			store_part(c, sum, lanes);
		});
	}
}

static void simd_narrow_gemm(const struct vn_gemm *gemm)
{
	long half = gemm->streams == 2 ? round_up(gemm->columns, 2 * PANEL) / 2 : gemm->columns;

	for (long column = 0, panel = 0; column < half; column += PANEL, panel++) {
		struct place place = {
			(const u8 *)(gemm->b + panel * gemm->panel_stride),
			(const u8 *)(gemm->prefetch + panel * gemm->prefetch_stride),
			column + half < gemm->columns ? half / PANEL * gemm->panel_stride * 4 : 0,
		};
		panel_sums sums = {};

		switch (gemm->format->blocks.bits && !gemm->way ? 0 : gemm->rows) {
			CALL_SUM(0)
			FOR_EACH_HEIGHT(CALL_SUM)
		}
		for (long at = column; at < gemm->columns; at += half)
			store_sums(gemm, sums + (at > column), at);
	}
}

#endif
