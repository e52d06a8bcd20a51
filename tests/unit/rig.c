// SPDX-License-Identifier: MIT
#include "rig.h"

#include <math.h>

#define PANEL VNEURON_PANEL_WIDTH
/* As floats, a NaN and 1.2e+7. */
#define FIRST_FILL 0xff
#define SECOND_FILL 0x4b

const struct vn_kernels *tested_set(void)
{
	const char *name = getenv("TEST_ISA");
	const struct vn_kernels *kernels = vn_kernels_select(name);

	expect(kernels && (!name || !strcmp(kernels->name, name)), "this CPU has no %s", name);
	return kernels;
}

u32 shape_rank(struct shape shape)
{
	u32 rank = 0;

	while (shape.dim[rank])
		rank++;
	return rank;
}

u32 bits_of(float value)
{
	return ((union vn_value){ .real = value }).bits;
}

float float_of(u32 bits)
{
	return ((union vn_value){ .bits = bits }).real;
}

void rig_init(struct rig *rig, u32 opcode, u32 function, struct shape shape, bool scramble)
{
	memset(rig, 0, sizeof(*rig));
	rig->insn.opcode = opcode;
	rig->insn.function = function;
	rig->insn.rank = shape_rank(shape);
	memcpy(rig->insn.dim, shape.dim, sizeof(rig->insn.dim));
	rig->scramble = scramble;
}

void rig_fini(struct rig *rig)
{
	for (int which = 0; which < OPERANDS; which++)
		free(rig->slots[which]);
}

struct vneuron_operand *rig_operand(struct rig *rig, int which)
{
	return which == DST ? &rig->insn.dst : &rig->insn.src[which - SRC0];
}

/* Lays out the first @axes axes around blocks of @extent elements. */
static void choose_strides(struct tensor *tensor, u32 axes, long extent, bool scramble,
			   bool may_broadcast)
{
	u32 order[MAX_AXES] = {};

	for (u32 i = 0; i < axes; i++) {
		u32 other = scramble ? random_below(i + 1) : i;

		order[i] = order[other];
		order[other] = axes - 1 - i;
	}
	for (u32 i = 0; i < axes; i++) {
		u32 axis = order[i];

		if (scramble && may_broadcast && !random_below(6))
			continue;
		if (scramble && !random_below(3))
			extent += 1 + random_below(2);
		tensor->stride[axis] = scramble && !random_below(3) ? -extent : extent;
		extent *= tensor->shape.dim[axis];
	}
}

static u64 header_size(const struct vneuron_operand *operand)
{
	return (u64)PANEL * (vneuron_dtype_size(operand->dtype) + operand->blocks.has_zero_points);
}

static u64 block_size(const struct vneuron_operand *operand)
{
	return header_size(operand) + PANEL * operand->blocks.depth * operand->blocks.bits / 8;
}

static void set_random_real(void *element, u32 dtype, float most)
{
	vn_store_floats(element, dtype, 1, (float[]){ random_float() * most }, 1);
}

/* The start of the block that has element @number, and the place in that. */
static u8 *find_block(struct rig *rig, int which, u64 number, u64 *k, u64 *n)
{
	const struct vneuron_operand *operand = rig_operand(rig, which);
	u64 depth = rig->tensors[which].shape.dim[2], columns = rig->tensors[which].shape.dim[3];
	u64 row = number / columns % depth, column = number % columns,
	    matrix = number / columns / depth;
	long at = (long)(matrix / rig->insn.dim[1]) * operand->stride[0] +
		  (long)(matrix % rig->insn.dim[1]) * operand->stride[1];

	*k = row % operand->blocks.depth;
	*n = column % PANEL;
	return rig->slots[which] + operand->offset + at * vneuron_dtype_size(operand->dtype) +
	       (column / PANEL * depth + row) / operand->blocks.depth * block_size(operand);
}

static double weight_in_block(struct rig *rig, int which, u64 number)
{
	const struct vneuron_operand *operand = rig_operand(rig, which);
	u64 k, n, size = vneuron_dtype_size(operand->dtype);
	const u8 *block = find_block(rig, which, number, &k, &n),
		 *lines = block + header_size(operand);
	int zero_point = operand->blocks.bits == 4 ? 8 : 128, code;
	float scale;

	vn_load_floats(&scale, block + n * size, operand->dtype, 1, 1);
	if (operand->blocks.has_zero_points)
		zero_point = block[PANEL * size + n];
	if (operand->blocks.bits == 8)
		code = lines[k / 4 * 64 + n * 4 + k % 4];
	else
		code = lines[k / 8 * 64 + n * 4 + k % 4] >> (k % 8 < 4 ? 0 : 4) & 15;
	return (double)scale * (code - zero_point);
}

void rig_set_scales(struct rig *rig, int which, float scale)
{
	const struct vneuron_operand *operand = rig_operand(rig, which);

	for (u64 i = 0, k, n; i < rig->tensors[which].count; i++) {
		u8 *block = find_block(rig, which, i, &k, &n);
		u8 *place = block + n * vneuron_dtype_size(operand->dtype);

		if (!k && scale != 0)
			vn_store_floats(place, operand->dtype, 1, &scale, 1);
		else if (!k)
			set_random_real(place, operand->dtype, 0x1p-7f);
	}
}

