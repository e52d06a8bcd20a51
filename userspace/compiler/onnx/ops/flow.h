/* SPDX-License-Identifier: MIT */
/* What branches and loops share. */
#ifndef VN_ONNX_FLOW_H
#define VN_ONNX_FLOW_H

#include "compiler/graph/control.h"
#include "compiler/onnx/cuts.h"
#include "compiler/onnx/sequence.h"

static inline struct value **new_values(struct graph *g, size_t count)
{
	return graph_alloc(g, count, sizeof(struct value *));
}

static inline struct value *one_number(struct graph *g, struct value *x, u32 dtype,
				       const char *what)
{
	if (!x || g->err)
		return NULL;
	if (is_sequence(x) || shape_volume(shape_of(x)) != 1)
		return graph_invalid(g, "its %s must be one number, and has the shape %s", what,
				     shape_text(shape_of(x)).s);
	return build_cast(g, as_scalar(g, x), dtype);
}

/* A variable stands for what it is first given, but is never known to be exact. */
static inline struct value *variable_like(struct value *variable, const struct value *model)
{
	if (variable) {
		variable->stands_for = model->stands_for;
		variable->rounded = model->stands_for == TYPE_FLOAT64;
	}
	return variable;
}

#endif
