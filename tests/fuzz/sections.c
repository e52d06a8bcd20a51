// SPDX-License-Identifier: MIT
/*
 * Usage: sections SECONDS FILE...
 *
 * Searches for the FPU section that takes the most CPU time, for each opcode and instruction
 * set, starting from the instructions in the files. It keeps each mutation that makes a
 * section longer. The slots are far larger than the caches, and in small pages, as the
 * module's are. Each holds another kind of awkward value.
 */
#include "chip/ops/step.h"
#include "common/atomic.h"
#include "fuzz.h"
#include "lib/mutate_instruction.h"

#define SLOT_SIZE (256ULL << 20)
#define SLACK (16U << 20)
#define SECTIONS 3
#define LIMIT_US 1000

enum { RESULTS, ZEROES, ANY_BITS, HUGE_FLOATS, TINY_FLOATS, INDICES, SLOTS };

static u8 *slots[SLOTS];
static struct vneuron_instruction *seeds;
static u32 seed_count;

static u32 word_for(u32 slot, u64 index)
{
	u32 bits = random_below(UINT32_MAX);

	switch (slot) {
	case ANY_BITS:
		return bits;
	case HUGE_FLOATS:
		return (bits | 0x7e000000) & ~BIT(23);
	case TINY_FLOATS:
		return bits & 0x81ffffff;
	case INDICES:
		return index % 2 ? 0 : bits % 1024;
	default:
		return 0;
	}
}

static void fill_slots(void)
{
	for (u32 slot = 0; slot < SLOTS; slot++) {
		u32 *words = map_small_pages(SLOT_SIZE + SLACK);

		for (u64 i = 0; i < (SLOT_SIZE + SLACK) / sizeof(u32); i++)
			words[i] = word_for(slot, i);
		slots[slot] = (u8 *)words;
	}
}

struct stopwatch {
	u64 began_ns;
	u64 longest_ns;
	u32 sections;
};

static bool lap(void *context)
{
	struct stopwatch *watch = context;
	u64 now = vn_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	watch->longest_ns = max(watch->longest_ns, now - watch->began_ns);
	watch->began_ns = now;
	return ++watch->sections == SECTIONS;
}

/* In another place each time, so that the caches do not hold it. */
static u64 time_once(const struct vn_step *step, const struct vn_kernels *kernels)
{
	static _Alignas(64) u8 scratch[VN_SCRATCH_SIZE];
	u64 count = min_t(u64, step->max_claim, step->tiles);
	struct stopwatch watch = {};
	u8 *places[SLOTS];
	struct vn_worker worker = { kernels, 0, scratch, places, lap, &watch };

	for (u32 slot = 0; slot < SLOTS; slot++)
		places[slot] = slots[slot] + (u64)random_below(SLACK / 64) * 64;
	watch.began_ns = vn_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	vn_step_run(step, &worker, (step->tiles - count) / 2, count);
	lap(&watch);
	return watch.longest_ns;
}

/* The least of several times, as interrupts only ever add. It stops at one below @to_beat. */
static u64 cost_of(struct vneuron_instruction *insn, const struct vn_kernels *kernels, u64 to_beat)
{
	u64 sizes[SLOTS], cost = UINT64_MAX;
	struct vn_step step;

	for (u32 slot = 0; slot < SLOTS; slot++)
		sizes[slot] = SLOT_SIZE;
	insn->dst.slot = RESULTS;
	if (vn_step_prepare(&step, insn, sizes, SLOTS))
		return 0;
	for (int i = 0; i < 3 && cost >= to_beat; i++)
		cost = min(cost, time_once(&step, kernels));
	return cost;
}

/*
 * A host that moves memory about makes pages fault, at microseconds each, which is no cost
 * of the section's. This brings them all back, and leaves the TLB as cold as it can be.
 */
static void touch_every_page(void)
{
	for (u32 slot = 0; slot < SLOTS; slot++)
		for (u64 at = 0; at < SLOT_SIZE + SLACK; at += PAGE)
			WRITE_ONCE(slots[slot][at], slots[slot][at]);
}

