/* SPDX-License-Identifier: MIT */
/*
 * Which inputs to freeze, once a node has failed for want of a constant. The failure is
 * -ENODATA while the scopes unwind, each looking ahead, until advise_freezing() ends it.
 */
#ifndef VN_ONNX_FREEZING_H
#define VN_ONNX_FREEZING_H

#include "compiler/onnx/scope.h"

/* State, and the stages of a pipeline, belong to one .vneff. */
static inline bool may_have_parts(const struct graph *graph)
{
	return !graph->options->state_count && graph->options->cores < 2 && !graph->decoder;
}

/* These two tell from a node alone what its translation will do with input @index. */
bool decides_shape(const Onnx__Node *node, size_t index);
bool reads_values(const Onnx__Node *node, size_t index);

/* Fails, because @value, which the model calls @name, is not a constant. */
void refuse_variable(struct graph *graph, struct value *value, const char *name);
/* Likewise, because the size of the node's result depends on @value. */
void refuse_data_size(struct graph *graph, struct value *value);
/* Adds what the other nodes will need, so that one refusal names it all. */
void look_ahead(const struct scope *scope, Onnx__Node *const *nodes, size_t count);
void advise_freezing(struct graph *graph);
/* Adds to a refusal that the model would run in parts, if so. */
void advise_parts(const struct graph *graph);
/* After another kind of failure in a branch, which a frozen @condition might never reach. */
void advise_leaving_out(struct graph *graph, struct value *condition);

#endif
