// SPDX-License-Identifier: MIT
#include "compiler/onnx/symbols.h"

#include <string.h>

#include "model/hash.h"

#define FIRST_CHAINS 16

/* An address differs from run to run, so that no file can have all its names in one chain. */
static u64 hash_of(const char *name)
{
	return XXH3_64bits_withSeed(name, strlen(name), (uintptr_t)hash_of);
}

static struct symbol **chain_of(const struct symbols *symbols, u64 hash)
{
	return &symbols->chains[hash & (symbols->chain_count - 1)];
}

static struct symbol *find(const struct symbols *symbols, const char *name, u64 hash)
{
	struct symbol *symbol = symbols->count ? *chain_of(symbols, hash) : NULL;

	while (symbol && (symbol->entry.hash != hash || strcmp(symbol->name, name) != 0))
		symbol = symbol->entry.next;
	return symbol;
}

struct symbol *symbols_find(const struct symbols *symbols, const char *name)
{
	return find(symbols, name, hash_of(name));
}

static void insert(struct symbols *symbols, struct symbol *symbol)
{
	struct symbol **chain = chain_of(symbols, symbol->entry.hash);

	symbol->entry.next = *chain;
	*chain = symbol;
	symbols->count++;
}

static void grow(struct graph *graph, struct symbols *symbols)
{
	struct symbols larger = { .chain_count = 4 * symbols->chain_count ?: FIRST_CHAINS };

	larger.chains = graph_alloc(graph, larger.chain_count, sizeof(void *));
	if (!larger.chains)
		return;
	for (size_t i = 0; i < symbols->chain_count; i++) {
		for (struct symbol *symbol = symbols->chains[i], *next; symbol; symbol = next) {
			next = symbol->entry.next;
			insert(&larger, symbol);
		}
	}
	*symbols = larger;
}

void symbols_add(struct graph *graph, struct symbols *symbols, struct symbol definition)
{
	struct symbol *symbol;

	definition.entry.hash = hash_of(definition.name);
	if (find(symbols, definition.name, definition.entry.hash))
		graph_invalid(graph, "'%s' is defined twice", definition.name);
	if (symbols->count == symbols->chain_count)
		grow(graph, symbols);
	symbol = graph_alloc(graph, 1, sizeof(*symbol));
	if (!symbol)
		return;
	*symbol = definition;
	insert(symbols, symbol);
}
