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

/* The last step of a product: clamp(sum * scale + bias + residual). */
struct vn_gemm_finish {
	union vn_value scale;
	union vn_value low;
	union vn_value high;
	const float *bias;     /* optional */
	const float *residual; /* optional */
	long residual_stride;
};

/* c[rows][columns] (+)= a[rows][depth] * panel[depth][VNEURON_PANEL_WIDTH] */
struct vn_gemm {
	const float *a;
	const float *panel;
	const float *next_panel; /* of at least the same depth; worth prefetching */
	float *c;
	long a_stride;
	long c_stride;
	u32 rows;
	u32 columns;
	u32 depth;
	bool accumulate;
	const struct vn_gemm_finish *finish; /* NULL while more of the depth is to come */
};

/* dst[i] = function(src[0][i], src[1][i], src[2][i]); dst may equal a source. */
struct vn_map {
	u32 function;
	u32 count;
	struct vneuron_scalars scalars;
	void *dst;
	const void *src[3];
};

/* One tap of a window, for a run of channels. */
struct vn_tap {
	const float *values;
	const float *weights;
};

#define VN_TILE_SIDE 4
#define VN_PATCH_SIDE (VN_TILE_SIDE + 2)

/* Some channels of one Winograd tile, as pixels and as points. */
struct vn_patch {
	u32 tile;
	u32 channels;
	float *points;
	long point_stride;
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
 * @gemm_rows: the most rows that one call of @gemm should take
 * @macs_per_ns: a cautious speed of @gemm, for sizing FPU sections
 * @transcendental_ns: likewise for one exp(), tanh() or erf()
 * @gemm: see &struct vn_gemm
 * @map: see &struct vn_map
 * @fold: *result = function(*result, src[0], ..., src[count - 1])
 * @fold_rows: dst[i] = function(rows[0][i], rows[1][i], ...); dst may be rows[0]
 * @sum_squares: sum += (src[i] - shift)^2
 * @sum_exp: dst[i] = exp(src[i] - shift), and sum += dst[i]
 * @rescale: dst[i] = ((src[i] - shift) * scale + offset) * gain[i] + bias[i],
 *	where gain and bias are optional
 * @weigh_taps: dst[i] = the finished sum of each tap's values[i] * weights[i]
 * @spread: from a patch's pixels to its points
 * @collect: from its points to its pixels
 */
struct vn_kernels {
	const char *name;
	u32 gemm_rows;
	u32 macs_per_ns;
	u32 transcendental_ns;
	void (*gemm)(const struct vn_gemm *gemm);
	void (*map)(const struct vn_map *map);
	void (*fold)(u32 function, union vn_value *result, const float *src, u32 count);
	void (*fold_rows)(u32 function, float *dst, const float *const *rows, u32 row_count,
			  u32 count);
	void (*sum_squares)(struct vn_row *row, const float *src, u32 count);
	void (*sum_exp)(struct vn_row *row, float *dst, const float *src, u32 count);
	void (*rescale)(const struct vn_row *row, float *dst, const float *src, const float *gain,
			const float *bias, u32 count);
	void (*weigh_taps)(float *dst, const struct vn_tap *taps, u32 tap_count,
			   const struct vn_gemm_finish *finish, u32 count);
	void (*spread)(const struct vn_patch *patch);
	void (*collect)(const struct vn_patch *patch, const struct vn_patch_finish *finish);
};

extern const struct vn_kernels vn_plain_kernels;
extern const struct vn_kernels vn_avx2_kernels;

/* The rest has one version, for every instruction set. */

/* The steps between the passes over a row. Each consumes row->sum. */
void vn_row_shift_by_mean(struct vn_row *row, u32 count);
void vn_row_scale_by_deviation(struct vn_row *row, u32 count, u32 epsilon_bits);
void vn_row_scale_by_sum(struct vn_row *row);
void vn_row_offset_by_log_sum(struct vn_row *row);

void vn_integer_map(const struct vn_map *map);
void vn_integer_fold(u32 function, union vn_value *result, const s64 *src, u32 count);

/* Between strided memory of any type and a packed array of a compute type. */
void vn_load_floats(float *dst, const void *src, u32 dtype, long stride, u32 count);
void vn_load_integers(s64 *dst, const void *src, u32 dtype, long stride, u32 count);
void vn_store_floats(void *dst, u32 dtype, long stride, const float *src, u32 count);
void vn_store_integers(void *dst, u32 dtype, long stride, const s64 *src, u32 count);

#endif
