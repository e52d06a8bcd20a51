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

/**
 * struct vn_gemm - one strip of a product: c[rows][columns] (+)= a[rows][depth] * b[depth][columns]
 * @a: a row need not lie in one piece. Its segments start at a[segment * a_pitch + row].
 * @a_pitch: see @a
 * @segments: in each row
 * @length: of each segment. The depth is @segments times this.
 * @b: panels of [depth][VN_PANEL], the last one whole too
 * @format: NULL, or else theirs, with one segment, and with one row if it is float32
 * @bytes: with that, whether the rows have been through &vn_kernels.quantize
 * @panel_stride: between them
 * @prefetch: panels that will be needed soon
 * @prefetch_stride: between those
 * @prefetch_step: bytes to move on in each of those, every VN_PREFETCH_PERIOD, or
 *	with blocks every VN_UNIT
 * @c: the result
 * @c_stride: between its rows
 * @rows: at most VN_STRIP_ROWS
 * @columns: any number
 * @accumulate: whether @c holds the sums over an earlier part of the depth
 * @finish: NULL while more of the depth is to come
 */
struct vn_gemm {
	const float *const *a;
	long a_pitch;
	u32 segments;
	u32 length;
	const float *b;
	const struct vneuron_operand *format;
	bool bytes;
	long panel_stride;
	const float *prefetch;
	long prefetch_stride;
	long prefetch_step;
	float *c;
	long c_stride;
	u32 rows;
	u32 columns;
	bool accumulate;
	const struct vn_gemm_finish *finish;
};

/* panel[k][n] = src[k * down + n * across], and 0 from n = columns on. */
struct vn_pack {
	float *panel;
	const float *src;
	long down;
	long across;
	u32 depth;
	u32 columns;
	long pitch; /* between the panel's rows */
};

/* dst[i] = function(src[0][i], src[1][i], ...); dst may equal a source. */
struct vn_map {
	u32 function;
	u32 count;
	struct vneuron_scalars scalars;
	void *dst;
	const void *src[VNEURON_MAX_SOURCES];
};

/* One tap of a window, for a run of channels. */
struct vn_tap {
	const float *values;
	const float *weights;
};

/* Output pixels side by side, whose windows have the same taps inside the image. */
struct vn_windows {
	const struct vn_tap *taps; /* of the first pixel */
	u32 tap_count;
	u32 pixels;
	u32 channels;
	long values_stride;
	float *dst;
	long dst_stride;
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
};

/* pixel = clamp(pixel + bias + residual), where the last two may be NULL. */
struct vn_patch_finish {
	union vn_value low;
	union vn_value high;
	const float *bias;
	float *residuals[VN_TILE_SIDE * VN_TILE_SIDE];
};

/* What the passes over one row know so far. */
struct vn_row {
	union vn_value shift;
	union vn_value sum;
	union vn_value scale;
	union vn_value offset;
};

/**
 * struct vn_kernels - the float32 kernels of one host instruction set
 * @name: as VNEURON_ISA and the device query spell it
 * @macs_per_ns: a cautious speed of @gemm, for sizing FPU sections
 * @simple_ns: likewise for one element of a sum, a comparison or their like
 * @transcendental_ns: likewise for one exp(), tanh() or erf()
 * @gemm: see &struct vn_gemm
 * @narrow_gemm: the same for a format
 * @widen: one panel of a format to float32
 * @quantize: rounds whole units to bytes, as the flags say, for @narrow_gemm
 * @pack: see &struct vn_pack
 * @map: see &struct vn_map
 * @fold: *result = function(*result, src[0], ..., src[count - 1])
 * @fold_rows: dst[i] = function(rows[0][i], rows[1][i], ...); dst may be rows[0]
 * @sum_squares: sum += (src[i] - shift)^2
 * @sum_exp: dst[i] = exp(src[i] - shift), and sum += dst[i]
 * @rescale: dst[i] = ((src[i] - shift) * scale + offset) * gain[i] + bias[i],
 *	where gain and bias are optional
 * @weigh_taps: for each pixel, dst[i] = the finished sum of each tap's values[i] * weights[i]
 * @spread: from a patch's pixels to its points
 * @collect: from its points to its pixels
 */
struct vn_kernels {
	const char *name;
	u32 macs_per_ns;
	u32 simple_ns;
	u32 transcendental_ns;
	void (*gemm)(const struct vn_gemm *gemm);
	void (*narrow_gemm)(const struct vn_gemm *gemm);
	void (*widen)(float *panel, const void *src, const struct vneuron_operand *format,
		      u32 depth);
	void (*quantize)(float *dst, const float *src, u32 count, u32 flags);
	void (*pack)(const struct vn_pack *pack);
	void (*map)(const struct vn_map *map);
	void (*fold)(u32 function, union vn_value *result, const float *src, u32 count);
	void (*fold_rows)(u32 function, float *dst, const float *const *rows, u32 row_count,
			  u32 count);
	void (*sum_squares)(struct vn_row *row, const float *src, u32 count);
	void (*sum_exp)(struct vn_row *row, float *dst, const float *src, u32 count);
	void (*rescale)(const struct vn_row *row, float *dst, const float *src, const float *gain,
			const float *bias, u32 count);
	void (*weigh_taps)(const struct vn_windows *windows, const struct vn_gemm_finish *finish);
	void (*spread)(const struct vn_patch *patch);
	void (*collect)(const struct vn_patch *patch, const struct vn_patch_finish *finish);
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

/* Between strided memory of any type and a packed array of a compute type. */
void vn_load_floats(float *dst, const void *src, u32 dtype, long stride, u32 count);
void vn_load_integers(s64 *dst, const void *src, u32 dtype, long stride, u32 count);
void vn_store_floats(void *dst, u32 dtype, long stride, const float *src, u32 count);
void vn_store_integers(void *dst, u32 dtype, long stride, const s64 *src, u32 count);

#endif
