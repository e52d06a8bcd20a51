/* SPDX-License-Identifier: MIT */
/*
 * Compute kernels: short loops over memory that the caller has checked.
 *
 * Only the files of this folder are compiled with floating point, and their
 * functions may only be called inside an FPU section. Everywhere else a float
 * is a pointer or a pattern of bits. No kernel touches a byte past its
 * arguments, and no result depends on how the caller splits the outputs.
 */
#ifndef VN_KERNELS_H
#define VN_KERNELS_H

#include "chip/host.h"

#define VN_FLOAT_ONE 0x3f800000U
#define VN_FLOAT_INFINITY 0x7f800000U
#define VN_FLOAT_MINUS_INFINITY 0xff800000U

/* A value of either compute type. */
union vn_value {
	s64 integer;
	float real;
	u32 bits;
};

static inline bool vn_is_nan(union vn_value value)
{
	return (value.bits & S32_MAX) > VN_FLOAT_INFINITY;
}

/* The last step of a product: clamp(sum * scale + bias + residual). */
struct vn_gemm_finish {
	union vn_value scale;
	union vn_value low;
	union vn_value high;
	const float *bias;     /* optional */
	const float *residual; /* optional */
	long residual_stride;
};

#define VN_PANEL VNEURON_PANEL_WIDTH
#define VN_UNIT VNEURON_BLOCK_UNIT

/* Of a block, the bytes before its codes. */
static inline long vn_header_size(const struct vneuron_operand *format)
{
	return VN_PANEL *
	       (long)(vneuron_dtype_size(format->dtype) + format->blocks.has_zero_points);
}

/* The length of a panel of @depth, in floats. */
static inline long vn_panel_length(const struct vneuron_operand *format, long depth)
{
	if (format->layout != VNEURON_LAYOUT_BLOCKS)
		return depth * VN_PANEL / 4 * vneuron_dtype_size(format->dtype);
	return (u32)depth / format->blocks.depth * vn_header_size(format) / 4 +
	       depth * VN_PANEL / 32 * format->blocks.bits;
}

#define VN_STRIP_ROWS 6
/* Steps of depth from one prefetch to the next. */
#define VN_PREFETCH_PERIOD 2

/* What a product takes each 32 bits of its factors for, and how it multiplies them. */
enum vn_way {
	VN_REALS,
	VN_BYTES,	 /* four; the sums are int32, unless the weights are in blocks */
	VN_NATIVE_BYTES, /* likewise, with the CPU's own dot products */
	VN_PAIRS,	 /* of bfloat16, with those too */
};

/* Strips of a product, each c[rows][columns] (+)= a[rows][depth] * b[depth][columns]. */
struct vn_gemm {
	const float *const *a; /* a row's segments start at a[segment * a_pitch + row] */
	long a_pitch;
	u32 segments;
	u32 length;	/* of each; together they are the depth */
	const float *b; /* panels of [depth][VN_PANEL], the last one whole too */
	/* NULL, or else theirs, with one segment, and with one row if it is float32. */
	const struct vneuron_operand *format;
	enum vn_way way; /* with a format, bytes are what &vn_kernels.quantize makes */
	long panel_stride;
	const float *prefetch; /* panels that will be needed soon */
	long prefetch_stride;
	long prefetch_step; /* bytes, for every VN_PREFETCH_PERIOD, or with blocks VN_UNIT */
	long prefetch_hop;  /* floats, from one strip to the next */
	float *c;
	long c_stride;
	u32 strips; /* one, with a format */
	u32 rows;   /* of each: at most VN_STRIP_ROWS */
	u32 columns;
	u32 streams;	 /* for a product of one row, the panels read at once: 1 or 2 */
	bool accumulate; /* whether @c holds the sums over an earlier part of the depth */
	const struct vn_gemm_finish *finish; /* NULL while more of the depth is to come */
};

/* panel[k][n] = src[k * down + n * across], and 0 from n = columns up to the width. */
struct vn_pack {
	float *panel;
	const float *src;
	long down;
	long across;
	u32 depth;
	u32 columns;
	long pitch; /* between the panel's rows */
	bool bare;  /* the width is @columns, and not VN_PANEL */
};

/* dst[i] = function(src[0][i], src[1][i], ...); dst may equal a source. */
struct vn_map {
	u32 function;
	u32 count;
	struct vneuron_scalars scalars;
	void *dst;
	const void *src[VNEURON_MAX_SOURCES];
	/* Floats may have further rows, which are done in order. */
	u32 last_row;
	long dst_pitch;
	long pitch[VNEURON_MAX_SOURCES];
};

/* Output pixels side by side, which share each load. */
#define VN_ABREAST 8

/* Some channels of a rectangle of the outputs of a DEPTHWISE or a POOL, and some of their taps. */
struct vn_windows {
	const struct vneuron_instruction *insn;
	const struct vneuron_window *window;
	const float *image;
	long top; /* the row and the column under the first tap, perhaps outside the image */
	long left;
	u32 rows;
	u32 pixels;
	u32 channels;
	u32 taps_down;
	u32 parts;  /* of a row of taps */
	u32 joined; /* taps in each: 1, or for 16 channels or more all of 3, 5 or 7 that adjoin */
	const u32 *inside; /* for each part, a bit for each pixel that it reads */
	bool continues;	   /* whether @dst holds the fold of earlier taps */
	const float *weights;
	void *dst;
	struct vn_gemm_finish finish;
};

