// SPDX-License-Identifier: MIT
#include "compiler/output/weights.h"

#include <search.h>
#include <string.h>

#include "compiler/graph/contents.h"
#include "compiler/lowering/lowering.h"

struct place {
	struct vneff_constant record;
	u32 slot;
	struct contents *contents; /* NULL if it is the lender's */
	struct place *next;
};

static int by_key(const void *a, const void *b)
{
	const struct vneff_constant *first = &((const struct place *)a)->record;
	const struct vneff_constant *second = &((const struct place *)b)->record;

	if (first->size != second->size)
		return first->size < second->size ? -1 : 1;
	return memcmp(first->key, second->key, sizeof(first->key));
}

static struct place *add_place(struct graph *graph, struct weights *weights,
			       const struct place *model)
{
	struct place *place = graph_alloc(graph, 1, sizeof(*place));

	if (!place)
		return NULL;
	*place = *model;
	return tsearch(place, &weights->places, by_key) ? place : graph_out_of_memory(graph);
}

void borrow_weights(struct graph *graph, struct weights *weights, const struct vneff *lender,
		    u32 slot)
{
	for (u32 i = 0; i < lender->constant_count && !graph->err; i++)
		add_place(graph, weights, &(struct place){ lender->constants[i], slot });
}

static const struct place *place_of(struct graph *graph, struct weights *weights,
				    struct contents *contents)
{
	struct place wanted = { { .offset = weights->size, .size = contents->size },
				VNEFF_SLOT_CONSTANTS,
				contents };
	struct key key = contents_key(contents);
	struct place **found, *place;

	memcpy(wanted.record.key, key.bytes, sizeof(key.bytes));
	found = tfind(&wanted, &weights->places, by_key);
	if (found)
		return *found;
	place = add_place(graph, weights, &wanted);
	if (!place)
		return NULL;
	*(weights->last ? &weights->last->next : &weights->first) = place;
	weights->last = place;
	weights->count++;
	weights->size += round_up(contents->size, STORAGE_ALIGN);
	contents_want(contents);
	return place;
}

static void keep_place(void *place)
{
}

/* A stage has its own copy of what an earlier one has too. */
static u64 start_stage(struct weights *weights)
{
	tdestroy(weights->places, keep_place);
	weights->places = NULL;
	weights->size = DIV_ROUND_UP(weights->size, VNEFF_BLOCK_SIZE) * VNEFF_BLOCK_SIZE;
	return weights->size;
}

void place_weights(struct graph *graph, struct weights *weights)
{
	u64 start = 0;

	for (struct instruction *code = graph->code; code && !graph->err; code = code->next) {
		if (code->pass)
			start = code->pass->pass.weights_start = start_stage(weights);
		for (int i = 0; i < OPERAND_COUNT; i++) {
			const struct storage *storage = code->storage[i];
			const struct place *place;

			if (!storage || storage->kind != STORAGE_CONSTANT)
				continue;
			place = place_of(graph, weights, storage->contents);
			if (!place)
				return;
			operand_at(&code->insn, i)->slot = place->slot;
			operand_at(&code->insn, i)->offset += place->record.offset - start;
		}
	}
}

void list_weights(const struct weights *weights, struct vneff_constant *constants)
{
	for (const struct place *place = weights->first; place; place = place->next)
		*constants++ = place->record;
}

int write_weights(const struct graph *graph, const struct weights *weights,
		  struct vneff_writer *writer)
{
	static char padding[VNEFF_BLOCK_SIZE + STORAGE_ALIGN];
	int err = 0;

	for (const struct place *place = weights->first; place && !err; place = place->next) {
		const void *bytes = contents_take(place->contents);
		u64 size = place->record.size;

		if (!bytes)
			return -ENOMEM;
		graph_report(graph, "packing", place->record.offset, weights->size);
		err = vneff_write_weights(writer, bytes, size);
		if (!err)
			err = vneff_write_weights(writer, padding,
						  (place->next ? place->next->record.offset :
								 weights->size) -
							  place->record.offset - size);
		contents_release(place->contents);
	}
	return err;
}

void free_weights(struct weights *weights)
{
	tdestroy(weights->places, keep_place);
}
