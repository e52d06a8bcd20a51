// SPDX-License-Identifier: MIT
#include "compiler/graph/contents.h"

#include <stdlib.h>
#include <string.h>

#include "common/hugepages.h"
#include "common/mapping.h"
#include "model/hash.h"

/* It bounds the recursion here. Packing a converted and scaled weight takes about five. */
#define MAX_DEPTH 16
/* What is small stays, and so does what is asked for again and again, or compiling could take for ever. */
#define LARGE (64 << 10)
#define MAX_FORGETTING 8
/* The pages around a smaller weight come back with its neighbour anyway. */
#define WORTH_DROPPING (2 << 20)

struct recipe_step {
	struct instruction code;
	compute_fn *compute;
	struct recipe_step *next;
};

#define for_each_source(source, code)              \
	for (int at = 1; at < OPERAND_COUNT; at++) \
		if ((code)->storage[at] && ((source) = (code)->storage[at]->contents))

static void free_contents(void *contents)
{
	free(((struct contents *)contents)->made);
	free(contents);
}

static struct contents *new_contents(struct graph *graph, struct contents initial)
{
	struct contents *contents = graph->err ? NULL : malloc(sizeof(*contents));

	if (contents)
		*contents = initial;
	return graph_keep(graph, contents, free_contents) ? contents : NULL;
}

struct contents *contents_over(struct graph *graph, const void *data, u64 size, bool mapped)
{
	return new_contents(graph, (struct contents){ graph, size, data, mapped });
}

struct contents *contents_to_make(struct graph *graph, u64 size)
{
	if (!graph_count_constant(graph, size, 1))
		return NULL;
	return new_contents(graph, (struct contents){ graph, size });
}

void contents_drop_pages(const struct contents *contents)
{
	if (contents->mapped && contents->size >= WORTH_DROPPING)
		vn_drop_pages(contents->given, contents->size);
}

static void free_made(struct contents *contents)
{
	free(contents->made);
	contents->made = NULL;
	contents_drop_pages(contents);
}

void contents_release(struct contents *contents)
{
	if (!--contents->readers)
		free_made(contents);
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it */
static u8 *make(struct contents *contents, bool freeing);

void contents_want(struct contents *contents)
{
	struct contents *source;

	if (contents->readers++)
		return;
	for (const struct recipe_step *step = contents->recipe; step; step = step->next)
		for_each_source(source, &step->code)
			contents_want(source);
}

void contents_forget(struct contents *contents)
{
	struct contents *source;

	if (!contents->made || !(contents->recipe || contents->given) || contents->size < LARGE ||
	    contents->times_forgotten == MAX_FORGETTING)
		return;
	contents->times_forgotten++;
	free_made(contents);
	for (const struct recipe_step *step = contents->recipe; step; step = step->next)
		for_each_source(source, &step->code)
			contents_forget(source);
}

/* The kernels need their operands aligned. */
static u8 *operand_of(struct contents *contents, bool freeing)
{
	if (contents->given && !((uintptr_t)contents->given % sizeof(u64)))
		return (u8 *)contents->given;
	return make(contents, freeing);
}

static bool run_step(struct graph *graph, const struct recipe_step *step, bool freeing)
{
	u8 *operands[OPERAND_COUNT] = {};

	for (int i = 0; i < OPERAND_COUNT; i++) {
		if (!step->code.storage[i])
			continue;
		operands[i] = operand_of(step->code.storage[i]->contents, freeing);
		/* A weight may be another bucket's, whose graph alone has heard. */
		if (!operands[i])
			return graph_out_of_memory(graph);
	}
	step->compute(graph, &step->code, operands);
	return !graph->err;
}

/* Until the file is being written, there is no telling who else will read the sources. */
static bool follow_recipe(struct contents *contents, bool freeing)
{
	for (const struct recipe_step *step = contents->recipe; step; step = step->next) {
		struct contents *source;

		if (!run_step(contents->graph, step, freeing))
			return false;
		for_each_source(source, &step->code)
			if (freeing)
				contents_release(source);
	}
	return true;
}

static u8 *make(struct contents *contents, bool freeing)
{
	if (contents->made)
		return contents->made;
	contents->made = contents->given ? malloc(contents->size + 1) :
					   calloc(1, contents->size + 1);
	if (!contents->made)
		return graph_out_of_memory(contents->graph);
	vn_prefer_hugepages(contents->made, contents->size);
	if (contents->given) {
		memcpy(contents->made, contents->given, contents->size);
		contents_drop_pages(contents);
	}
	return follow_recipe(contents, freeing) ? contents->made : NULL;
}

static struct key key_of_bytes(const void *data, size_t size)
{
	XXH128_canonical_t digest;
	struct key key;

	XXH128_canonicalFromHash(&digest, XXH3_128bits(data, size));
	memcpy(key.bytes, digest.digest, sizeof(key.bytes));
	return key;
}

/* Another version may follow the same recipe to other bytes. */
static struct key key_of_recipe(const struct contents *contents)
{
	struct key key = key_of_bytes(VNEURON_VERSION, sizeof(VNEURON_VERSION));

	for (const struct recipe_step *step = contents->recipe; step; step = step->next) {
		struct {
			struct key so_far;
			u64 size;
			struct vneuron_instruction insn;
			struct key sources[VNEURON_MAX_SOURCES];
		} link = { key, contents->size, step->code.insn };

		for (int i = 0; i < VNEURON_MAX_SOURCES; i++)
			if (step->code.storage[1 + i])
				link.sources[i] = contents_key(step->code.storage[1 + i]->contents);
		key = key_of_bytes(&link, sizeof(link));
	}
	return key;
}

struct key contents_key(struct contents *contents)
{
	if (contents->has_key)
		return contents->key;
	contents->has_key = true;
	if (contents->recipe) {
		contents->key = key_of_recipe(contents);
	} else if (contents_bytes(contents)) {
		contents->key = key_of_bytes(contents_bytes(contents), contents->size);
		contents_drop_pages(contents);
	}
	return contents->key;
}
/* NOLINTEND(misc-no-recursion) */

const void *contents_bytes(struct contents *contents)
{
	return contents->given ? contents->given : make(contents, false);
}

const void *contents_take(struct contents *contents)
{
	return contents->given ? contents->given : make(contents, true);
}

void contents_compute(struct graph *graph, const struct instruction *code, compute_fn *compute)
{
	struct contents *contents;

	if (graph->err)
		return;
	run_step(graph, &(struct recipe_step){ *code, compute }, false);
	/* That has made it, and its recipe no longer tells what it holds. */
	contents = code->storage[0]->contents;
	contents->recipe = NULL;
	contents->depth = 0;
}

void contents_defer(struct graph *graph, const struct instruction *code, compute_fn *compute)
{
	struct contents *contents, *source;
	struct recipe_step *step;
	bool now;

	if (graph->err)
		return;
	contents = code->storage[0]->contents;
	now = contents->made;
	for_each_source(source, code)
		now |= source == contents || source->depth == MAX_DEPTH;
	if (now) {
		contents_compute(graph, code, compute);
		return;
	}

	step = graph_alloc(graph, 1, sizeof(*step));
	if (!step)
		return;
	*step = (struct recipe_step){ *code, compute };
	*(contents->recipe ? &contents->last_step->next : &contents->recipe) = step;
	contents->last_step = step;
	for_each_source(source, code)
		contents->depth = max(contents->depth, source->depth + 1);
}
