// SPDX-License-Identifier: MIT
/*
 * Lowering copies whatever it is unsure of: into outputs, variables and state, and before each
 * scatter. Here a copy of a whole storage goes wherever its source can lie in its target from
 * the start. That is how outputs are computed where the caller wants them, and state in place.
 *
 * The walk is backwards, so that a chain of copies ends up in its last target.
 */
#include <string.h>

#include "compiler/lowering/lowering.h"

/* One for each instruction, in an array, so that their addresses are in order. */
struct access {
	struct instruction *code;
	struct access *before[OPERAND_COUNT]; /* the last one to each operand's storage */
	bool dropped;
};

/* Of a storage and of all that were merged into it. Earlier and later are than the walk. */
struct usage {
	struct storage *merged_into;
	struct access *first;
	struct access *last_earlier;
	bool used_later;
	bool written_later;
	bool is_for_plan; /* which reaches only the scratch */
};

static bool varies(const struct storage *storage)
{
	return storage && storage->kind != STORAGE_CONSTANT;
}

static struct storage *root_of(struct storage *storage)
{
	struct storage *root = storage, *next;

	while (varies(root) && root->usage->merged_into)
		root = root->usage->merged_into;
	for (; storage != root; storage = next) {
		next = storage->usage->merged_into;
		storage->usage->merged_into = root;
	}
	return root;
}

static void resolve(struct instruction *code)
{
	for (int i = 0; i < OPERAND_COUNT; i++)
		code->storage[i] = root_of(code->storage[i]);
}

static void link_access(struct graph *graph, struct access *access)
{
	struct storage **storages = access->code->storage;

	for (int i = 0; i < OPERAND_COUNT; i++) {
		if (!varies(storages[i]))
			continue;
		if (!storages[i]->usage)
			storages[i]->usage = graph_alloc(graph, 1, sizeof(struct usage));
		if (!storages[i]->usage)
			return;
		if (!storages[i]->usage->first)
			storages[i]->usage->first = access;
		storages[i]->usage->is_for_plan |= access->code->mark != MARK_NONE;
		access->before[i] = storages[i]->usage->last_earlier;
	}
	for (int i = 0; i < OPERAND_COUNT; i++)
		if (varies(storages[i]))
			storages[i]->usage->last_earlier = access;
}

/* Whether each element of the result goes just where source @index had it. */
static bool keeps_places(const struct instruction *code, int index)
{
	const struct vneuron_operand *dst = &code->insn.dst, *src = &code->insn.src[index - 1];

	if (code->insn.opcode != VNEURON_OP_COPY && code->insn.opcode != VNEURON_OP_ELEMENTWISE)
		return false;
	return dst->dtype == src->dtype && dst->offset == src->offset &&
	       !memcmp(dst->stride, src->stride, sizeof(dst->stride));
}

static bool is_plain_copy(const struct instruction *code)
{
	return code->insn.opcode == VNEURON_OP_COPY && keeps_places(code, 1);
}

/* No destination has an element twice, so one that is as large as its storage covers that. */
static bool copies_all(const struct instruction *code)
{
	u64 size = vneuron_dtype_size(code->insn.dst.dtype);

	for (int axis = 0; axis < code->insn.rank; axis++)
		size *= code->insn.dim[axis];
	return size == code->storage[0]->size && size == code->storage[1]->size;
}

/* Whether @code may write its result over @target, which it reads. */
static bool works_in_place(const struct instruction *code, const struct storage *target)
{
	for (int i = 1; i < OPERAND_COUNT; i++)
		if (code->storage[i] == target && !keeps_places(code, i))
			return false;
	return code->storage[0] != target;
}

/*
 * A source that is first written in the copy's own region lives for one pass through that
 * region, and all from there to the copy runs or none of it does. So the target is free for
 * that stretch unless something in it looks at the target.
 */
static bool can_merge(const struct instruction *copy)
{
	const struct usage *target = copy->storage[0]->usage, *source = copy->storage[1]->usage;

	if (copy->storage[1]->kind != STORAGE_SCRATCH || source->is_for_plan || !copies_all(copy) ||
	    source->first->code->region != copy->region)
		return false;
	if (source->used_later && (source->written_later || target->written_later))
		return false;
	if (target->last_earlier != source->first)
		return !target->last_earlier || target->last_earlier < source->first;
	resolve(source->first->code);
	return works_in_place(source->first->code, copy->storage[0]);
}

static void merge(struct storage *into, struct storage *from)
{
	struct usage *target = into->usage, *source = from->usage;
	struct access *start = source->first, *before = target->last_earlier;

	/* The source's accesses now lead back to the target's. */
	resolve(start->code);
	for (int i = 0; i < OPERAND_COUNT; i++)
		if (start->code->storage[i] == into)
			before = start->before[i];
	for (int i = 0; i < OPERAND_COUNT; i++)
		if (start->code->storage[i] == from)
			start->before[i] = before;

	if (!before)
		target->first = start;
	target->last_earlier = source->last_earlier;
	target->used_later |= source->used_later;
	target->written_later |= source->written_later;
	source->merged_into = into;
}

static void visit(struct access *access)
{
	struct instruction *code = access->code;
	struct storage **storages = code->storage;

	resolve(code);
	for (int i = 0; i < OPERAND_COUNT; i++)
		if (varies(storages[i]))
			storages[i]->usage->last_earlier = access->before[i];

	access->dropped = is_plain_copy(code) && (storages[0] == storages[1] || can_merge(code));
	if (access->dropped) {
		if (storages[0] != storages[1])
			merge(storages[0], storages[1]);
		return;
	}
	for (int i = 0; i < OPERAND_COUNT; i++) {
		if (!varies(storages[i]))
			continue;
		storages[i]->usage->used_later = true;
		storages[i]->usage->written_later |= i == 0;
	}
}

void coalesce_copies(struct graph *graph)
{
	u32 count = graph->instruction_count;
	struct access *accesses = graph_alloc(graph, count, sizeof(*accesses));
	struct instruction *code = graph->code, **end = &graph->code;

	for (u32 i = 0; i < count && !graph->err; i++, code = code->next) {
		accesses[i].code = code;
		link_access(graph, &accesses[i]);
	}
	if (graph->err)
		return;
	for (u32 i = count; i--;)
		visit(&accesses[i]);
	for (u32 i = 0; i < count; i++) {
		if (accesses[i].dropped)
			continue;
		resolve(accesses[i].code);
		*end = accesses[i].code;
		end = &accesses[i].code->next;
	}
	*end = NULL;
}
