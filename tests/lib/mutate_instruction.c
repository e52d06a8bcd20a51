// SPDX-License-Identifier: MIT
#include "mutate_instruction.h"

#include "random.h"

#define OPERANDS (VNEURON_MAX_SOURCES + 1)

/* Most of the words that are zero have to be. */
static void vary_one(u32 *words, u32 count)
{
	u32 *word = &words[random_below(count)];

	while (!*word && random_below(8))
		word = &words[random_below(count)];
	*word = vary((s32)*word);
}

static void retype(struct vneuron_instruction *insn, u8 from)
{
	u8 to = 1 + random_below(VNEURON_DTYPE_BOOL);

	for (u32 i = 0; from && i < OPERANDS; i++)
		if (operand_of(insn, i)->dtype == from)
			operand_of(insn, i)->dtype = to;
}

void mutate_instruction(struct vneuron_instruction *insn)
{
	struct vneuron_operand *operand = operand_of(insn, random_below(OPERANDS));

	switch (random_below(14)) {
	case 0:
		/* Each 64 numbers are for one count of sources. */
		insn->function = (random_below(4) ? insn->function / 64 : random_below(4)) * 64 +
				 random_below(24);
		break;
	case 1:
		operand->dtype = random_below(VNEURON_DTYPE_BOOL + 1);
		break;
	case 2:
		retype(insn, operand->dtype);
		break;
	case 3:
		operand->slot = random_below(OPERANDS);
		break;
	case 4:
		*operand = random_below(3) ? *operand_of(insn, random_below(OPERANDS)) :
					     (struct vneuron_operand){};
		break;
	case 5:
	case 6:
		vary_one((u32 *)operand->stride, VNEURON_MAX_RANK);
		break;
	case 7:
	case 8:
		vary_one(insn->param.raw, ARRAY_SIZE(insn->param.raw));
		break;
	case 9:
		operand->layout = random_below(VNEURON_LAYOUT_BLOCKS + 1);
		insn->flags = random_below(2) ? insn->flags : random_below(VNEURON_DOT_BYTES + 1);
		break;
	case 10:
		insn->src[1].blocks = (struct vneuron_blocks){
			VNEURON_BLOCK_UNIT * random_below(10), 4 * random_below(3), random_below(2)
		};
		break;
	default:
		vary_one(insn->dim, VNEURON_MAX_RANK);
	}
}
