// SPDX-License-Identifier: MIT
/*
 * A chain of cheap instructions over large tensors waits for memory, once for each. So it is cut
 * along its outermost axis, and all of it is done for one strip before the next. What passes
 * only from link to link then stays in the cache, and needs only a strip's room.
 *
 * That is right if each link touches the same share of every storage that the chain writes.
 */
#include "compiler/lowering/lowering.h"

/* A few of them fit a core's cache, and one still has a tile for each of several threads. */
#define STRIP_ELEMENTS (1 << 16)
#define MIN_STRIPS 4
#define MAX_STRIPS 256
#define MAX_LINKS 32
/* Small instructions that a chain may let pass, as there are on a vector for each channel. */
#define MAX_PASSED 64

struct chain {
	struct instruction *links[MAX_LINKS];
	u32 count;
	u32 units;  /* into which the outermost axis of every link divides */
	u64 volume; /* of its largest link */
};

static u64 volume_of(const struct instruction *code)
{
	u64 volume = 1;

	for (int axis = 0; axis < code->insn.rank; axis++)
		volume *= code->insn.dim[axis];
	return volume;
}

/* Whether each turn of the outermost axis keeps to its own share of the operand's storage. */
static bool goes_in_step(struct instruction *code, int index)
{
	const struct vneuron_operand *operand = operand_at(&code->insn, index);
	s64 size = vneuron_dtype_size(operand->dtype), reach = (s64)operand->offset;
	s64 pitch = operand->stride[0] * size;

	for (int axis = 1; axis < code->insn.rank; axis++) {
		if (operand->stride[axis] < 0)
			return false;
		reach += (code->insn.dim[axis] - 1LL) * operand->stride[axis] * size;
	}
	return reach < pitch && (u64)pitch * code->insn.dim[0] == code->storage[index]->size;
}

/* Whether its rows are independent, and it would read no line of memory for several strips. */
static bool can_be_cut(struct instruction *code)
{
	u8 opcode = code->insn.opcode;

	return (opcode == VNEURON_OP_ELEMENTWISE ||
		(opcode == VNEURON_OP_COPY && goes_in_step(code, 1)) ||
		(opcode == VNEURON_OP_REDUCE && goes_in_step(code, 1))) &&
	       goes_in_step(code, 0);
}

enum tie {
	APART,
	IN_STEP,
	CROSSED
};

/* The closest, over the storages that one of the two writes and the other touches. */
static enum tie tie_between(struct instruction *a, struct instruction *b)
{
	enum tie tie = APART;

	for (int i = 0; i < OPERAND_COUNT; i++) {
		for (int j = 0; j < OPERAND_COUNT; j++) {
			if ((i && j) || a->storage[i] != b->storage[j])
				continue;
			if (!goes_in_step(a, i) || !goes_in_step(b, j))
				return CROSSED;
			tie = IN_STEP;
		}
	}
	return tie;
}

static enum tie tie_to(const struct chain *chain, struct instruction *code)
{
	enum tie tie = APART;

	for (u32 i = 0; i < chain->count; i++)
		tie = max(tie, tie_between(chain->links[i], code));
	return tie;
}