#define VN_TILE_SIDE 4
#define VN_PATCH_SIDE (VN_TILE_SIDE + 2)

/* Some channels of one Winograd tile, as pixels and as points. */
struct vn_patch {
	u32 tile;
	u32 channels;
	float *points;
	long point_stride;
	long next; /* from these points to the next tile's, or 0 */
	/* Row by row: the (tile + 2)^2 to read, or the tile^2 to write, where NULL is left out. */
	float *pixels[VN_PATCH_SIDE * VN_PATCH_SIDE];
	/* Of those written: pixel = clamp(pixel + bias + residual), with residuals of their own. */
	struct vn_gemm_finish finish;
	float *residuals[VN_TILE_SIDE * VN_TILE_SIDE];
};

/* What the passes over one row know so far. */
struct vn_row {
	union vn_value shift;
	union vn_value sum;
	union vn_value scale;
	union vn_value offset;
};

/* The kernels of one host instruction set. */
struct vn_kernels {
	const char *name;      /* as VNEURON_ISA and the device query spell it */
	u32 macs_per_ns;       /* a cautious speed of @gemm, for sizing FPU sections */
	u32 simple_ns;	       /* likewise for one element of a sum, a comparison or their like */
	u32 transcendental_ns; /* likewise for one exp(), tanh() or erf() */
	enum vn_way byte_way;
	void (*gemm)(const struct vn_gemm *gemm);
	void (*narrow_gemm)(const struct vn_gemm *gemm); /* for a format */
	/* From the sums of bytes to @dst. The finish points at the terms and the residual. */
	void (*finish_bytes)(const struct vn_gemm *gemm, const struct vneuron_instruction *insn,
			     void *dst, u32 columns);
	/* One panel of a format to float32. */
	void (*widen)(float *panel, const void *src, const struct vneuron_operand *format,
		      u32 depth);
	/* Rounds whole units to bytes, for @narrow_gemm. */
	void (*quantize)(float *dst, const float *src, u32 count);
	/* Only with VN_PAIRS: a row to those, with a zero after it, and a panel. Both work in place. */
	void (*pair_row)(u16 *dst, const float *src, u32 count);
	void (*pair_panel)(float *panel, const void *src, u32 dtype, u32 depth);
	void (*pack)(const struct vn_pack *pack);
	/* Between strided memory of any type and packed float32. */
	void (*load)(float *dst, const void *src, u32 dtype, long stride, u32 count);
	void (*store)(void *dst, u32 dtype, long stride, const float *src, u32 count);
	void (*map)(const struct vn_map *map, long first_row, long end_row);
	/* *result = function(*result, src[0], ..., src[count - 1]) */
	void (*fold)(u32 function, union vn_value *result, const float *src, u32 count);
	/* sum += (src[i] - shift)^2 */
	void (*sum_squares)(struct vn_row *row, const float *src, u32 count);
	/* dst[i] = exp(src[i] - shift), and sum += dst[i] */
	void (*sum_exp)(struct vn_row *row, float *dst, const float *src, u32 count);
	/* dst[i] = ((src[i] - shift) * scale + offset) * gain[i] + bias[i]; those two are optional */
	void (*rescale)(const struct vn_row *row, float *dst, const float *src, const float *gain,
			const float *bias, u32 count);
	void (*slide)(const struct vn_windows *windows);
	/* From a patch's pixels to its points, and back. */
	void (*spread)(const struct vn_patch *patch);
	void (*collect)(const struct vn_patch *patch);
};

/* Each host's vneuron_host.h has the others. */
extern const struct vn_kernels vn_plain_kernels;

/* The rest has one version, for every instruction set. */

/* The steps between the passes over a row. */
void vn_row_shift_by_mean(struct vn_row *row, u32 count);
void vn_row_scale_by_deviation(struct vn_row *row, u32 count, u32 epsilon_bits);
void vn_row_scale_by_sum(struct vn_row *row);
/* A pass of its own, which keeps its totals in scale and offset for the step below. */
void vn_row_sum_beside_peaks(struct vn_row *row, const float *powers, u32 count);
void vn_row_offset_by_log_sum(struct vn_row *row);

void vn_integer_map(const struct vn_map *map);
void vn_integer_fold(u32 function, union vn_value *result, const s64 *src, u32 count);

#define vn_load_floats vn_plain_kernels.load
#define vn_store_floats vn_plain_kernels.store
void vn_load_integers(s64 *dst, const void *src, u32 dtype, long stride, u32 count);
void vn_store_integers(void *dst, u32 dtype, long stride, const s64 *src, u32 count);
/* Copies @count elements of @size bytes without looking at them. Strides are in elements. */
void vn_move(void *dst, long dst_stride, const void *src, long src_stride, u32 size, u32 count);

#endif
