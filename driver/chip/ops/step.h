/* SPDX-License-Identifier: MIT */
/* A step is an instruction that has passed the verifier and been cut into tiles. */
#ifndef VN_STEP_H
#define VN_STEP_H

#include "chip/ops/worker.h"

#define VN_LAYOUTS (BIT_ULL(VNEURON_LAYOUT_BLOCKS + 1) - 1)

/**
 * struct vn_step - a verified instruction
 * @insn: in memory that no client can reach
 * @tiles: independent pieces, at least one, which any threads may run in any order
 * @flops: arithmetic operations, for the counters
 * @max_claim: the most tiles that a thread should take at once
 * @tile_rows: rows of the output in one tile, as the opcode counts rows
 * @tile_columns: likewise, where the opcode splits rows
 */
struct vn_step {
	const struct vneuron_instruction *insn;
	u64 tiles;
	u64 flops;
	u32 max_claim;
	u32 tile_rows;
	u32 tile_columns;
};

/* A bit for each opcode that the chip runs. */
u64 vn_opcodes(void);

/* An accepted step stays inside slots of the given sizes, whatever they hold. */
enum vneuron_reject vn_step_prepare(struct vn_step *step, const struct vneuron_instruction *insn,
				    const u64 *slot_sizes, u32 slot_count);

/* Returns 0, -ERANGE for an index out of range, or -EINTR if the worker was told to stop. */
int vn_step_run(const struct vn_step *step, struct vn_worker *worker, u64 first_tile, u64 count);

#endif
