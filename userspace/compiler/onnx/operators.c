// SPDX-License-Identifier: MIT
/* Finding an operator in the tables that the files in ops/ keep. */
#include "compiler/onnx/operators.h"

#include <string.h>

static const struct onnx_operator *const tables[] = {
	activation_operators, attention_operators,   blockwise_operators,   branch_operators,
	collective_operators, contrib_operators,     convolution_operators, indexing_operators,
	legacy_operators,     loop_operators,	     math_operators,	    normalization_operators,
	pooling_operators,    product_operators,     qlinear_operators,	    quantized_operators,
	random_operators,     recurrent_operators,   reduction_operators,   resize_operators,
	sampling_operators,   selection_operators,   sequence_operators,    shape_operators,
	signal_operators,     transformer_operators,
};

const struct onnx_operator *find_operator(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct onnx_operator *op = tables[i]; op->name; op++)
			if (!strcmp(op->name, name))
				return op;
	return NULL;
}

const char *vn_next_operator(const char *previous)
{
	const char *next = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct onnx_operator *op = tables[i]; op->name; op++)
			if (strcmp(op->name, previous) > 0 && (!next || strcmp(op->name, next) < 0))
				next = op->name;
	return next;
}
