// SPDX-License-Identifier: MIT
/* The scalar steps between the passes that normalise a row. */
#include "chip/kernels/scalar_math.h"

void vn_row_shift_by_mean(struct vn_row *row, u32 count)
{
	row->shift.real = row->sum.real / (float)count;
	row->sum.real = 0;
}

void vn_row_scale_by_deviation(struct vn_row *row, u32 count, u32 epsilon_bits)
{
	float variance = row->sum.real / (float)count;

	row->scale.real = 1 / __builtin_sqrtf(variance + vn_float_of_bits(epsilon_bits));
}

/* The pass that summed has applied the shift already. */
void vn_row_scale_by_sum(struct vn_row *row)
{
	row->shift.real = 0;
	row->scale.real = 1 / row->sum.real;
}

/* The largest element gave exactly 1. Next to that, what the others add may round away. */
void vn_row_sum_beside_peaks(struct vn_row *row, const float *powers, u32 count)
{
	double sum = 0;
	u32 peaks = 0;

	for (u32 i = 0; i < count; i++) {
		peaks += powers[i] == 1;
		sum += powers[i] == 1 ? 0 : powers[i];
	}
	row->scale.real += (float)peaks;
	row->offset.real += (float)sum;
}

/* Kept apart from the shift, which may be so large that it would round this away. */
void vn_row_offset_by_log_sum(struct vn_row *row)
{
	row->offset.real = (float)-vn_log1p(row->scale.real - 1.0 + row->offset.real);
	row->scale.real = 1;
}
