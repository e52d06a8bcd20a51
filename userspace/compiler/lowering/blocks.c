// SPDX-License-Identifier: MIT
#include "compiler/lowering/blocks.h"

#include <string.h>

#include "chip/kernels/kernels.h"

#define PANEL VN_PANEL
#define UNIT VN_UNIT

/* One block, on its way into a panel. */
struct block {
	u8 codes[VNEURON_MAX_BLOCK][PANEL];
	u8 zero_points[PANEL];
	float scales[PANEL];
};

/* The part of the matrix that a block has. */
struct patch {
	s64 row;
	s64 column;
	u32 rows;
	u32 columns;
};

static void copy_block(struct block *block, const struct narrow_reader *reader,
		       const struct patch *patch)
{
	const struct vneuron_instruction *insn = reader->insn;
	int shift = insn->src[PART_CODES].dtype == VNEURON_DTYPE_INT8 ?
			    1 << (insn->dst.blocks.bits - 1) :
			    0;
	float codes[VNEURON_MAX_BLOCK], zero_point;

	for (u32 n = 0; n < patch->columns; n++) {
		read_narrow(reader, PART_CODES, codes, patch->row, patch->column + n, patch->rows);
		read_narrow(reader, PART_SCALES, &block->scales[n], patch->row, patch->column + n,
			    1);
		read_narrow(reader, PART_ZERO_POINTS, &zero_point, patch->row, patch->column + n,
			    1);
		block->zero_points[n] = (u8)((int)zero_point + shift);
		for (u32 k = 0; k < patch->rows; k++)
			block->codes[k][n] = (u8)((int)codes[k] + shift);
	}
}

/* The nearest whole number from @low to @high. A NaN gives @low. */
static float nearest(float x, float low, float high)
{
	x = x > low ? x : low;
	x = x < high ? x : high;
	return x + 0x1.8p23f - 0x1.8p23f;
}

/*
 * The element that lies farthest out could take the lowest code. With so few codes, the rest
 * often fall nearer to theirs on a slightly other scale, so several are tried.
 */
static void refine_scales(float *scales, float reals[][PANEL])
{
	static const float reaches[] = { -8, -8.8f, -8.4f, -7.7f, -7.4f, -7.1f, 7, 7.4f };
	float peaks[PANEL], best[PANEL] = {};

	for (int n = 0; n < PANEL; n++)
		peaks[n] = -8 * scales[n];
	for (size_t i = 0; i < ARRAY_SIZE(reaches); i++) {
		float factors[PANEL], products[PANEL] = {}, squares[PANEL] = {};

		for (int n = 0; n < PANEL; n++)
			factors[n] = reaches[i] / peaks[n];
		for (int k = 0; k < UNIT; k++) {
			for (int n = 0; n < PANEL; n++) {
				float code = nearest(reals[k][n] * factors[n], -8, 7);

				products[n] += code * reals[k][n];
				squares[n] += code * code;
			}
		}
		/* What least squares takes off the error, and the scale that does so. */
		for (int n = 0; n < PANEL; n++) {
			if (products[n] * products[n] > best[n] * squares[n]) {
				scales[n] = products[n] / squares[n];
				best[n] = scales[n] * products[n];
			}
		}
	}
}

static void quantize_block(struct block *block, const struct narrow_reader *reader,
			   const struct patch *patch)
{
	u32 bits = reader->insn->dst.blocks.bits;
	float middle = (float)(1 << (bits - 1)), reals[UNIT][PANEL] = {}, column[UNIT],
	      factors[PANEL];
	u16 halves[PANEL];

	for (u32 n = 0; n < patch->columns; n++) {
		float peak = 0;

		read_narrow(reader, PART_CODES, column, patch->row, patch->column + n, patch->rows);
		for (u32 k = 0; k < patch->rows; k++) {
			reals[k][n] = column[k];
			peak = fabsf(column[k]) > fabsf(peak) || isnan(column[k]) ? column[k] :
										    peak;
		}
		block->scales[n] = peak / -middle;
	}
	if (bits == 4)
		refine_scales(block->scales, reals);
	vn_store_floats(halves, VNEURON_DTYPE_BFLOAT16, 1, block->scales, PANEL);
	vn_load_floats(block->scales, halves, VNEURON_DTYPE_BFLOAT16, 1, PANEL);
	for (int n = 0; n < PANEL; n++)
		factors[n] = block->scales[n] != 0 ? 1 / block->scales[n] : 0;
	for (int k = 0; k < UNIT; k++)
		for (int n = 0; n < PANEL; n++)
			block->codes[k][n] =
				(u8)(nearest(reals[k][n] * factors[n], -middle, middle - 1) +
				     middle);
}

