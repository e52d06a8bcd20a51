/* SPDX-License-Identifier: MIT */
#ifndef TEST_MUTATE_INSTRUCTION_H
#define TEST_MUTATE_INSTRUCTION_H

#include "common/util.h"
#include "vneuron_isa.h"

/* The destination is number 0. */
static inline struct vneuron_operand *operand_of(struct vneuron_instruction *insn, u32 number)
{
	return number ? &insn->src[number - 1] : &insn->dst;
}

/* Makes one change that the verifier has a fair chance of accepting. */
void mutate_instruction(struct vneuron_instruction *insn);

#endif
