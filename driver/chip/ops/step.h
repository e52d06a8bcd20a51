/* SPDX-License-Identifier: MIT */
/* A step is an instruction that has passed the verifier and been cut into tiles. */
#ifndef VN_STEP_H
#define VN_STEP_H

#include "chip/ops/worker.h"

#define VN_OPCODES (BIT_ULL(VNEURON_OP_ATTENTION + 1) - BIT_ULL(VNEURON_OP_COPY))
#define VN_LAYOUTS (BIT_ULL(VNEURON_LAYOUT_BLOCKS + 1) - 1)

struct vn_step {
	const struct vneuron_instruction *insn; /* in memory that no client can reach */
	u64 tiles;	  /* independent pieces, at least one, for any threads in any order */
	u64 flops;	  /* arithmetic operations, for the counters */
	u32 max_claim;	  /* the most tiles that a thread should take at once */
	u32 tile_rows;	  /* of the output, as the opcode counts rows */
	u32 tile_columns; /* likewise, where the opcode splits rows */
};

/* An accepted step stays inside slots of the given sizes, whatever they hold. */
enum vneuron_reject vn_step_prepare(struct vn_step *step, const struct vneuron_instruction *insn,
				    const u64 *slot_sizes, u32 slot_count);

/* Returns 0, -ERANGE for an index out of range, or -EINTR if the worker was told to stop. */
int vn_step_run(const struct vn_step *step, struct vn_worker *worker, u64 first_tile, u64 count);

#endif
