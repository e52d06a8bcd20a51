// SPDX-License-Identifier: MIT
/* Activations share the scratch slot as their lifetimes allow. */
#include "common/extents.h"
#include "compiler/lowering/lowering.h"

static u64 padded_size(const struct storage *storage)
{
	return round_up(storage->size, STORAGE_ALIGN);
}

static void place(struct graph *graph, struct vn_extents *scratch, struct storage *storage)
{
	storage->placed = true;
	storage->slot = VNEFF_SLOT_SCRATCH;
	if (vn_extents_take(scratch, padded_size(storage), &storage->offset))
		graph->err = vn_out_of_memory();
	graph->scratch_size = max(graph->scratch_size, storage->offset + padded_size(storage));
}

static void plan_instruction(struct graph *graph, struct vn_extents *scratch,
			     struct instruction *code)
{
	for (int i = 0; i < OPERAND_COUNT && !graph->err; i++) {
		struct storage *storage = code->storage[i];

		if (!storage || storage->kind == STORAGE_CONSTANT)
			continue;
		if (!storage->placed)
			place(graph, scratch, storage);
		operand_at(&code->insn, i)->slot = storage->slot;
		operand_at(&code->insn, i)->offset += storage->offset;
	}
	/* Only now: the destination must not land on a source. */
	for (struct storage *storage = code->ending; storage && !graph->err;
	     storage = storage->next_to_end)
		vn_extents_give(scratch, storage->offset, padded_size(storage));
}

/* What a loop reads from before it, its next turn will read again. */
static void note_use(struct storage *storage, struct instruction *code)
{
	struct instruction *until = code;

	if (!storage->first_use)
		storage->first_use = code;
	for (const struct instruction *region = code->region;
	     region && region->position > storage->first_use->position; region = region->region)
		if (region->closer->mark == MARK_REPEAT)
			until = region->closer;
	if (!storage->last_use || storage->last_use->position < until->position)
		storage->last_use = until;
}

static bool is_scratch(const struct storage *storage)
{
	return storage && storage->kind == STORAGE_SCRATCH;
}

static void find_lifetimes(struct graph *graph)
{
	for (struct instruction *code = graph->code; code; code = code->next)
		for (int i = 0; i < OPERAND_COUNT; i++)
			if (is_scratch(code->storage[i]))
				note_use(code->storage[i], code);
	for (struct instruction *code = graph->code; code; code = code->next) {
		for (int i = 0; i < OPERAND_COUNT; i++) {
			struct storage *storage = code->storage[i];

			if (!is_scratch(storage) || !storage->last_use)
				continue;
			storage->next_to_end = storage->last_use->ending;
			storage->last_use->ending = storage;
			storage->last_use = NULL;
		}
	}
}

void plan_memory(struct graph *graph)
{
	struct vn_extents scratch;

	if (graph->err)
		return;
	if (vn_extents_init(&scratch, UINT64_MAX)) {
		graph->err = vn_out_of_memory();
		return;
	}
	find_lifetimes(graph);
	for (struct instruction *code = graph->code; code; code = code->next)
		plan_instruction(graph, &scratch, code);
	vn_extents_fini(&scratch);
}