void rig_add(struct rig *rig, int which, u32 dtype, struct shape shape, enum packing packing)
{
	struct vneuron_operand *operand = rig_operand(rig, which);
	u32 size = vneuron_dtype_size(dtype), rank = shape_rank(shape), axes = rank;
	struct tensor *tensor = &rig->tensors[which];
	long before = 0, after = 1;

	*tensor = (struct tensor){ .shape = shape, .count = 1 };
	for (u32 axis = 0; axis < rank; axis++)
		tensor->count *= shape.dim[axis];
	if (packing == PACKED) {
		after = shape.dim[--axes];
		tensor->stride[axes] = 1;
	} else if (packing == PANELS) {
		axes -= 2;
		after = (long)shape.dim[axes] * round_up(shape.dim[axes + 1], PANEL);
	} else if (packing == BLOCKS) {
		axes -= 2;
		/* NOLINTBEGIN(clang-analyzer-core.DivideZero): scales have a type */
		after = (long)(shape.dim[axes] / rig->blocks.depth *
			       block_size(&(struct vneuron_operand){ .dtype = dtype,
								     .blocks = rig->blocks }) /
			       size * DIV_ROUND_UP(shape.dim[axes + 1], PANEL));
		/* NOLINTEND(clang-analyzer-core.DivideZero) */
	}
	choose_strides(tensor, axes, after, rig->scramble, which != DST);
	for (u32 axis = 0; axis < axes; axis++)
		*(tensor->stride[axis] < 0 ? &before : &after) += labs(tensor->stride[axis]) *
								  (shape.dim[axis] - 1);

	*operand = (struct vneuron_operand){
		.offset = before * size,
		.slot = which,
		.dtype = dtype,
	};
	if (packing == PANELS)
		operand->layout = size == sizeof(u16) ? VNEURON_LAYOUT_HALF_PANELS :
							VNEURON_LAYOUT_PANELS;
	if (packing == BLOCKS) {
		operand->layout = VNEURON_LAYOUT_BLOCKS;
		operand->blocks = rig->blocks;
	}
	memcpy(operand->stride, tensor->stride, sizeof(operand->stride));
	rig->sizes[which] = (before + after) * size;
	rig->slots[which] = allocate(rig->sizes[which]);
	for (long i = 0; i < before + after; i++) {
		if ((packing == PANELS && vneuron_dtype_is_float(dtype)) ||
		    (dtype == VNEURON_DTYPE_FLOAT32 && packing != BLOCKS))
			set_random_real(rig->slots[which] + i * size, dtype, 1);
		else
			memcpy(rig->slots[which] + i * size, (u64[]){ random_bits() }, size);
	}
	if (packing == BLOCKS)
		rig_set_scales(rig, which, 0);
}

void *rig_element(struct rig *rig, int which, u64 number)
{
	const struct vneuron_operand *operand = rig_operand(rig, which);
	const struct tensor *tensor = &rig->tensors[which];
	u32 axes = shape_rank(tensor->shape);
	const u32 *dim = tensor->shape.dim;
	long at = 0;

	if (operand->layout) {
		u64 depth = dim[axes - 2], columns = dim[axes - 1], column = number % columns;

		at = (column / PANEL * depth + number / columns % depth) * PANEL + column % PANEL;
		number /= depth * columns;
		axes -= 2;
	}
	while (axes--) {
		at += (long)(number % dim[axes]) * tensor->stride[axes];
		number /= dim[axes];
	}
	return rig->slots[which] + operand->offset + at * (long)vneuron_dtype_size(operand->dtype);
}

float *rig_float(struct rig *rig, int which, u64 number)
{
	return rig_element(rig, which, number);
}

s64 rig_integer(struct rig *rig, int which, u64 number)
{
	const void *element = rig_element(rig, which, number);

	switch (rig_operand(rig, which)->dtype) {
	case VNEURON_DTYPE_BOOL:
		return *(const u8 *)element != 0;
	case VNEURON_DTYPE_UINT8:
		return *(const u8 *)element;
	case VNEURON_DTYPE_INT8:
		return *(const s8 *)element;
	case VNEURON_DTYPE_FLOAT16:
	case VNEURON_DTYPE_BFLOAT16:
		return *(const u16 *)element;
	case VNEURON_DTYPE_INT64:
		return *(const s64 *)element;
	default:
		return *(const s32 *)element;
	}
}

void rig_set_integer(struct rig *rig, int which, u64 number, s64 value)
{
	memcpy(rig_element(rig, which, number), &value,
	       vneuron_dtype_size(rig_operand(rig, which)->dtype));
}

