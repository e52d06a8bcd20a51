/* SPDX-License-Identifier: MIT */
/* What becomes of the sums of a product of bytes: see &struct vneuron_byte_conv. */
#ifndef VN_SIMD_BYTES_H
#define VN_SIMD_BYTES_H

#include "chip/kernels/simd_convert.h"

/* Those of the function, and for bytes of the type too, before the zero point is added. */
struct bounds {
	vec low;
	vec high;
	uvec zero_point;
};

static __always_inline struct bounds bounds_of(const struct vneuron_instruction *insn, u32 dtype)
{
	struct vneuron_scalars clip = { VN_FLOAT_MINUS_INFINITY, VN_FLOAT_INFINITY };
	vec zero = splat_bits(insn->param.byte_conv.zero_point);

	if (insn->function == VNEURON_FN_CLIP)
		clip = insn->param.conv.epilogue.scalars;
	if (dtype != VNEURON_DTYPE_UINT8)
		return (struct bounds){ splat_bits(clip.alpha), splat_bits(clip.beta) };
	return (struct bounds){ vec_clamp(splat_bits(clip.alpha), -zero, U8_MAX - zero),
				vec_clamp(splat_bits(clip.beta), -zero, U8_MAX - zero),
				(uvec)(zero + ROUNDER) };
}

/* A NaN gives the lower bound. */
static __always_inline void store_bytes(u8 *dst, vec x, const struct bounds *bounds, u32 lanes)
{
	uvec rounded = (uvec)(vec_lesser(vec_greater(x, bounds->low), bounds->high) + ROUNDER);
	byte_vec bytes = low_bytes_of((mask)(rounded + bounds->zero_point));

	if (lanes == LANES)
		*(byte_vec *)dst = bytes;
	for (u32 lane = 0; lanes < LANES && lane < lanes; lane++)
		dst[lane] = bytes[lane];
}

static __always_inline vec load_residual(const void *residual, u32 dtype, long at, u32 lanes)
{
	byte_vec part = {};

	if (dtype == VNEURON_DTYPE_FLOAT32)
		return load_part((const float *)residual + at, lanes, 0);
	if (lanes == LANES)
		return load_reals(VNEURON_DTYPE_UINT8, (const u8 *)residual + at, 0);
	for (u32 lane = 0; lane < lanes; lane++)
		part[lane] = ((const u8 *)residual)[at + lane];
	return load_reals(VNEURON_DTYPE_UINT8, &part, 0);
}

static __always_inline void finish_bytes_as(u32 dtype, const struct vn_gemm *gemm,
					    const struct vneuron_instruction *insn, void *dst,
					    u32 columns)
{
	long pitch = insn->src[2].stride[0], residual_stride = insn->src[3].stride[0];
	long dst_stride = insn->dst.stride[0], stride = gemm->c_stride;
	const float *sums = gemm->c, *terms = gemm->finish->bias,
		    *residual = gemm->finish->residual;
	u32 residual_type = insn->src[3].dtype, rows = gemm->strips * gemm->rows;
	const struct vneuron_byte_conv param = insn->param.byte_conv;
	struct bounds bounds = bounds_of(insn, dtype);

	FOR_VECTORS(at, lanes, columns, {
		uvec offset = (uvec)load_part(terms + at, lanes, 0);
		vec gain = load_part(terms + pitch + at, lanes, 0);
		vec bias = load_part(terms + 2 * pitch + at, lanes, 0);

		for (long r = 0; r < rows; r++) {
			uvec sum = (uvec)load(sums + r * stride + at) + offset;
			vec v = vec_fma(as_reals(sum), gain, bias);
			long place = r * dst_stride + at;

			if (param.steps.alpha != param.steps.beta)
				v = (vec_clamp(v, splat_bits(param.steps.alpha),
					       splat_bits(param.steps.beta)) +
				     ROUNDER - ROUNDER) *
				    splat_bits(param.conv.epilogue.scale);
			if (residual_type)
				v = vec_fma(load_residual(residual, residual_type,
							  r * residual_stride + at, lanes) -
						    splat_bits(param.residual_zero),
					    splat_bits(param.residual_scale), v);
			if (dtype == VNEURON_DTYPE_UINT8)
				store_bytes((u8 *)dst + place, v, &bounds, lanes);
			else if (insn->dst.dtype == VNEURON_DTYPE_INT32)
				store_part((float *)dst + place, (vec)sum, lanes);
			else
				store_part((float *)dst + place,
					   vec_clamp(v, bounds.low, bounds.high), lanes);
		}
	});
}

static void simd_finish_bytes(const struct vn_gemm *gemm, const struct vneuron_instruction *insn,
			      void *dst, u32 columns)
{
	if (insn->dst.dtype == VNEURON_DTYPE_UINT8)
		finish_bytes_as(VNEURON_DTYPE_UINT8, gemm, insn, dst, columns);
	else
		finish_bytes_as(VNEURON_DTYPE_FLOAT32, gemm, insn, dst, columns);
}

#endif