static u32 greatest_divisor(u32 a, u32 b)
{
	while (b) {
		u32 rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static u32 strips_in(u64 volume)
{
	return min_t(u64, volume / STRIP_ELEMENTS, MAX_STRIPS);
}

static bool add_link(struct chain *chain, struct instruction *code)
{
	u32 units = greatest_divisor(chain->units, code->insn.dim[0]);
	u64 volume = max(chain->volume, volume_of(code));

	if (!can_be_cut(code) || chain->count == MAX_LINKS ||
	    min(units, strips_in(volume)) < MIN_STRIPS)
		return false;
	chain->links[chain->count++] = code;
	chain->units = units;
	chain->volume = volume;
	return true;
}

/* Then a later link may well use both. */
static bool is_like(const struct chain *chain, const struct instruction *code)
{
	return !chain->count || volume_of(code) == chain->volume;
}

/* Takes the chain that starts at *@place out of the code. Returns where it then belongs. */
static struct instruction **take_chain(struct chain *chain, struct instruction **place)
{
	u32 passed = 0;

	while (*place && !(*place)->mark) {
		struct instruction *code = *place;
		enum tie tie = tie_to(chain, code);

		if (chain->count && tie == APART && volume_of(code) < STRIP_ELEMENTS &&
		    passed++ < MAX_PASSED)
			place = &code->next;
		else if ((tie == IN_STEP || (tie == APART && is_like(chain, code))) &&
			 add_link(chain, code))
			*place = code->next;
		else
			break;
	}
	return place;
}

static u32 uses_within(const struct chain *chain, const struct storage *storage)
{
	u32 uses = 0;

	for (u32 link = 0; link < chain->count; link++)
		for (int i = 0; i < OPERAND_COUNT; i++)
			uses += chain->links[link]->storage[i] == storage;
	return uses;
}

/* Gives the strip a storage of its own for each that nothing outside the chain knows. */
static void shrink_temporaries(struct graph *graph, const struct chain *chain,
			       struct instruction *strip, u32 units)
{
	for (u32 link = 0; link < chain->count; link++) {
		struct storage *whole = strip[link].storage[0], *part;

		if (whole != chain->links[link]->storage[0] || whole->kind != STORAGE_SCRATCH ||
		    whole->uses < 2 || whole->uses != uses_within(chain, whole) ||
		    chain->links[link]->region)
			continue;
		part = graph_alloc(graph, 1, sizeof(*part));
		if (!part)
			return;
		*part = (struct storage){ STORAGE_SCRATCH, whole->size / chain->units * units };
		for (u32 user = 0; user < chain->count; user++) {
			for (int i = 0; i < OPERAND_COUNT; i++) {
				if (strip[user].storage[i] != whole)
					continue;
				strip[user].storage[i] = part;
				operand_at(&strip[user].insn, i)->offset =
					operand_at(&chain->links[user]->insn, i)->offset;
			}
		}
	}
}

/* The chain's instructions for @units from @first on. */
static struct instruction *new_strip(struct graph *graph, const struct chain *chain, u32 first,
				     u32 units)
{
	struct instruction *strip = graph_alloc(graph, chain->count, sizeof(*strip));

	for (u32 link = 0; strip && link < chain->count; link++) {
		s64 rows = chain->links[link]->insn.dim[0] / chain->units;

		strip[link] = *chain->links[link];
		strip[link].insn.dim[0] = rows * units;
		for (int i = 0; i < OPERAND_COUNT; i++) {
			struct vneuron_operand *operand = operand_at(&strip[link].insn, i);

			operand->offset += first * rows * operand->stride[0] *
					   vneuron_dtype_size(operand->dtype);
		}
	}
	if (strip)
		shrink_temporaries(graph, chain, strip, units);
	return strip;
}

static struct instruction **insert(struct instruction **place, struct instruction *code)
{
	code->next = *place;
	*place = code;
	return &code->next;
}

/* Returns the place after it. */
static struct instruction **put_back(struct graph *graph, const struct chain *chain,
				     struct instruction **place)
{
	u32 units = DIV_ROUND_UP(chain->units, strips_in(chain->volume));
	u32 added = (DIV_ROUND_UP(chain->units, units) - 1) * chain->count;

	if (chain->count == 1 || graph->instruction_count + added > VNEURON_MAX_INSTRUCTIONS) {
		for (u32 link = 0; link < chain->count; link++)
			place = insert(place, chain->links[link]);
		return place;
	}
	graph->instruction_count += added;
	for (u32 first = 0; first < chain->units; first += units) {
		struct instruction *strip = new_strip(graph, chain, first,
						      min(units, chain->units - first));

		for (u32 link = 0; strip && link < chain->count; link++)
			place = insert(place, &strip[link]);
	}
	return place;
}

void cut_into_strips(struct graph *graph)
{
	struct instruction **place = &graph->code;
	u32 position = 0;

	for (const struct instruction *code = graph->code; code; code = code->next)
		for (int i = 0; i < OPERAND_COUNT; i++)
			if (code->storage[i] && code->storage[i]->kind == STORAGE_SCRATCH)
				code->storage[i]->uses++;
	while (*place && !graph->err) {
		struct chain chain = {};

		place = take_chain(&chain, place);
		place = chain.count ? put_back(graph, &chain, place) : &(*place)->next;
	}
	for (struct instruction *code = graph->code; code; code = code->next)
		code->position = position++;
}
