// SPDX-License-Identifier: MIT
/* What lasts as long as a graph, and the limits on what folding may take. */
#include <stdarg.h>
#include <stdlib.h>

#include "common/hugepages.h"
#include "compiler/graph/graph.h"

/* Folding has an allowance, and more for each byte of weights, which may be widened and packed. */
#define FREE_BYTES (1ULL << 30)
#define FREE_OPERATIONS (1ULL << 32)
#define PER_WEIGHT_BYTE 32

/* Small things share a block, but not where a sanitizer should see the end of each. */
#define FIRST_BLOCK (64UL << 10)
#define LARGEST_BLOCK (16UL << 20)
#ifdef __SANITIZE_ADDRESS__
#define SMALL_BYTES 1
#else
#define SMALL_BYTES 4096
#endif

struct cleanup {
	struct cleanup *next;
	void *thing;
	void (*release)(void *thing);
};

void *graph_out_of_memory(struct graph *graph)
{
	return graph_fail(graph, -ENOMEM,
			  "out of host memory; free some, or use smaller dimensions");
}

bool graph_keep(struct graph *graph, void *thing, void (*release)(void *thing))
{
	struct cleanup *cleanup = thing ? malloc(sizeof(*cleanup)) : NULL;

	if (!cleanup) {
		if (thing)
			release(thing);
		graph_out_of_memory(graph);
		return false;
	}
	*cleanup = (struct cleanup){ graph->cleanups, thing, release };
	graph->cleanups = cleanup;
	return true;
}

static void *allocate_block(struct graph *graph, size_t count, size_t size)
{
	void *memory = calloc(max_t(size_t, count, 1), size);

	vn_prefer_hugepages(memory, count * size);
	return graph_keep(graph, memory, free) ? memory : NULL;
}

void *graph_alloc(struct graph *graph, size_t count, size_t size)
{
	if (graph->err)
		return NULL;
	if (count >= SMALL_BYTES || size >= SMALL_BYTES || count * size >= SMALL_BYTES)
		return allocate_block(graph, count, size);
	size = round_up(max_t(size_t, count * size, 1), _Alignof(max_align_t));
	if (graph->spare_size < size) {
		graph->block_size = clamp_t(size_t, 4 * graph->block_size, FIRST_BLOCK,
					    LARGEST_BLOCK);
		graph->spare = allocate_block(graph, graph->block_size, 1);
		graph->spare_size = graph->spare ? graph->block_size : 0;
	}
	if (!graph->spare)
		return NULL;
	graph->spare_size -= size;
	return graph->spare + graph->spare_size;
}

bool graph_count_constant(struct graph *graph, u64 count, u64 size)
{
	u64 limit = FREE_BYTES + PER_WEIGHT_BYTE * graph->weight_bytes;

	if (count > (limit - graph->folded_bytes) / size)
		graph_unsupported(
			graph,
			"it takes the constants that the compiler makes over their limit of %s for "
			"this model; use smaller dimensions",
			vn_size_text(limit).s);
	else
		graph->folded_bytes += count * size;
	return !graph->err;
}

void *graph_alloc_constant(struct graph *graph, u64 count, u64 size)
{
	return graph_count_constant(graph, count, size) ? graph_alloc(graph, count, size) : NULL;
}

bool graph_count_folding(struct graph *graph, u64 operations)
{
	u64 limit = FREE_OPERATIONS + PER_WEIGHT_BYTE * graph->weight_bytes;

	graph->folded_operations += operations;
	if (graph->folded_operations > limit)
		graph_unsupported(graph,
				  "it takes the arithmetic on constants over its limit of %llu "
				  "operations for this model; store the result as a weight",
				  limit);
	return !graph->err;
}

char *graph_printf(struct graph *graph, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return graph_keep(graph, text, free) ? text : NULL;
}

void graph_free(struct graph *graph)
{
	while (graph->cleanups) {
		struct cleanup *cleanup = graph->cleanups;

		graph->cleanups = cleanup->next;
		cleanup->release(cleanup->thing);
		free(cleanup);
	}
}
