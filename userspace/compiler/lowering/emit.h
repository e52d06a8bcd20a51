/* SPDX-License-Identifier: MIT */
/*
 * From tensors to instructions. An instruction's dimensions are some loops,
 * whose order does not matter, and then the inner axes that its opcode names.
 */
#ifndef VN_EMIT_H
#define VN_EMIT_H

#include "compiler/graph/graph.h"

struct operand {
	struct storage *storage; /* NULL if absent */
	u8 dtype;
	u8 layout;
	struct vneuron_blocks blocks;
	bool looped;
	s64 offset;
	s64 loop_stride[MAX_RANK];
	int inner_rank;
	s64 inner_stride[MAX_RANK];
};

struct nest {
	struct vneuron_instruction insn; /* the opcode, function and parameters */
	struct shape loops;
	struct shape inner;
	int fixed_loops; /* how many loops the opcode takes, if it is particular */
	struct operand operand[OPERAND_COUNT];
};

/* The last @inner_rank axes of @tensor are inner, and those before them follow the loops. */
struct operand looped_operand(const struct tensor *tensor, int inner_rank);
/* All of @tensor's axes are inner. */
struct operand inner_operand(const struct tensor *tensor);

static inline struct operand in_panels(struct operand operand)
{
	operand.layout = vneuron_dtype_size(operand.dtype) == sizeof(u16) ?
				 VNEURON_LAYOUT_HALF_PANELS :
				 VNEURON_LAYOUT_PANELS;
	return operand;
}

/*
 * Merges loops, and unrolls those that do not fit one instruction. If the
 * destination is a constant, the instructions become its recipe, for the chip's
 * plain kernels: so folding has no second idea of what an operator means.
 */
void emit(struct graph *graph, struct nest *nest);

/* @flag is in the scratch, or NULL for MARK_END. */
void emit_mark(struct graph *graph, enum mark mark, const struct tensor *flag);

/* Both are whole storages in the scratch. */
void emit_collective(struct graph *graph, const struct collective *collective,
		     const struct tensor *result, const struct tensor *source);

/* Fails for a stride that an instruction cannot hold. */
s32 narrow_stride(struct graph *graph, s64 stride);
/* A stable sort of @axes, by falling size of stride[axis]. */
void sort_axes_by_stride(int *axes, int count, const s64 *stride);

static inline u32 bits_of(float real)
{
	union {
		float real;
		u32 bits;
	} value = { real };

	return value.bits;
}

#endif
