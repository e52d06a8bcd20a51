// SPDX-License-Identifier: MIT
/* Finding an operator in the tables that the files in ops/ keep. */
#include "compiler/onnx/operators.h"

#include <stdlib.h>
#include <string.h>

static const struct onnx_operator *const tables[] = {
	activation_operators, attention_operators,   blockwise_operators,   branch_operators,
	collective_operators, contrib_operators,     convolution_operators, indexing_operators,
	legacy_operators,     loop_operators,	     math_operators,	    normalization_operators,
	pooling_operators,    product_operators,     qlinear_operators,	    quantized_operators,
	random_operators,     recurrent_operators,   reduction_operators,   resize_operators,
	sampling_operators,   selection_operators,   sequence_operators,    shape_operators,
	signal_operators,     transformer_operators, transposed_operators,
};

#define MAX_OPERATORS 512

/* All of them, in order of name. */
static const struct onnx_operator *sorted[MAX_OPERATORS];
static size_t count;

static int by_name(const void *a, const void *b)
{
	return strcmp((*(const struct onnx_operator *const *)a)->name,
		      (*(const struct onnx_operator *const *)b)->name);
}

__attribute__((constructor)) static void sort_operators(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct onnx_operator *op = tables[i]; op->name && count < MAX_OPERATORS;
		     op++)
			sorted[count++] = op;
	qsort(sorted, count, sizeof(void *), by_name);
}

const struct onnx_operator *find_operator(const char *name)
{
	const struct onnx_operator *key = &(struct onnx_operator){ name },
				   **found = bsearch(&key, sorted, count, sizeof(void *), by_name);

	return found ? *found : NULL;
}

const char *vn_next_operator(const char *previous)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(sorted[i]->name, previous) > 0)
			return sorted[i]->name;
	return NULL;
}
