// SPDX-License-Identifier: MIT
/*
 * Runs the deepest instruction of each opcode that has a depth, laid out to be slow, on the only
 * thread. Prints the longest that it made these wait: another core's inference,
 * that core's timeout, that core's reset, and its own reset.
 */
#include <unistd.h>

#include "fuzz.h"
#include "lib/programs.h"
#include "libvneuron/vneuron.h"

#define DEPTH VNEURON_MAX_DEPTH
#define SIDE 2048 /* of a window that deep */
#define SLOT_SIZE (1ULL << 30)
#define EXTENT (1U << 22)

#define RESULTS SLOT_OUTPUT
#define INDICES SLOT_INPUT /* which are harmless as floats */
#define TIMEOUT_MS 10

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
		.param.attention = { .width = 32, .first = INT32_MIN, .last = INT32_MAX },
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

enum { HOG, NEIGHBOUR };
enum { INFERENCE, TIMEOUT, RESET, OWN_RESET, WAITS };

static struct vneuron *machine;
static struct vneuron_tensor *inputs[2], *outputs[2];
static u64 longest_ns[WAITS];

static void make_tensors(unsigned int core, u64 size)
{
	u32 *words;

	must(!vneuron_tensor_alloc(machine, core, VNEURON_ON_DEVICE, size, &inputs[core]));
	must(!vneuron_tensor_alloc(machine, core, VNEURON_ON_DEVICE, size, &outputs[core]));
	words = vneuron_tensor_data(inputs[core]);
	for (u64 i = 0; i < size / sizeof(u32); i++)
		words[i] = random_below(EXTENT);
}

static struct vneuron_model *load(unsigned int core, struct program program, u32 timeout_ms)
{
	struct vn_blob file = make_vneff(program);
	struct vneuron_model *model;

	must(!vneuron_model_load(machine, core, file.data, file.size, &model));
	free(file.data);
	vneuron_model_set_timeout(model, timeout_ms);
	return model;
}

static struct vneuron_job *start(unsigned int core, struct vneuron_model *model)
{
	struct vneuron_job *job;

	must(!vneuron_submit(model, &inputs[core], &outputs[core], &job));
	return job;
}

static void note_wait(int kind, u64 due_ns)
{
	u64 now_ns = vn_clock_ns(CLOCK_MONOTONIC);

	longest_ns[kind] = max(longest_ns[kind], now_ns - min(due_ns, now_ns));
}

static void time_neighbour(int kind, struct program program, u32 timeout_ms, int expected)
{
	struct vneuron_model *model = load(NEIGHBOUR, program, timeout_ms);
	u64 due_ns = vn_clock_ns(CLOCK_MONOTONIC) + timeout_ms * NSEC_PER_MSEC;
	struct vneuron_job *job = start(NEIGHBOUR, model);

	must(kind != RESET || !vneuron_reset_core(machine, NEIGHBOUR));
	must(vneuron_wait(job, VNEURON_WAIT_FOREVER, NULL) == expected);
	note_wait(kind, due_ns);
	vneuron_model_unload(model);
}

static void time_beside(const struct vneuron_instruction *insn)
{
	struct program program = { { *insn, *insn }, 2 };
	struct vneuron_model *model;
	struct vneuron_job *job;
	u64 due_ns;

	program.slot_sizes[INDICES] = program.slot_sizes[RESULTS] = SLOT_SIZE;
	model = load(HOG, program, UINT32_MAX);
	job = start(HOG, model);
	usleep(2000);
	time_neighbour(INFERENCE, doubling_program(), 0, 0);
	time_neighbour(TIMEOUT, endless_program(), TIMEOUT_MS, -ETIMEDOUT);
	time_neighbour(RESET, endless_program(), 0, -ECANCELED);
	due_ns = vn_clock_ns(CLOCK_MONOTONIC);
	must(!vneuron_reset_core(machine, HOG));
	/* The shorter ones have ended by themselves. */
	vneuron_wait(job, VNEURON_WAIT_FOREVER, NULL);
	note_wait(OWN_RESET, due_ns);
	vneuron_model_unload(model);
}

int main(void)
{
	static const char *const names[WAITS] = { "a neighbour's inference", "its timeout",
						  "its reset", "the slow core's own reset" };

	use_private_machine();
	must(!vneuron_open(&machine));
	must(!vneuron_claim(machine, (unsigned int[]){ HOG, NEIGHBOUR }, 2));
	make_tensors(HOG, SLOT_SIZE);
	make_tensors(NEIGHBOUR, BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(deepest); i++)
		time_beside(&deepest[i]);
	for (int kind = 0; kind < WAITS; kind++)
		printf("%s waited %.1f ms\n", names[kind],
		       (double)longest_ns[kind] / NSEC_PER_MSEC);
	return 0;
}
