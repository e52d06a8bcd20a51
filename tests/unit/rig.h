/* SPDX-License-Identifier: MIT */
/*
 * A rig holds one instruction. Each operand has a slot of its own, of exactly the
 * size that it needs, so that ASan sees any access outside it.
 */
#ifndef VN_RIG_H
#define VN_RIG_H

#include "chip/ops/step.h"
#include "suite.h"

enum { DST, SRC0, SRC1, SRC2, SRC3, OPERANDS };

/* A table that is gathered from has one axis more than the instruction. */
#define MAX_AXES (VNEURON_MAX_RANK + 1)

/* The first 0 ends it. */
struct shape {
	u32 dim[MAX_AXES + 1];
};

#define SHAPE(...) ((struct shape){ { __VA_ARGS__ } })

/* What an operand's layout must be, beyond strided. */
enum packing { FREE, PACKED, PANELS, BLOCKS };

struct tensor {
	struct shape shape;
	s32 stride[MAX_AXES];
	u64 count;
};

/**
 * struct rig - an instruction and its memory
 * @scramble: gives new operands random strides (permuted, padded, negative and,
 *	for sources, zero) in place of dense ones
 * @blocks: for an operand that is in those
 */
struct rig {
	struct vneuron_instruction insn;
	struct tensor tensors[OPERANDS];
	u8 *slots[OPERANDS];
	u64 sizes[OPERANDS];
	bool scramble;
	struct vneuron_blocks blocks;
};

/* The very one that TEST_ISA names, or without that the best. */
const struct vn_kernels *tested_set(void);

/* The caller builds with dense operands in round 0, and with scrambled ones in the rest. */
#define for_each_layout(round) for (int round = 0; (round) < 6; (round)++)

u32 shape_rank(struct shape shape);
u32 bits_of(float value);
float float_of(u32 bits);

void rig_init(struct rig *rig, u32 opcode, u32 function, struct shape shape, bool scramble);
void rig_fini(struct rig *rig);
struct vneuron_operand *rig_operand(struct rig *rig, int which);
/* Gives an operand its slot: float32 and panels in [-1, 1), and else random bits. */
void rig_add(struct rig *rig, int which, u32 dtype, struct shape shape, enum packing packing);
/* Those of an operand in blocks: all to @scale, or with 0 at random. */
void rig_set_scales(struct rig *rig, int which, float scale);

/* Elements are numbered in row-major order, whatever their layout. */
void *rig_element(struct rig *rig, int which, u64 number);
float *rig_float(struct rig *rig, int which, u64 number);
s64 rig_integer(struct rig *rig, int which, u64 number);
void rig_set_integer(struct rig *rig, int which, u64 number, s64 value);
/* An operand of floating point, dense and widened. The caller frees it. */
double *rig_doubles(struct rig *rig, int which);

enum vneuron_reject rig_prepare(struct rig *rig, struct vn_step *step);
/* The scratch starts out full of @leftover. */
struct vn_worker rig_worker(struct rig *rig, const struct vn_kernels *kernels, u8 leftover);
/* Runs every tile in order, and returns the first error. */
int rig_try(struct rig *rig, const struct vn_kernels *kernels);
/*
 * Runs the instruction, and checks what holds for all of them: no slot could be
 * smaller, only the destination's elements change, and no byte depends on the order of
 * the tiles, the size of the cache, or what the destination and scratch held before.
 */
void rig_run(struct rig *rig, const struct vn_kernels *kernels);
/* NaN must give NaN, and an infinity the same infinity. */
void rig_expect(struct rig *rig, u64 number, double expected, double tolerance);

#endif