double *rig_doubles(struct rig *rig, int which)
{
	double *values = allocate(rig->tensors[which].count * sizeof(*values));

	for (u64 i = 0; i < rig->tensors[which].count; i++) {
		float value;

		if (rig_operand(rig, which)->layout == VNEURON_LAYOUT_BLOCKS) {
			values[i] = weight_in_block(rig, which, i);
			continue;
		}
		vn_load_floats(&value, rig_element(rig, which, i), rig_operand(rig, which)->dtype,
			       1, 1);
		values[i] = value;
	}
	return values;
}

enum vneuron_reject rig_prepare(struct rig *rig, struct vn_step *step)
{
	return vn_step_prepare(step, &rig->insn, rig->sizes, OPERANDS);
}

struct vn_worker rig_worker(struct rig *rig, const struct vn_kernels *kernels, u8 leftover)
{
	static _Alignas(64) u8 scratch[VN_SCRATCH_SIZE];

	memset(scratch, leftover, sizeof(scratch));
	return (struct vn_worker){ .kernels = kernels, .scratch = scratch, .slots = rig->slots };
}

int rig_try(struct rig *rig, const struct vn_kernels *kernels)
{
	struct vn_worker worker = rig_worker(rig, kernels, FIRST_FILL);
	struct vn_step step;
	int err = 0;

	ck_assert_int_eq(rig_prepare(rig, &step), VNEURON_REJECT_NONE);
	for (u64 tile = 0; tile < step.tiles && !err; tile++)
		err = vn_step_run(&step, &worker, tile, 1);
	return err;
}

static void run_shuffled(struct rig *rig, const struct vn_kernels *kernels)
{
	struct vn_worker worker = rig_worker(rig, kernels, SECOND_FILL);
	struct vn_step step;
	u64 *order;

	worker.cache_size = 1 << 20;
	ck_assert_int_eq(rig_prepare(rig, &step), VNEURON_REJECT_NONE);
	order = allocate(step.tiles * sizeof(*order));
	for (u64 i = 0; i < step.tiles; i++) {
		/* Never its own place, so that even two tiles change order. */
		u64 other = i ? random_below(i) : 0;

		order[i] = order[other];
		order[other] = i;
	}
	for (u64 i = 0; i < step.tiles; i++)
		expect(!vn_step_run(&step, &worker, order[i], 1), "tile %llu failed", order[i]);
	free(order);
}

static void expect_tight_bounds(struct rig *rig, int which)
{
	struct vneuron_operand *operand = rig_operand(rig, which);
	u32 size = vneuron_dtype_size(operand->dtype);
	struct vn_step step;

	rig->sizes[which]--;
	expect(rig_prepare(rig, &step) == VNEURON_REJECT_BOUNDS, "operand %d overruns", which);
	rig->sizes[which]++;

	/* From an offset of 0 this wraps, which must be refused as well. */
	operand->offset -= size;
	expect(rig_prepare(rig, &step) == VNEURON_REJECT_BOUNDS, "operand %d underruns", which);
	operand->offset += size;
}

static void expect_untouched_gaps(struct rig *rig)
{
	u32 size = vneuron_dtype_size(rig->insn.dst.dtype);

	for (u64 i = 0; i < rig->tensors[DST].count; i++)
		memset(rig_element(rig, DST, i), FIRST_FILL, size);
	expect(!memchr_inv(rig->slots[DST], FIRST_FILL, rig->sizes[DST]),
	       "a byte between the destination's elements changed");
}

void rig_run(struct rig *rig, const struct vn_kernels *kernels)
{
	u32 size = vneuron_dtype_size(rig->insn.dst.dtype);
	u8 *saved[OPERANDS] = {};

	memset(rig->slots[DST], FIRST_FILL, rig->sizes[DST]);
	for (int which = 0; which < OPERANDS; which++) {
		if (!rig->slots[which])
			continue;
		expect_tight_bounds(rig, which);
		saved[which] = allocate(rig->sizes[which]);
		memcpy(saved[which], rig->slots[which], rig->sizes[which]);
	}

	ck_assert_int_eq(rig_try(rig, kernels), 0);
	memcpy(saved[DST], rig->slots[DST], rig->sizes[DST]);
	expect_untouched_gaps(rig);

	for (u64 i = 0; i < rig->tensors[DST].count; i++)
		memset(rig_element(rig, DST, i), SECOND_FILL, size);
	run_shuffled(rig, kernels);
	for (int which = 0; which < OPERANDS; which++) {
		expect(!saved[which] || !memcmp(saved[which], rig->slots[which], rig->sizes[which]),
		       "operand %d is not what it was after the first run", which);
		free(saved[which]);
	}
}

void rig_expect(struct rig *rig, u64 number, double expected, double tolerance)
{
	float actual = *rig_float(rig, DST, number);
	bool close;

	if (isnan(expected))
		close = isnan(actual);
	else if (isinf((float)expected))
		close = actual == (float)expected;
	else
		close = fabs(actual - expected) <= tolerance;
	expect(close, "function %u: element %llu is %.9g, not %.9g within %.3g", rig->insn.function,
	       number, actual, expected, tolerance);
}
