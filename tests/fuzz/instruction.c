// SPDX-License-Identifier: MIT
/*
 * The verifier, and the executor behind it. An input is an instruction, a byte that
 * picks the kernels, one that picks a tile, and a pattern for the data.
 *
 * The verifier itself is asked for the lowest offsets and the smallest slots that it
 * would accept, and the instruction runs in exactly those.
 */
#include "chip/ops/step.h"
#include "fuzz.h"
#include "lib/mutate_instruction.h"
#include "slots.h"

#define SLOTS (VNEURON_MAX_SOURCES + 1)
#define LARGEST_SLOT (1ULL << 38)
#define SECTIONS_PER_TILE 3

struct trial {
	struct vneuron_instruction insn;
	u64 sizes[SLOTS];
	struct vn_step step;
	const struct vn_kernels *kernels;
	u8 tile_choice;
	struct input pattern;
};

static bool is_accepted(struct trial *trial)
{
	return !vn_step_prepare(&trial->step, &trial->insn, trial->sizes, SLOTS);
}

/* Lowers @value, which is accepted, to the least multiple of @unit that still is. */
static void lower(struct trial *trial, u64 *value, u64 unit)
{
	u64 low = 0, high = *value / unit;

	while (low < high) {
		/* Most are small. */
		u64 probe = min(low * 16, low + (high - low) / 2);

		*value = probe * unit;
		if (is_accepted(trial))
			high = probe;
		else
			low = probe + 1;
	}
	*value = high * unit;
}

static bool tighten(struct trial *trial)
{
	for (u32 i = 0; i < SLOTS; i++)
		trial->sizes[i] = LARGEST_SLOT;
	/* As it is, an operand with a negative stride would seldom have room before it. */
	for (u32 i = 0; i < SLOTS; i++)
		if (operand_of(&trial->insn, i)->dtype)
			operand_of(&trial->insn, i)->offset += LARGEST_SLOT / 2;
	if (!is_accepted(trial))
		return false;

	for (u32 i = 0; i < SLOTS; i++) {
		struct vneuron_operand *operand = operand_of(&trial->insn, i);

		if (operand->dtype)
			lower(trial, &operand->offset, vneuron_dtype_size(operand->dtype));
	}
	for (u32 i = 0; i < SLOTS; i++)
		lower(trial, &trial->sizes[i], 1);
	must(is_accepted(trial));
	return true;
}

static void check_section_price(const struct vn_worker *worker)
{
	must(VN_SECTION_NS - worker->budget <= VN_DEAREST_NS);
}

struct referee {
	const struct vn_worker *worker;
	u32 sections;
};

static bool has_run_enough(void *context)
{
	struct referee *referee = context;

	check_section_price(referee->worker);
	return ++referee->sections >= SECTIONS_PER_TILE;
}

/* @leftover is what another client's work has left in the scratch. */
static void run(const struct trial *trial, u8 **slots, u8 leftover)
{
	static _Alignas(64) u8 scratch[VN_SCRATCH_SIZE];
	const struct vn_step *step = &trial->step;
	const u64 tiles[] = { 0, step->tiles - 1, step->tiles * trial->tile_choice >> 8 };
	const u32 opcode = trial->insn.opcode;

	memset(scratch, leftover, sizeof(scratch));
	for (u32 i = 0; i < SLOTS; i++)
		slots[i] = slot_new(trial->sizes[i], trial->pattern);
	for (u64 i = 0; i < min_t(u64, step->tiles, ARRAY_SIZE(tiles)); i++) {
		struct vn_worker worker = {
			.kernels = trial->kernels,
			.scratch = scratch,
			.slots = slots,
			.must_stop = has_run_enough,
			.context = &(struct referee){ &worker },
		};
		int err = vn_step_run(step, &worker, tiles[i], 1);

		check_section_price(&worker);
		must(!err || err == -EINTR ||
		     (err == -ERANGE &&
		      (opcode == VNEURON_OP_GATHER || opcode == VNEURON_OP_SCATTER ||
		       opcode == VNEURON_OP_ATTENTION)));
	}
}

static const struct vn_kernels *choose_kernels(u8 choice)
{
	static const char *const names[] = { "plain", "avx2",	 "avx512",
					     "neon",  "avxvnni", "avx512bf16" };

	return vn_kernels_select(names[choice % ARRAY_SIZE(names)]) ?: vn_kernels_select(NULL);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	struct trial trial = { .insn = take(&input, struct vneuron_instruction) };
	u8 *first[SLOTS], *second[SLOTS];

	trial.kernels = choose_kernels(take(&input, u8));
	trial.tile_choice = take(&input, u8);
	trial.pattern = input;
	if (!tighten(&trial))
		return 0;

	must(trial.step.tiles && trial.step.max_claim);
	run(&trial, first, 0xff);
	run(&trial, second, 0x4b);
	for (u32 i = 0; i < SLOTS; i++) {
		must(trial.sizes[i] > SMALL_SLOT || !memcmp(first[i], second[i], trial.sizes[i]));
		slot_free(first[i], trial.sizes[i]);
		slot_free(second[i], trial.sizes[i]);
	}
	return 0;
}

size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t capacity, unsigned int seed)
{
	struct vneuron_instruction insn;
	const size_t head = sizeof(insn);

	seed_random(seed);
	if (size <= head || !random_below(8))
		return LLVMFuzzerMutate(data, size, capacity);
	if (!random_below(5))
		return head + LLVMFuzzerMutate(data + head, size - head, capacity - head);
	memcpy(&insn, data, head);
	mutate_instruction(&insn);
	memcpy(data, &insn, head);
	return size;
}
