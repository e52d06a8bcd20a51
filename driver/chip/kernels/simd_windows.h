/* SPDX-License-Identifier: MIT */
/* Windows that slide over each channel by itself. Each result takes its taps in order. */
#ifndef VN_SIMD_WINDOWS_H
#define VN_SIMD_WINDOWS_H

#include "chip/kernels/simd_bytes.h"
#include "chip/kernels/simd_gemm.h"
#include "chip/kernels/simd_rows.h"

/* One part of a row of taps, whose pixels are @pitch apart. The @fold of a convolution is MUL. */
static __always_inline void take_taps(vec *sum, u32 fold, long joined, long step, const float *line,
				      unsigned long at, long pitch, u32 inside, const vec *weights,
				      u32 lanes)
{
	_Pragma("GCC unroll 32") for (long pixel = 0; pixel < (VN_ABREAST - 1) * step + joined;
				      pixel++, at += pitch)
	{
		vec x;

		conceal(at);
		if (unlikely(!(inside & BIT(pixel))))
			continue;
		x = load_part(line + (long)at, lanes, 0);
		unrolled(tap, joined) {
			long p = (pixel - tap) / step;

			if (pixel >= tap && (pixel - tap) % step == 0 && p < VN_ABREAST)
				sum[p] = fold == VNEURON_FN_MUL ? vec_fma(x, weights[tap], sum[p]) :
								  apply(fold, sum[p], x, x);
		}
	}
}

static __always_inline void store_windows(const vec *sum, u32 fold,
					  const struct vn_windows *windows, long row, long at,
					  u32 lanes)
{
	const struct vneuron_instruction *insn = windows->insn;
	const struct vn_gemm_finish *finish = &windows->finish;
	long place = row * insn->dst.stride[1] + at, pitch = insn->dst.stride[2];
	vec bias = bias_of(finish, at, lanes);

	if (fold == VNEURON_FN_MUL && insn->dst.dtype == VNEURON_DTYPE_UINT8) {
		struct bounds bounds = bounds_of(insn, VNEURON_DTYPE_UINT8);
		vec gain = load_part(finish->residual + at, lanes, 0);
		u8 *dst = (u8 *)windows->dst + place;

		unrolled(p, VN_ABREAST)
			if (p < windows->pixels)
				store_bytes(dst + p * pitch, (sum[p] + bias) * gain, &bounds,
					    lanes);
		return;
	}
	at += row * insn->src[3].stride[1];
	unrolled(p, VN_ABREAST) {
		vec x = sum[p];

		if (p < windows->pixels && fold == VNEURON_FN_MUL)
			x = finish_vector(finish, x, bias, p, at, lanes);
		if (p < windows->pixels)
			store_part((float *)windows->dst + place + p * pitch, x, lanes);
	}
}

/* One vector of channels, from @at on. */
static __always_inline void slide_down(u32 fold, long joined, long step,
				       const struct vn_windows *windows, long at, u32 lanes)
{
	const struct vneuron_window down = windows->window[0], across = windows->window[1];
	const s32 *stride = windows->insn->src[0].stride, *dst_stride = windows->insn->dst.stride;
	long pitch = stride[2], line_pitch = stride[1], hop = joined > 1 ? 1 : across.stride;
	long tap_pitch = windows->insn->src[1].stride[0], parts = joined > 1 ? 1 : windows->parts;
	long weighed = fold == VNEURON_FN_MUL ? joined : 0;
	u32 continued = !weighed && windows->continues ? windows->pixels : 0;

	for (long row = 0; row < windows->rows; row++) {
		const float *dst = (float *)windows->dst + row * dst_stride[1] + at;
		vec sum[VN_ABREAST], weights[7],
			neutral = splat(fold == VNEURON_FN_MAX ? -__builtin_inff() : 0);
		long y = windows->top + row * down.stride;

		unrolled(p, VN_ABREAST)
			sum[p] = p < continued ? load_part(dst + p * dst_stride[2], lanes, 0) :
						 neutral;
		for (long tap = 0; tap < windows->taps_down; tap++, y += down.dilation) {
			for (long part = 0; (u64)y < down.input && part < parts; part++) {
				unsigned long x = windows->left + part * across.dilation;
				long first = (tap * parts + part) * joined * tap_pitch + at;

				unrolled(i, weighed)
					weights[i] = load_part(
						windows->weights + first + i * tap_pitch, lanes, 0);
				take_taps(sum, fold, joined, step,
					  windows->image + y * line_pitch + at, x * pitch,
					  hop * pitch, windows->inside[part], weights, lanes);
			}
		}
		store_windows(sum, fold, windows, row, at, lanes);
	}
}

/* With joined taps, the last vector overlaps the one before it. */
#define DEFINE_SLIDE(name, fold, joined, step)                                             \
	static noinline void slide_##name(const struct vn_windows *given)                  \
	{                                                                                  \
		const struct vn_windows own = *given;                                      \
                                                                                           \
		if ((joined) == 1)                                                         \
			FOR_VECTORS(at, lanes, own.channels,                               \
				    slide_down(VNEURON_FN_##fold, 1, 1, &own, at, lanes)); \
		for (long at = 0; (joined) > 1 && at < own.channels; at += LANES)          \
			slide_down(VNEURON_FN_##fold, joined, step, &own,                  \
				   min_t(long, at, own.channels - LANES), LANES);          \
	}

DEFINE_SLIDE(sums, ADD, 1, 1)
DEFINE_SLIDE(peaks, MAX, 1, 1)
DEFINE_SLIDE(any, MUL, 1, 1)
DEFINE_SLIDE(3, MUL, 3, 1)
DEFINE_SLIDE(3_by_2, MUL, 3, 2)
DEFINE_SLIDE(5, MUL, 5, 1)
DEFINE_SLIDE(5_by_2, MUL, 5, 2)
DEFINE_SLIDE(7, MUL, 7, 1)

static void simd_slide(const struct vn_windows *windows)
{
	bool hops = windows->window[1].stride == 2;

	if (windows->insn->opcode == VNEURON_OP_POOL)
		(windows->insn->function == VNEURON_FN_MAX ? slide_peaks(windows) :
							     slide_sums(windows));
	else if (windows->joined == 3)
		(hops ? slide_3_by_2(windows) : slide_3(windows));
	else if (windows->joined == 5)
		(hops ? slide_5_by_2(windows) : slide_5(windows));
	else
		(windows->joined == 7 ? slide_7(windows) : slide_any(windows));
}

#endif
