// SPDX-License-Identifier: MIT
#include "compiler/lowering/rows.h"

/* Bytes that stay in a core's cache beside the rows. More would be read anew for each few of those. */
#define CACHED_WEIGHTS (256 << 10)
#define MATMUL_ROWS 2

static u64 span_of(const struct vneuron_instruction *insn, int first, int end)
{
	u64 volume = 1;

	for (int axis = first; axis < end; axis++)
		volume *= insn->dim[axis];
	return volume;
}

static struct vneuron_window *window_of(struct vneuron_instruction *insn)
{
	return insn->opcode == VNEURON_OP_POOL ? insn->param.pool : insn->param.conv.window;
}

static void set_pitches(struct rows *rows, struct vneuron_instruction *insn, u32 operands)
{
	rows->count = insn->dim[rows->axis];
	for (int i = 0; i < OPERAND_COUNT; i++)
		if (operands & BIT(i))
			rows->pitch[i] = (s64)operand_at(insn, i)->stride[rows->axis] *
					 vneuron_dtype_size(operand_at(insn, i)->dtype);
}

#define RESULT_AND_ROWS (BIT(0) | BIT(1 + IN_LEFT) | BIT(1 + IN_RESIDUAL))

/* Those of a batch are its images. */
static struct rows rows_of_images(struct vneuron_instruction *insn)
{
	const struct vneuron_window *window = window_of(insn);
	bool is_conv = insn->opcode == VNEURON_OP_CONV;
	struct rows rows = { .axis = insn->dim[0] == 1, .has_weights = true };

	set_pitches(&rows, insn, RESULT_AND_ROWS);
	/* There the result and the residual are matrices, with a row for each pixel. */
	for (int i = 0; is_conv && i < OPERAND_COUNT; i += 1 + IN_RESIDUAL)
		rows.pitch[i] = (s64)span_of(insn, rows.axis + 1, 3) *
				operand_at(insn, i)->stride[0] *
				vneuron_dtype_size(operand_at(insn, i)->dtype);
	rows.source_volume = (u64)insn->dim[0] * window[0].input * window[1].input * insn->dim[3] *
			     (is_conv ? insn->dim[5] : 1);
	rows.volume = max(rows.source_volume, span_of(insn, 0, 4 + is_conv));
	if (!rows.axis)
		return rows;
	rows.window = window[0];
	/* Every row must see some of the image. */
	if (window->pad >= window->size || window->dilation != 1 ||
	    (rows.count - 1) * window->stride - window->pad >= window->input)
		rows.count = 0;
	return rows;
}

struct rows rows_of(struct instruction *code)
{
	struct vneuron_instruction *insn = &code->insn;
	struct rows rows = { .volume = span_of(insn, 0, insn->rank) };

	rows.source_volume = rows.volume;
	switch (insn->opcode) {
	case VNEURON_OP_ELEMENTWISE:
		set_pitches(&rows, insn, ~0U);
		return rows;
	case VNEURON_OP_COPY:
	case VNEURON_OP_REDUCE:
	case VNEURON_OP_NORMALIZE:
		set_pitches(&rows, insn, BIT(0) | BIT(1));
		/* Or several strips would read the same lines of memory. */
		if (!goes_in_step(code, &rows, 1) ||
		    (insn->rank == 1 && insn->opcode != VNEURON_OP_COPY))
			rows.count = 0;
		return rows;
	case VNEURON_OP_MATMUL:
		rows = (struct rows){ MATMUL_ROWS,
				      .source_volume = (u64)insn->dim[2] * insn->dim[4],
				      .has_weights = true };
		rows.volume = max(rows.source_volume, span_of(insn, 2, 4));
		if (span_of(insn, 0, MATMUL_ROWS) == 1 && insn->src[IN_RIGHT].layout)
			set_pitches(&rows, insn, RESULT_AND_ROWS);
		break;
	case VNEURON_OP_CONV:
	case VNEURON_OP_DEPTHWISE:
	case VNEURON_OP_POOL:
		rows = rows_of_images(insn);
		break;
	default:
		return rows;
	}
	if (code->storage[1 + IN_RIGHT] && code->storage[1 + IN_RIGHT]->size > CACHED_WEIGHTS)
		rows.count = 0;
	return rows;
}

/* The verifier has seen that the last row ends inside the storage, and so each does inside its share. */
bool goes_in_step(struct instruction *code, const struct rows *rows, int index)
{
	bool slides = index == 1 && rows->window.size;
	s64 count = slides ? rows->window.input : rows->count;

	for (int axis = 0; axis < VNEURON_MAX_RANK; axis++)
		if (operand_at(&code->insn, index)->stride[axis] < 0)
			return false;
	return (!slides || count == rows->count * rows->window.stride) &&
	       (u64)(rows->pitch[index] * count) == code->storage[index]->size;
}

void keep_rows(struct instruction *code, const struct rows *rows, s64 first, s64 end)
{
	const struct vneuron_window *whole = &rows->window;
	struct vneuron_window *window = window_of(&code->insn);
	s64 top = first * whole->stride - whole->pad, start = max(top, 0LL);

	code->insn.dim[rows->axis] = end - first;
	for (int i = 0; i < OPERAND_COUNT; i++)
		operand_at(&code->insn, i)->offset += (i == 1 && whole->size ? start : first) *
						      rows->pitch[i];
	if (!whole->size)
		return;
	window->pad = start - top;
	window->input = min_t(s64, whole->input,
			      (end - 1) * whole->stride - whole->pad + whole->size) -
			start;
}