static u64 confirmed_cost_of(struct vneuron_instruction *insn, const struct vn_kernels *kernels)
{
	u64 cost = UINT64_MAX;

	for (int i = 0; i < 3; i++) {
		touch_every_page();
		/* Nothing beats that, so it is timed once. */
		cost = min(cost, cost_of(insn, kernels, UINT64_MAX));
	}
	return cost;
}

static void vary_data(struct vneuron_instruction *insn)
{
	struct vneuron_operand *source = &insn->src[random_below(VNEURON_MAX_SOURCES)];

	if (source->dtype)
		source->slot = random_below(SLOTS);
}

/* Returns the cost of the instruction that it ends with. */
static u64 climb(struct vneuron_instruction *insn, const struct vn_kernels *kernels, u32 steps)
{
	u64 cost = 0;

	while (steps--) {
		struct vneuron_instruction mutant = *insn;
		u64 mutant_cost;

		do
			(random_below(6) ? mutate_instruction : vary_data)(&mutant);
		while (random_below(2));
		mutant_cost = cost_of(&mutant, kernels, cost - cost / 16);
		if (mutant_cost && mutant_cost >= cost - cost / 16) {
			*insn = mutant;
			cost = mutant_cost;
		}
	}
	return cost;
}

static void print_instruction(struct vneuron_instruction *insn)
{
	printf("function %u, shape", insn->function);
	for (u32 axis = 0; axis < insn->rank; axis++)
		printf(" %u", insn->dim[axis]);
	for (u32 i = 0; i <= VNEURON_MAX_SOURCES; i++) {
		const struct vneuron_operand *operand = operand_of(insn, i);

		if (operand->dtype)
			printf("; type %u in slot %u by", operand->dtype, operand->slot);
		for (u32 axis = 0; operand->dtype && axis < insn->rank; axis++)
			printf(" %d", operand->stride[axis]);
	}
	putchar('\n');
}

static u64 search(u32 opcode, const struct vn_kernels *kernels, u64 duration_ns)
{
	u64 worst_ns = 0, end_ns = vn_clock_ns(CLOCK_THREAD_CPUTIME_ID) + duration_ns;
	struct vneuron_instruction worst = {};

	while (vn_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
		struct vneuron_instruction insn = worst_ns && !random_below(3) ?
							  worst :
							  seeds[random_below(seed_count)];
		u64 cost = insn.opcode == opcode ? climb(&insn, kernels, 1000) : 0;

		if (cost > worst_ns)
			cost = confirmed_cost_of(&insn, kernels);
		if (cost > worst_ns) {
			worst_ns = cost;
			worst = insn;
		}
	}
	must(worst_ns);
	printf("%s, opcode %u: %llu us: ", kernels->name, opcode, worst_ns / 1000);
	print_instruction(&worst);
	return worst_ns;
}

static void read_seeds(char **paths, int count)
{
	seeds = calloc(count, sizeof(*seeds));
	must(seeds);
	for (int i = 0; i < count; i++) {
		struct vn_blob file;

		must(!vn_file_read(paths[i], &file));
		if (file.size >= sizeof(*seeds))
			memcpy(&seeds[seed_count++], file.data, sizeof(*seeds));
		free(file.data);
	}
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "plain",	   "avx2",	 "avxvnni", "avx512",
					     "avx512vnni", "avx512bf16", "neon",    "neondot" };
	u64 worst_ns = 0, duration_ns;

	must(argc > 2);
	duration_ns = strtoull(argv[1], NULL, 10) * NSEC_PER_SEC;
	read_seeds(argv + 2, argc - 2);
	fill_slots();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct vn_kernels *kernels = vn_kernels_select(names[i]);

		if (!kernels || strcmp(kernels->name, names[i]) != 0)
			continue;
		for (u32 opcode = 0; opcode < 64; opcode++)
			if (VN_OPCODES & BIT_ULL(opcode))
				worst_ns = max(worst_ns, search(opcode, kernels, duration_ns));
	}
	printf("the costliest section took %llu us, of %d allowed\n", worst_ns / 1000, LIMIT_US);
	return worst_ns / 1000 >= LIMIT_US;
}
