// SPDX-License-Identifier: MIT
/*
 * Times one tile of the deepest instruction of each opcode that has a depth, laid out to be slow.
 * That is how long a thread can be kept from another core's work.
 */
#include "chip/ops/step.h"
#include "fuzz.h"

#define DEPTH VNEURON_MAX_DEPTH
#define SIDE 2048 /* of a window that deep */
#define SLOT_SIZE (1ULL << 30)
#define EXTENT (1U << 22)

enum {
	RESULTS,
	INDICES, /* which are harmless as floats */
	SLOTS
};

#define OPERAND(in, type, ...)                                                         \
	{                                                                              \
		.slot = (in), .dtype = VNEURON_DTYPE_##type, .stride = { __VA_ARGS__ } \
	}
#define WINDOW                                                              \
	{                                                                   \
		.input = SIDE + 5, .size = SIDE, .stride = 1, .dilation = 1 \
	}

static const struct vneuron_instruction deepest[] = {
	{
		.opcode = VNEURON_OP_REDUCE,
		.function = VNEURON_FN_MAX,
		.rank = 2,
		.dim = { 8, DEPTH },
		.dst = OPERAND(RESULTS, FLOAT32, 1),
		.src[0] = OPERAND(INDICES, FLOAT16, 1, 127),
	},
	{
		.opcode = VNEURON_OP_NORMALIZE,
		.function = VNEURON_NORM_SOFTMAX,
		.rank = 1,
		.dim = { DEPTH },
		.dst = OPERAND(RESULTS, FLOAT32, 1),
		.src[0] = OPERAND(INDICES, FLOAT32, 1),
	},
	{
		.opcode = VNEURON_OP_MATMUL,
		.rank = 5,
		.dim = { 1, 1, 6, 128, DEPTH },
		.dst = OPERAND(RESULTS, FLOAT32, 0, 0, 128, 1),
		.src[0] = OPERAND(INDICES, FLOAT32, 0, 0, 1 << 20, 32),
		.src[1] = OPERAND(INDICES, FLOAT32, 0, 0, 32, 1 << 20),
	},
	{
		.opcode = VNEURON_OP_CONV,
		.rank = 6,
		.dim = { 1, 6, 1, 1, 64, 1 },
		.param.conv.window = { WINDOW, WINDOW },
		.dst = OPERAND(RESULTS, FLOAT32, 64, 1),
		.src[0] = OPERAND(INDICES, FLOAT32, 0, 16, 1 << 16, 1),
		.src[1] = { .slot = INDICES,
			    .dtype = VNEURON_DTYPE_FLOAT32,
			    .layout = VNEURON_LAYOUT_PANELS },
	},
	{
		.opcode = VNEURON_OP_ATTENTION,
		.rank = 6,
		.dim = { 1, 1, 1, 6, DEPTH, 32 },
		.param.attention = { .width = 32, .first = S32_MIN, .last = S32_MAX },
		.dst = OPERAND(RESULTS, FLOAT32, 0, 0, 0, 32, 1),
		.src[0] = OPERAND(INDICES, FLOAT32, 0, 0, 0, 32, 1),
		.src[1] = OPERAND(INDICES, FLOAT32, 0, 0, 1 << 20, 32),
		.src[2] = OPERAND(INDICES, FLOAT32, 0, 0, 32, 1 << 20),
	},
	{
		.opcode = VNEURON_OP_POOL,
		.function = VNEURON_FN_MAX,
		.rank = 4,
		.dim = { 1, 1, 1, 1 },
		.param.pool = { WINDOW, WINDOW },
		.dst = OPERAND(RESULTS, FLOAT32, 0, 0, 0, 1),
		.src[0] = OPERAND(INDICES, FLOAT32, 0, 16, 1 << 16, 1),
	},
	{
		.opcode = VNEURON_OP_SCATTER,
		.function = VNEURON_FN_MAX,
		.rank = 2,
		.dim = { 8, DEPTH },
		.param.gather = { .extent = EXTENT, .stride = 64 },
		.dst = OPERAND(RESULTS, FLOAT16, 1 << 25, 0),
		.src[0] = OPERAND(INDICES, FLOAT16, 1 << 25, 64),
		.src[1] = OPERAND(INDICES, INT32, 0, 1),
	},
};

static u8 *new_slot(void)
{
	u32 *words = map_small_pages(SLOT_SIZE);

	for (u64 i = 0; i < SLOT_SIZE / sizeof(u32); i++)
		words[i] = random_below(EXTENT);
	return (u8 *)words;
}

static void time_tile(const struct vneuron_instruction *insn, struct vn_worker *worker)
{
	const u64 sizes[SLOTS] = { SLOT_SIZE, SLOT_SIZE };
	struct vn_step step;
	u64 began_ns;

	must(!vn_step_prepare(&step, insn, sizes, SLOTS));
	began_ns = vn_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	must(!vn_step_run(&step, worker, 0, 1));
	printf("%s, opcode %u: the deepest tile took %llu ms\n", worker->kernels->name,
	       insn->opcode, (vn_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) / NSEC_PER_MSEC);
}

int main(void)
{
	static _Alignas(64) u8 scratch[VN_SCRATCH_SIZE];
	const struct vn_kernels *sets[] = { &vn_plain_kernels, vn_kernels_select(NULL) };
	u8 *slots[SLOTS] = { new_slot(), new_slot() };

	for (size_t set = 0; set < ARRAY_SIZE(sets); set++)
		for (size_t i = 0; i < ARRAY_SIZE(deepest); i++)
			time_tile(&deepest[i], &(struct vn_worker){ sets[set], 0, scratch, slots });
	return 0;
}
