// SPDX-License-Identifier: MIT
#include "compiler/onnx/file.h"

#include <search.h>
#include <stdlib.h>

#include "common/mapping.h"
#include "compiler/onnx/proto.h"

struct memo {
	const void *key;
	union {
		struct vn_blob mapping;
		struct contents *contents;
	};
};

static int by_address(const void *a, const void *b)
{
	uintptr_t first = (uintptr_t)((const struct memo *)a)->key;
	uintptr_t second = (uintptr_t)((const struct memo *)b)->key;

	return (first > second) - (first < second);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(((const struct memo *)a)->key, ((const struct memo *)b)->key);
}

static struct memo *find_or_add(struct graph *graph, void **tree, const void *key,
				comparison_fn_t compare)
{
	struct memo **node = tfind(&(struct memo){ key }, tree, compare), *memo;

	if (graph->err)
		return NULL;
	if (node)
		return *node;
	memo = malloc(sizeof(*memo));
	if (memo)
		*memo = (struct memo){ key };
	if (memo && tsearch(memo, tree, compare))
		return memo;
	free(memo);
	return graph_out_of_memory(graph);
}

struct contents **onnx_contents_of(struct graph *graph, const Onnx__Tensor *weight)
{
	struct memo *memo = find_or_add(graph, &graph->onnx->weights, weight, by_address);

	return memo ? &memo->contents : NULL;
}

struct vn_blob *onnx_data_file(struct graph *graph, const char *location)
{
	struct memo *memo = find_or_add(graph, &graph->onnx->data_files, location, by_text);

	return memo ? &memo->mapping : NULL;
}

static void close_data_file(void *memo)
{
	vn_unmap_file(&((struct memo *)memo)->mapping);
	free(memo);
}

void onnx_file_close(struct onnx_file *onnx)
{
	tdestroy(onnx->weights, free);
	tdestroy(onnx->data_files, close_data_file);
}
