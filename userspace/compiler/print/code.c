// SPDX-License-Identifier: MIT
#include <string.h>

#include "compiler/print/print.h"
#include "model/names.h"

static const char *port_name(const struct graph *graph, const struct storage *storage)
{
	u32 index = storage->slot - VNEFF_FIRST_TENSOR_SLOT;

	if (index < graph->port_count)
		return graph->ports[index].name;
	return graph->states[index - graph->port_count].input.name;
}

/* Scratch that has no place yet is numbered as it first appears. */
static void print_place(const struct graph *graph, const struct instruction *code, int index,
			u32 *count)
{
	struct storage *storage = code->storage[index];
	u64 offset = index ? code->insn.src[index - 1].offset : code->insn.dst.offset;

	if (storage->kind == STORAGE_SCRATCH && !storage->number)
		storage->number = ++*count;
	if (storage->kind == STORAGE_CONSTANT)
		fputs("constant", stdout);
	else if (storage->kind == STORAGE_PORT)
		print_quoted("", port_name(graph, storage));
	else if (storage->placed)
		fputs("scratch", stdout);
	else
		printf("t%u", storage->number);
	if (offset)
		printf("+%llu", offset);
}

static void print_operand(const struct graph *graph, struct instruction *code, int index,
			  u32 *count)
{
	const struct vneuron_operand *operand = operand_at(&code->insn, index);
	int rank = VNEURON_MAX_RANK;

	if (!code->storage[index]) {
		putchar('-');
		return;
	}
	print_place(graph, code, index, count);
	printf(":%s(", vn_dtype_name(operand->dtype));
	while (rank > 1 && !operand->stride[rank - 1])
		rank--;
	for (int axis = 0; axis < rank; axis++)
		printf("%s%d", axis ? "," : "", operand->stride[axis]);
	if (operand->layout == VNEURON_LAYOUT_BLOCKS)
		printf(",blocks of %u %u-bit codes%s", operand->blocks.depth, operand->blocks.bits,
		       operand->blocks.has_zero_points ? " and a zero point" : "");
	else if (operand->layout)
		fputs(",panels", stdout);
	putchar(')');
}

static void print_bits(const char *name, u32 bits, float usual)
{
	float real;

	memcpy(&real, &bits, sizeof(real));
	print_real(name, real, usual);
}

static void print_scalars(const struct vneuron_scalars *scalars)
{
	print_bits("alpha", scalars->alpha, 0);
	print_bits("beta", scalars->beta, 0);
}

static void print_epilogue(const struct vneuron_epilogue *epilogue)
{
	print_bits("scale", epilogue->scale, 1);
	print_scalars(&epilogue->scalars);
}

static void print_steps(const struct vneuron_byte_conv *param)
{
	print_bits("low", param->steps.alpha, 0);
	print_bits("high", param->steps.beta, 0);
	print_bits("residual-zero", param->residual_zero, 0);
	print_bits("residual-scale", param->residual_scale, 1);
}

static void print_parameters(const struct vneuron_instruction *insn)
{
	switch (insn->opcode) {
	case VNEURON_OP_GATHER:
	case VNEURON_OP_SCATTER:
		printf(" extent=%u stride=%d", insn->param.gather.extent,
		       insn->param.gather.stride);
		break;
	case VNEURON_OP_MATMUL:
		print_epilogue(&insn->param.matmul);
		break;
	case VNEURON_OP_ATTENTION:
		printf(" width=%u", insn->param.attention.width);
		print_band(
			(struct band){ insn->param.attention.first, insn->param.attention.last });
		print_bits("scale", insn->param.attention.scale, 1);
		print_bits("cap", insn->param.attention.cap, 0);
		break;
	case VNEURON_OP_CONV:
	case VNEURON_OP_DEPTHWISE:
		print_window(insn->param.conv.window);
		print_epilogue(&insn->param.conv.epilogue);
		if (insn->flags == VNEURON_DOT_BYTES)
			print_steps(&insn->param.byte_conv);
		print_bits("zero-point", insn->param.byte_conv.zero_point, 0);
		break;
	case VNEURON_OP_POOL:
		print_window(insn->param.pool);
		break;
	case VNEURON_OP_SPREAD:
	case VNEURON_OP_COLLECT:
		printf(" tile=%u", insn->param.winograd.tile);
		print_scalars(&insn->param.winograd.scalars);
		break;
	default:
		print_scalars(&insn->param.scalars);
	}
}

static void print_instruction(const struct graph *graph, struct instruction *code, u32 *count)
{
	static const char *const flags[] = { "", " in bytes", " in float16", " in bfloat16",
					     " of bytes" };
	const struct vneuron_instruction *insn = &code->insn;
	const char *function = insn->opcode == VNEURON_OP_NORMALIZE ||
					       insn->opcode == VNEURON_OP_ATTENTION ?
				       vn_norm_name(insn->function) :
				       vn_function_name(insn->function);
	int operands = OPERAND_COUNT;

	printf("%s%s%s [", vn_opcode_name(insn->opcode), *function ? " " : "", function);
	for (int axis = 0; axis < insn->rank; axis++)
		printf("%s%u", axis ? "," : "", insn->dim[axis]);
	fputs("] ", stdout);
	while (!code->storage[operands - 1])
		operands--;
	print_operand(graph, code, 0, count);
	for (int i = 1; i < operands; i++) {
		fputs(i == 1 ? " <- " : ", ", stdout);
		print_operand(graph, code, i, count);
	}
	print_parameters(insn);
	fputs(flags[insn->flags], stdout);
}

void print_code(struct graph *graph)
{
	u32 count = 0;
	int depth = 0;

	for (struct instruction *code = graph->code; code; code = code->next) {
		print_indent(&depth, code->mark);
		if (code->collective) {
			printf("%s ", vn_collective_name(code->collective->step.kind));
			print_place(graph, code, 0, &count);
			fputs(" <- ", stdout);
		} else if (code->mark) {
			fputs(mark_text(code->mark), stdout);
		} else {
			print_instruction(graph, code, &count);
		}
		if (code->mark && code->storage[1])
			print_place(graph, code, 1, &count);
		print_label(code->label);
	}
}