/* Returns where the next one goes. */
static u8 *write_block(u8 *at, const struct vneuron_operand *format, const struct block *block)
{
	const struct vneuron_blocks *blocks = &format->blocks;

	vn_store_floats(at, format->dtype, 1, block->scales, PANEL);
	at += vn_header_size(format);
	if (blocks->has_zero_points)
		memcpy(at - PANEL, block->zero_points, PANEL);
	for (u32 k = 0; k < blocks->depth; k += 32 / blocks->bits)
		for (int n = 0; n < PANEL; n++)
			for (u32 i = k; i < k + 4; i++)
				*at++ = block->codes[i][n] |
					(blocks->bits == 4 ? block->codes[i + 4][n] << 4 : 0);
	return at;
}

static void make_blocks(struct graph *graph, const struct instruction *code, u8 **operands)
{
	const struct narrow_reader reader = { &code->insn, operands };
	const struct vneuron_operand *format = &code->insn.dst;
	s64 rows = code->insn.dim[0], columns = code->insn.dim[1];
	struct block block;
	u8 *at = operands[0];

	for (s64 column = 0; column < columns; column += PANEL) {
		for (s64 row = 0; row < rows; row += format->blocks.depth) {
			struct patch patch = { row, column,
					       min_t(s64, rows - row, format->blocks.depth),
					       min_t(s64, columns - column, PANEL) };

			if (patch.rows < format->blocks.depth || patch.columns < PANEL)
				memset(&block, 0, sizeof(block));
			if (code->insn.opcode == RECIPE_QUANTIZE)
				quantize_block(&block, &reader, &patch);
			else
				copy_block(&block, &reader, &patch);
			at = write_block(at, format, &block);
		}
	}
}

static struct packed defer_blocks(struct graph *graph, u8 recipe, const struct narrow *source,
				  u32 dtype, struct vneuron_blocks blocks)
{
	const struct vneuron_operand format = { .dtype = dtype,
						.layout = VNEURON_LAYOUT_BLOCKS,
						.blocks = blocks };
	const s64 *dim = source->codes.shape.dim;
	struct packed packed = { .layout = format.layout,
				 .blocks = blocks,
				 .depth = DIV_ROUND_UP(dim[0], blocks.depth) * blocks.depth };
	struct shape size =
		SHAPE(DIV_ROUND_UP(dim[1], PANEL),
		      /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): scales have a type */
		      vn_panel_length(&format, packed.depth) * 4 / vneuron_dtype_size(dtype));
	struct instruction code;

	packed.matrices = tensor_new(graph, dtype, &size, NULL, STORAGE_CONSTANT);
	packed.matrices.shape.rank = 0;
	code = narrow_recipe(graph, recipe, packed.matrices.storage, source);
	code.insn.dst = format;
	contents_defer(graph, &code, make_blocks);
	return packed;
}

u32 block_depth_for(const struct narrow *quantized)
{
	s64 rows = round_up(quantized->codes.shape.dim[0], UNIT);
	s64 block = quantized->block[0] < quantized->codes.shape.dim[0] ? quantized->block[0] :
									  rows;
	u32 depth = VNEURON_MAX_BLOCK;

	/* The deepest that needs no more padding than a unit does. */
	while (depth && (block % depth || rows % depth))
		depth -= UNIT;
	return depth;
}

struct packed pack_blocks(struct graph *graph, const struct narrow *quantized)
{
	int usual = quantized->codes.dtype == VNEURON_DTYPE_INT8 ? 0 : 1 << (quantized->bits - 1);

	return defer_blocks(graph, RECIPE_PACK_BLOCKS, quantized, quantized->scales.dtype,
			    (struct vneuron_blocks){ block_depth_for(quantized), quantized->bits,
						     quantized->zero_points.storage ||
							     quantized->zero_point != usual });
}

/* The scales are bfloat16, which has the range of any weight. The codes make up for its few digits. */
struct packed quantize_blocks(struct graph *graph, const struct tensor *reals, u32 bits)
{
	return defer_blocks(graph, RECIPE_QUANTIZE, &(struct narrow){ *reals },
			    VNEURON_DTYPE_BFLOAT16, (struct vneuron_blocks){ UNIT, bits });
}
